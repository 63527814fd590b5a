#!/usr/bin/env bash
# An agent's part in each step. Once it has joined, K3s keeps its own list of all servers.

# shellcheck disable=SC2034
STABLE_SECONDS=5

prepare_role() { :; }

# may_start runs before each start of the unit. A manual start is always allowed. An automatic one needs the Node to exist and to belong
# to this installation, because a host that was down when its node moved still has the node's name and password.
may_start() {
  [[ -f $STATE/applied ]] || return 0
  [[ $(systemctl show -P NRestarts k3s-agent) != 0 || $(systemctl is-system-running) == starting ]] || return 0
  OUTPUT=$(k3s kubectl --kubeconfig "$DATA/agent/kubelet.kubeconfig" --server "$(sed -n 's/^server: //p' "$JOIN_FILE")" \
    --request-timeout 5s get --raw "/api/v1/nodes/$NODE" 2>&1)
  [[ $OUTPUT != *'(NotFound)'* ]] || return 1
  [[ ! $OUTPUT =~ \"keelson/life\":\"([^\"]+) || $(<"$STATE/owner") == *" ${BASH_REMATCH[1]}" ]]
}

choose_join_mode() { join_server; }

before_stop() { :; }

before_start() { :; }

# A drained agent takes pods again as soon as it is Ready. The next node still waits until K3s has stayed up here.
# A server is uncordoned only after that wait, as its controllers may still fail to start when its kubelet is Ready.
await_start() {
  STABLE_SECONDS=0 watch_start
  report_failure
  local was_drained=$DRAINED
  uncordon "$NODE"
  [[ -z $was_drained ]] || STABLE_SECONDS=5
  ((STABLE_SECONDS > 0)) || return 0
  watch_start
  if [[ $FAILURE && $was_drained ]]; then
    # The kubeconfig leads through K3s's own load balancer, which is down with K3s.
    (APIS=("${JOIN[@]}") && set_cordon "$NODE" '"true"') 2>/dev/null || true
  fi
  report_failure
}
