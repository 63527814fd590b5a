#!/usr/bin/env bash
# Starts K3s, and waits until its node is Ready. Values: VERSION, NEEDS_READY. The role's own script sets STABLE_SECONDS.

unit_property() {
  TZ=UTC systemctl show -P "$1" "$UNIT"
}

stop_k3s() {
  [[ ! -f $UNITS/$UNIT.service ]] || systemctl stop "$UNIT"
}

start_k3s() {
  systemctl reset-failed "$UNIT" 2>/dev/null || true
  STARTED=$(date +%s.%6N)
  systemctl start --no-block "$UNIT"
}

# has_stayed_up SECONDS: a server tells systemd that it has started before its kubelet and its controllers have.
has_stayed_up() {
  systemctl -q is-active "$UNIT" && ((EPOCHSECONDS - $(date -d "$(unit_property ActiveEnterTimestamp)" +%s) >= $1))
}

# A Node stays Ready for most of a minute without its kubelet, so only a heartbeat of the running process counts.
is_ready() {
  has_stayed_up "$STABLE_SECONDS" && load_node "$NODE" || return 1
  # A drained server must stay up even at the first start after a rebuild, as the next node's drain waits for it.
  [[ -z $DRAINED || $ROLE == agent ]] || has_stayed_up 5 || return 1
  [[ $KUBELET_VERSION == "$VERSION" && ! $HEARTBEAT < $(date -ud "$(unit_property ExecMainStartTimestamp)" +%FT%TZ) ]] &&
    [[ $READY == True || $NEEDS_READY == false ]]
}

# shellcheck disable=SC2034
describe_wait() {
  if ! systemctl -q is-active "$UNIT"; then
    WAITING='for K3s to start'
  elif [[ ${API_ERROR:-} ]]; then
    WAITING='for the API'
  elif [[ ${READY:-True} != True ]]; then
    WAITING="for the node to be Ready: $READY_MESSAGE"
  else
    WAITING='for K3s to stay up and send a heartbeat'
  fi
}

# systemd restarts a failed K3s, so give up only at the second restart.
has_started_or_failed() {
  if (($(unit_property NRestarts) >= RESTARTS + 2)); then
    FAILURE='K3s stops right after it starts.'
  elif is_ready; then
    FAILURE=''
  else
    describe_wait
    return 1
  fi
}

# watch_start leaves in FAILURE why the node is not Ready.
watch_start() {
  RESTARTS=$(unit_property NRestarts)
  WAITING='' retry "$TIMEOUT" has_started_or_failed || FAILURE="is not Ready after $TIMEOUT s (${API_ERROR:-${READY_MESSAGE:-K3s has not started}})."
}

# last_line TEXT prints the last line of a log that has the text, without its time.
last_line() {
  sed -En "/$1/h; \${g; s/^time=\"[^\"]*\" //; /./p}"
}

# K3s logs the cause first and then its whole shutdown, so the end alone seldom explains a failure.
# A server only warns of a setting that it does not know, and an agent exits.
report_failure() {
  local log unknown cause
  log=$(journalctl -q -u "$UNIT" --since "@${STARTED:-$((EPOCHSECONDS - SECONDS))}" -o cat)
  unknown=$(sed -En 's/.*(Unknown flag|flag provided but not defined:) -*([a-z0-9-]+).*/\2/p' <<<"$log" | sort -u | xargs)
  [[ -z $unknown ]] || fail "K3s $VERSION has no $ROLE setting called: $unknown. Correct it in the stack file."
  [[ $FAILURE ]] || return 0
  cause=$(last_line 'Shutdown request received' <<<"$log" && last_line level=fatal <<<"$log")
  fail "$FAILURE${cause:+ $cause}"$'\n'"On that host, 'journalctl -u $UNIT' ends with:"$'\n'"$(tail -n 12 <<<"$log")"
}
