#!/usr/bin/env bash
# Filters a script's standard error: masks secrets, passes progress on, and puts a failure's cause first. It follows lib.sh.
# Values: STREAMS, if Pulumi shows standard error as it comes. Lists: SECRETS.

# print_masked LINE... masks the secrets, as a journal or a command's output may quote one.
print_masked() {
  local line secret
  for line; do
    for secret in "${SECRETS[@]}"; do
      line=${line//"$secret"/[secret]}
    done
    printf '%s\n' "${line:0:1000}"
  done
}

# Pulumi's error is a failed step's whole output, in order. So this holds back what other programs print, and prints it after the cause.
# With STREAMS, a step that succeeds drops that output: only progress is meant for the operator.
filter_stderr() {
  local line held=() has_failed='' has_progress=''
  while IFS= read -r line || [[ $line ]]; do
    if [[ $line == *keelson-succeeded ]]; then
      [[ $line == keelson-succeeded ]] || held+=("${line%keelson-succeeded}")
      [[ -z ${STREAMS:-} ]] || held=()
      # Pulumi keeps showing a finished step's last line, which would read as if it were still waiting.
      [[ -z $has_progress ]] || echo '... done'
    elif [[ $line == '... '* ]]; then
      has_progress=true
      print_masked "$line"
    elif [[ $has_failed || $line == 'keelson: '* ]]; then
      has_failed=true
      print_masked "$line"
    else
      held+=("$line")
    fi
  done
  print_masked "${held[@]}"
}

run_step() {
  {
    (
      call_step "$1"
      echo keelson-succeeded >&2
    ) 2>&1 >&3 3>&- | filter_stderr >&2
  } 3>&1
}
