#!/usr/bin/env bash
# Runs pulumi, keelson and kubectl, each with a time limit.
# shellcheck disable=SC2034,SC2154 # run.sh declares the variables that its parts share.

# watch_over PID SECONDS sends one SIGTERM at the limit, so that Pulumi can save its state, and SIGKILL two minutes later.
watch_over() {
  local left
  for ((left = $2 - 1; left > -120; left--)); do
    sleep 1
    kill -0 "$1" || return 0
    ((left != 0)) || kill -TERM "$1"
  done
  kill -KILL "$1"
}

# bounded SECONDS COMMAND... does not use timeout(1), which would forward a Ctrl-C a second time. A second interrupt ends Pulumi at once.
bounded() {
  local started=$SECONDS status=0
  (
    pid=$BASHPID
    watch_over "$pid" "$1" &>/dev/null &
    exec "${@:2}"
  ) || status=$?
  ((status == 0 || SECONDS - started < $1)) || echo "acceptance: $2 did not end within $1 s" >&2
  return "$status"
}

ask_pulumi() { bounded "$wait_limit" pulumi "$@" --stack "$stack" --non-interactive; }

update() {
  bounded "$update_limit" pulumi "$@" --stack "$stack" --non-interactive --yes --skip-preview || fail "pulumi $1 has failed, and says why above"
}

ask_keelson() { bounded "$wait_limit" keelson "$1" --stack "$stack" "${@:2}"; }

# k3s_on_lead runs K3s's own command as root. A container's login may be root, and have no sudo.
k3s_on_lead() {
  # shellcheck disable=SC2016 # The node's shell expands it.
  ask_keelson ssh "$lead" '$([ "$(id -u)" = 0 ] || echo sudo) /usr/local/bin/k3s' "$(printf '%q ' "$@")"
}

kube() {
  if $via_ssh; then
    k3s_on_lead kubectl --request-timeout=30s --namespace "$namespace" "$@"
  else
    bounded "$wait_limit" kubectl --request-timeout=30s --namespace "$namespace" "$@"
  fi
}

# eventually WHAT COMMAND... repeats a command until it succeeds. After the limit, it shows the command's last output.
eventually() {
  local deadline=$((SECONDS + wait_limit)) said
  until said=$("${@:2}" 2>&1); do
    ((SECONDS < deadline)) || fail "after $wait_limit s it is still not true that $1:"$'\n'"$said"
    sleep 2
  done
  echo "ok: $1"
}

# prints WANTED COMMAND... succeeds if the command does, and prints just that.
prints() {
  local got
  got=$("${@:2}") || return
  [[ $got == "$1" ]] && return
  printf 'wanted:\n%s\ngot:\n%s\n' "$1" "$got"
  return 1
}
