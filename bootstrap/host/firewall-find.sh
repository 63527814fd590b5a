#!/usr/bin/env bash
# Finds out whether a host may have a closed firewall. Only such a host gets the steps, and the code, that open it.

FIREWALL_HOOK=/usr/local/lib/keelson/open-firewall

# It errs towards yes, as the firewall step looks closer. The chains of Kubernetes, Calico, Cilium and fail2ban do not count,
# nor those that IGNORED adds. An earlier release has left a hook on every host.
find_firewall() {
  if [[ -f $STATE/openings || $(iptables -w -S | grep -vE "KUBE|cali|CILIUM|f2b${IGNORED:-}") =~ DROP|REJECT ]] ||
    grep -qE '(policy |^\s*(counter |log .*)*)(drop|reject)' < <(nft -s list ruleset 2>&1); then
    result firewall true
  else
    rm -f "$FIREWALL_HOOK"
  fi
}
