#!/usr/bin/env bash
# Finds out whether a host may have a closed firewall. Only such a host gets the steps, and the code, that open it.

FIREWALL_HOOK=/usr/local/lib/keelson/open-firewall

# False positives are fine, as the firewall step checks more closely. The chains of Kubernetes, Calico, Cilium and fail2ban are ignored,
# as are those in IGNORED. Earlier releases installed the hook on every host, also on those without a firewall.
find_firewall() {
  if [[ -f $STATE/openings || $(iptables -w -S | grep -vE "KUBE|cali|CILIUM|f2b${IGNORED:-}") =~ DROP|REJECT ]] ||
    grep -qE '(policy |^\s*(counter |log .*)*)(drop|reject)' < <(nft -s list ruleset 2>&1); then
    result firewall true
  else
    rm -f "$FIREWALL_HOOK"
  fi
}
