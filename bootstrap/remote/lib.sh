#!/usr/bin/env bash
# What every script can use. Values: NODE, TIMEOUT.

set -Eeuo pipefail
export LC_ALL=C PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
umask 022

fail() {
  echo "keelson: $NODE: $*" >&2
  exit 1
}

# progress TEXT tells the operator what a slow step is doing now.
progress() {
  echo "... $*" >&2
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

# call_step STEP names the command that ends the step, and never that command's arguments.
call_step() {
  # The caller of a $(...) decides whether a failure inside it matters.
  # shellcheck disable=SC2034
  LEVEL=$BASH_SUBSHELL
  trap '((BASH_SUBSHELL > LEVEL)) || echo "keelson: $NODE: ${FUNCNAME[0]} stopped at: ${BASH_COMMAND%% *}" >&2' ERR
  "$1" </dev/null
}

# filter.sh overrides this.
run_step() {
  (call_step "$1")
}

# run STEP SECONDS. launch.sh sends TERM when the time is up.
run() {
  trap 'fail "$1 took over $2 s. Run pulumi up again, or raise k3s.timeout."' TERM
  # The trap runs inside this call, and reads its arguments.
  run_step "$@"
}
