#!/usr/bin/env bash
# The optional part of a server whose tokens have been rotated, or whose cluster has come from another stack's snapshot.
# Values: SERVER_PASSWORD, AGENT_PASSWORD; in a rotation FORMER_SERVER_PASSWORD, FORMER_AGENT_PASSWORD, IS_UNDO. Lists: NAMES, STAYING, KNOWN.

STAGED=$ETC/keelson-tokens SWITCH=${START_CONDITION%/*}/switch-tokens SWITCH_UNIT=$UNITS/k3s.service.d/keelson-tokens.conf

# quoted TEXT is how JSON, YAML and curl's configuration spell a text without control characters.
quoted() {
  local text=${1//\\/\\\\}
  printf '"%s"' "${text//\"/\\\"}"
}

# put_tokens FILE SERVER_PASSWORD AGENT_PASSWORD
put_tokens() {
  put "$1" 600 "token: $(quoted "$2")" "agent-token: $(quoted "$3")"
}

# ask_supervisor LOGIN PATH [BODY] prints the status. It stands in for `k3s token rotate`, which takes the tokens on its command line.
ask_supervisor() {
  printf '%s\n' "user = $(quoted "$1")" ${3:+'request = PUT' "data-raw = $(quoted "$3")"} |
    curl -s -K - --noproxy '*' --max-time 30 --cacert "$DATA/server/tls/server-ca.crt" -o /dev/null -w '%{http_code}' "https://127.0.0.1:6443/v1-k3s/$2" || true
}

# A running server takes only the passwords that it has started with, whatever the datastore has been given since.
accepts_server() { [[ $(ask_supervisor "server:$1" server-bootstrap) == 200 ]]; }

accepts_agent() { [[ $(ask_supervisor "node:$1" apiservers) == 200 ]]; }

# find_login PASSWORD... leaves the one that this server takes in ACCEPTED.
find_login() {
  for ACCEPTED; do
    accepts_server "$ACCEPTED" && return
  done
  return 1
}

# K3s reads the old password from cred/passwd, and saves that whole file in the datastore. So this writes the new agent password into it.
# Changing only the agent-token setting would stop each server at its second start, with "newer than datastore".
try_rekey() {
  local hash
  hash=$(sed -n 's/^K10\([0-9a-f]*\)::.*/\1/p' "$DATA/server/token")
  put "$DATA/server/cred/passwd" 600 "\"${AGENT_PASSWORD//\"/\"\"}\",node,node,k3s:agent" "\"${1//\"/\"\"}\",server,server,k3s:server"
  STATUS=$(ask_supervisor "server:$ACCEPTED" token "{\"newToken\":$(quoted "$SERVER_PASSWORD")}")
  # The next start takes the file from the datastore. Until then, K3s's commands and our steps log in with server/token.
  rm -f "$DATA/server/cred/passwd"
  put "$DATA/server/token" 600 "K10$hash::server:$ACCEPTED"
  [[ $STATUS == 200 ]]
}

# rekey OLD_PASSWORD gives the datastore the wanted passwords. It does no harm where that has them already.
rekey() {
  retry 30 find_login "$1" "$SERVER_PASSWORD" ||
    fail "takes neither the old nor the new token, or does not answer. If its token was rotated by hand, rotate it back. See 'journalctl -u k3s' there."
  retry 30 try_rekey "$1" || fail "K3s has not rotated its token (status $STATUS). See 'journalctl -u k3s' on that host, and run pulumi up again."
}

# switch_tokens runs before each start of the unit during a rotation. A server starts only with the token that its etcd data has at that moment,
# and it may restart while no update is running. So it first tries its configured tokens, and after each failure the other pair.
switch_tokens() {
  [[ -d $STAGED ]] || return 0
  rm -f "$DATA/server/cred/passwd"
  if [[ $(systemctl show -P NRestarts k3s) == 0 || -f $TOKENS_FILE ]]; then
    rm -f "$TOKENS_FILE"
  elif grep -qFf "$STAGED/new-password" "$JOIN_FILE"; then
    cp -p "$STAGED/old" "$TOKENS_FILE"
  else
    cp -p "$STAGED/new" "$TOKENS_FILE"
  fi
}

stage_tokens() {
  lock_own_host
  require_our_k3s
  put_tokens "$STAGED/old" "$FORMER_SERVER_PASSWORD" "$FORMER_AGENT_PASSWORD"
  put_tokens "$STAGED/new" "$SERVER_PASSWORD" "$AGENT_PASSWORD"
  put "$STAGED/new-password" 600 "$SERVER_PASSWORD"
  put "$SWITCH" 755 '#!/bin/bash' "$(declare -p STAGED DATA TOKENS_FILE JOIN_FILE)" "$(declare -f switch_tokens)" switch_tokens
  put "$SWITCH_UNIT" 644 '[Service]' "ExecStartPre=-$SWITCH"
  systemctl daemon-reload
}

check_rotation() {
  local address
  require_members
  for address in "${!MEMBER[@]}"; do
    is_among "$address" "${KNOWN[@]}" ||
      fail "the tokens were not rotated, as the server at $address is not in the stack file, and could not start again. Set k3s.tokenGeneration back, and first adopt or remove it."
  done
  retry 15 are_all_healthy "${STAYING[@]}" ||
    fail "the tokens were not rotated, as the server at ${DEAD:-127.0.0.1} is not healthy. Repair it; or set k3s.tokenGeneration back, and first rebuild or remove it."
}

rotate_tokens() {
  local name unlisted=()
  lock_own_host
  require_our_k3s
  APIS=(127.0.0.1)
  if [[ $IS_UNDO == false ]]; then
    check_rotation
  else
    # Without a quorum, go on: the undo may be the fix for this server. The revoke-tokens step then rekeys the datastore instead.
    retry 10 load_members || return 0
  fi
  rekey "$FORMER_SERVER_PASSWORD"
  kubectl_retry get nodes -o name
  while read -r name; do
    [[ $name != node/* ]] || is_among "${name#node/}" "${NAMES[@]}" || unlisted+=("${name#node/}")
  done <<<"$OUTPUT"
  result unlisted "${unlisted[*]}"
}

revoke_tokens() {
  lock_own_host
  # shellcheck disable=SC2034
  APIS=(127.0.0.1)
  require_members "$TIMEOUT"
  if [[ $IS_UNDO == true ]] || ! accepts_server "$SERVER_PASSWORD"; then
    rekey "$FORMER_SERVER_PASSWORD"
  fi
  rm -f "$TOKENS_FILE"
  if ! accepts_server "$SERVER_PASSWORD"; then
    require_quorum_to_stop "$PRIVATE_IP"
    stop_k3s
    start_k3s
    watch_start
    report_failure
    uncordon "$NODE"
  fi
  if ! retry 30 accepts_agent "$AGENT_PASSWORD" || ! accepts_server "$SERVER_PASSWORD"; then
    fail "does not take the wanted tokens. Look for another token or agent-token in its unit and in $ETC, and restart K3s there."
  fi
  rm -rf "$STAGED" "$SWITCH" "$SWITCH_UNIT"
  systemctl daemon-reload
}
