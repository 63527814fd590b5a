#!/usr/bin/env bash
# The optional part of a server that may have to restore a snapshot with another token, or of another stack's cluster.
# Values: IS_RESTORED, CA_HASH, ORIGINAL_MUST_BE_GONE, API_HOST, DRILL_POLICY. Lists: PASSWORDS; FIXED, each as "KEY FLAG DEFAULT WANTED".

OWNER_ANNOTATION=keelson/stack

# This replaces that of restore.sh.
open_snapshot() {
  find_password "$1"
  if [[ $IS_RESTORED == true || $OPENED_WITH != "$SERVER_PASSWORD" ]]; then
    check_fixed_settings
    start_isolated
    check_authority
    if is_another_stacks; then
      take_over_data
    fi
    rekey "$OPENED_WITH"
    systemctl stop "$ISOLATED_UNIT"
  fi
  rm -f "$TOKENS_FILE"
}

find_password() {
  for OPENED_WITH in "${PASSWORDS[@]}"; do
    put_tokens "$TOKENS_FILE" "$OPENED_WITH" "$AGENT_PASSWORD"
    try_reset "$1" && return
    [[ $RESET_LOG == *'encrypted with different token'* ]] || report_reset
  done
  fail "no token that this stack knows opens the snapshot. Set k3s.token to the server token that its cluster had when it was taken."
}

