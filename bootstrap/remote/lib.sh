#!/usr/bin/env bash
# What every script can use. Values: NODE, TIMEOUT, SECRETS.

set -Eeuo pipefail
export LC_ALL=C PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
umask 022

fail() {
  echo "keelson: $NODE: $*" >&2
  exit 1
}

# result NAME VALUE hands a value back. The mark sets it apart from whatever a login shell prints.
result() {
  printf '\nkeelson:%s=%s\n' "$1" "$2"
}

# retry SECONDS COMMAND... runs the command until it succeeds or the time is up.
retry() {
  local deadline=$((SECONDS + $1)) pause=0.2
  until "${@:2}"; do
    ((SECONDS < deadline)) || return 1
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

# A failed step's whole output ends up in Pulumi's error, and it may quote a journal.
redact() {
  local line secret
  while IFS= read -r line || [[ $line ]]; do
    for secret in "${SECRETS[@]}"; do
      line=${line//"$secret"/[secret]}
    done
    printf '%s\n' "${line:0:1000}"
  done
}

# run STEP SECONDS. The script's head sends TERM when the time is up.
run() {
  trap 'fail "$1 took over $2 s. Run pulumi up again, or raise k3s.timeout."' TERM
  {
    (
      # A failure inside $(...) is its caller's to judge.
      # shellcheck disable=SC2034
      LEVEL=$BASH_SUBSHELL
      trap '((BASH_SUBSHELL > LEVEL)) || echo "keelson: $NODE: ${FUNCNAME[0]} stopped at: ${BASH_COMMAND%% *}" >&2' ERR
      "$1"
    ) 2>&1 >&3 3>&- </dev/null | redact >&2
  } 3>&1
}
