#!/usr/bin/env bash
# What every script can use. Values: NODE, TIMEOUT, SECRETS, and STREAMS where Pulumi shows standard error as it comes.

set -Eeuo pipefail
export LC_ALL=C PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
umask 022

fail() {
  echo "keelson: $NODE: $*" >&2
  exit 1
}

# progress TEXT tells the operator what a slow step is doing now.
progress() {
  echo "keelson-progress: $*" >&2
}

# result NAME VALUE hands a value back to the program. The prefix sets it apart from whatever a login shell prints.
result() {
  printf '\nkeelson:%s=%s\n' "$1" "$2"
}

# retry SECONDS COMMAND... runs the command until it succeeds or the time is up.
# `WAITING='for x' retry ...` reports a wait that lasts, and the command may change WAITING to say more.
# Each report is stored in the state, so only a new text is reported, and at most every ten seconds.
retry() {
  local deadline=$((SECONDS + $1)) pause=0.2 reported='' quiet_until=$((SECONDS + 2))
  until "${@:2}"; do
    ((SECONDS < deadline)) || return 1
    if [[ ${WAITING:-$reported} != "$reported" ]] && ((SECONDS >= quiet_until)); then
      progress "waiting $WAITING"
      reported=$WAITING quiet_until=$((SECONDS + 10))
    fi
    sleep "$pause"
    pause=1
  done
}

# hooks EVENT calls each function on_EVENT_*. Optional parts define them, so a node carries only the code that it uses.
hooks() {
  local hook
  for hook in $(compgen -A function "on_$1_"); do
    "$hook"
  done
}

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
    elif [[ $line == keelson-progress:* ]]; then
      has_progress=true
      print_masked "...${line#*:}"
    elif [[ $has_failed || $line == 'keelson: '* ]]; then
      has_failed=true
      print_masked "$line"
    else
      held+=("$line")
    fi
  done
  print_masked "${held[@]}"
}

# run STEP SECONDS. launch.sh sends TERM when the time is up.
run() {
  trap 'fail "$1 took over $2 s. Run pulumi up again, or raise k3s.timeout."' TERM
  {
    (
      # The caller of a $(...) decides whether a failure inside it matters.
      # shellcheck disable=SC2034
      LEVEL=$BASH_SUBSHELL
      trap '((BASH_SUBSHELL > LEVEL)) || echo "keelson: $NODE: ${FUNCNAME[0]} stopped at: ${BASH_COMMAND%% *}" >&2' ERR
      "$1"
      echo keelson-succeeded >&2
    ) 2>&1 >&3 3>&- </dev/null | filter_stderr >&2
  } 3>&1
}