# recorded_values FLAG DEFAULT prints the flag's value for each line of RECORDS.
recorded_values() {
  local record
  while read -r record; do
    if [[ $record =~ .*\"--$1\"(,\"([^\"-][^\"]*)\")? ]]; then
      echo "${BASH_REMATCH[2]:-true}"
    else
      echo "$2"
    fi
  done <<<"$RECORDS"
}

# Each server records its flags on its Node. This reads them from etcd's file, because some wrong settings keep the API from starting.
# The file may also hold outdated records, so one matching record is enough.
check_fixed_settings() {
  local line key flag default wanted recorded faults=()
  RECORDS=$(grep -azoP '(?s)k3s\.io/node-args.{2,4}\K\["server"(,"([^"\\]|\\.)*+")*+\]' "$DB/etcd/member/snap/db" | tr '\0' '\n' | sort -u) || return 0
  for line in "${FIXED[@]}"; do
    read -r key flag default wanted <<<"$line"
    mapfile -t recorded < <(recorded_values "$flag" "$default")
    is_among "$wanted" "${recorded[@]}" || faults+=("$key to ${recorded[0]} (it is $wanted);")
  done
  ((${#faults[@]} == 0)) || fail "the snapshot's cluster was created with other settings, which cannot change. Set ${faults[*]} and run pulumi up."
}

has_started_isolated() {
  ! systemctl -q is-active "$ISOLATED_UNIT" || is_healthy 127.0.0.1
}

# start_isolated runs the API alone. No other host can reach it, no pod starts, and it calls none of the snapshot's webhooks.
# shellcheck disable=SC2034
start_isolated() {
  local since=$EPOCHSECONDS
  KUBECONFIG=$ETC/k3s.yaml APIS=(127.0.0.1)
  # The reset has written this stack's agent password into this file, and K3s refuses to start if the file is newer than the datastore's copy.
  rm -f "$DATA/server/cred/passwd"
  systemd-run -q --collect --unit "$ISOLATED_UNIT" -p "RuntimeMaxSec=$((5 * TIMEOUT))" "$BIN/k3s" server --bind-address=127.0.0.1 \
    --disable-agent --disable-scheduler --disable-controller-manager --etcd-disable-snapshots --etcd-s3=false \
    --kube-apiserver-arg=disable-admission-plugins=MutatingAdmissionWebhook,ValidatingAdmissionWebhook,ValidatingAdmissionPolicy
  WAITING="for the API to start on the snapshot's data" retry "$TIMEOUT" has_started_isolated && is_healthy 127.0.0.1 && return
  journalctl -q -u "$ISOLATED_UNIT" --since "@$since" -o cat | { grep -v 'Shutting down' || true; } | tail -n 12 >&2
  fail "K3s does not start on the snapshot's data. On that host, 'journalctl -u $ISOLATED_UNIT' says:"
}

check_authority() {
  [[ -z $CA_HASH || $(<"$DATA/server/token") == "K10$CA_HASH::"* ]] ||
    fail "the snapshot is of another cluster: its CA is not the one with the hash $CA_HASH. Correct k3s.restore or k3s.token, or restore it in a new stack."
}

is_another_stacks() {
  [[ $IS_RESTORED == true ]] || return 1
  kubectl_retry get namespace kube-system -o "jsonpath=owner={.metadata.annotations.$OWNER_ANNOTATION}."
  [[ $OUTPUT != *"owner=$CLUSTER."* ]]
}

# take_over_data removes everything in the restored data that points to the original cluster's machines.
take_over_data() {
  check_former_servers
  # The API server recreates these endpoints, from the leases that have not expired by then.
  kubectl_retry -n default delete --ignore-not-found endpoints/kubernetes endpointslices.discovery.k8s.io/kubernetes
  retry "$TIMEOUT" delete_snapshot_nodes || fail "cannot delete the snapshot's Nodes: ${API_ERROR:-$OUTPUT}"
  retry "$TIMEOUT" delete_node_passwords || fail "cannot delete the snapshot's node passwords: $API_ERROR"
  [[ -z $DRILL_POLICY ]] || block_workloads
  retry "$TIMEOUT" is_only_endpoint || fail "the Service kubernetes still names other servers, to which agents would connect: ${API_ERROR:-$OUTPUT}"
  kubectl_retry annotate --overwrite namespace kube-system "$OWNER_ANNOTATION=$CLUSTER"
}

check_former_servers() {
  local mark version rest address addresses=()
  kubectl_retry get nodes -l node-role.kubernetes.io/control-plane -o \
    'jsonpath={range .items[*]}server {.status.nodeInfo.kubeletVersion} {.status.addresses[?(@.type!="Hostname")].address}{"\n"}{end}'
  while read -r mark version rest; do
    [[ $mark == server ]] || continue
    [[ $version != v* ]] || NODE='the snapshot' check_skew "$version"
    read -ra addresses -d '' <<<"${addresses[*]} $rest" || true
  done <<<"$OUTPUT"
  [[ $ORIGINAL_MUST_BE_GONE == true ]] || return 0
  for address in "${addresses[@]}" $API_HOST; do
    [[ $address != *:* ]] || address=[$address]
    [[ $(curl -fsk --noproxy '*' --max-time 3 "https://$address:6443/cacerts") != "$(<"$DATA/server/tls/server-ca.crt")" ]] ||
      fail "the snapshot's cluster still answers at $address, and its workloads would run twice. For a drill, set k3s.drill: true. To replace it, first turn its machines off."
  done
}

# names_in_output PATTERN leaves in FOUND the lines of kubectl's output that are such names, and not its warnings.
names_in_output() {
  mapfile -t FOUND < <(grep -x "$1" <<<"$OUTPUT")
}

# A Node's finalizers wait for controllers that do not run now, and for an etcd member that the reset has removed.
delete_snapshot_nodes() {
  local node
  try_kube delete nodes --all --wait=false && try_kube get nodes -o name || return 1
  names_in_output 'node/.*'
  for node in "${FOUND[@]}"; do
    kube patch "$node" --type merge -p '{"metadata":{"finalizers":null}}' &>/dev/null || true
  done
  ((${#FOUND[@]} == 0))
}

delete_node_passwords() {
  try_kube -n kube-system get secrets -o name || return 1
  names_in_output 'secret/.*\.node-password\.k3s'
  ((${#FOUND[@]} == 0)) || try_kube -n kube-system delete --ignore-not-found --wait=false "${FOUND[@]}"
}

# Agents take their list of servers from this Service, and the original would accept their certificates.
is_only_endpoint() {
  try_kube -n default get endpointslices.discovery.k8s.io kubernetes -o 'jsonpath={range .endpoints[*]}endpoint {.addresses[0]}{"\n"}{end}' || return 1
  names_in_output 'endpoint .*'
  ((${#FOUND[@]} == 1))
}

apply_drill_policy() {
  try_kube apply --server-side --force-conflicts --validate=false -f - <<<"$DRILL_POLICY"
}

# Webhooks are deleted too: one whose pods do not run would reject requests, and one outside the cluster belongs to the original.
block_workloads() {
  retry 40 apply_drill_policy || fail "cannot keep the drill's workloads from starting, which takes Kubernetes 1.30 or later: $API_ERROR"
  kubectl_retry delete mutatingwebhookconfigurations,validatingwebhookconfigurations --all --wait=false
  retry "$TIMEOUT" try_kube delete pods -A --all --force --grace-period=0 --wait=false || fail "cannot delete the snapshot's pods: $API_ERROR"
}
