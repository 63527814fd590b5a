#!/usr/bin/env bash
# Reports a server's admin kubeconfig. Pulumi shows a failed step's output, so nothing that can fail may come after it is printed.

credentials() {
  local kubeconfig hash
  require_our_k3s
  hash=$(sed -n 's/^K10\([0-9a-f]*\)::.*/\1/p' "$DATA/server/token")
  [[ $hash ]] || fail "$DATA/server/token does not name the cluster's CA. See K3s's journal on that host."
  kubeconfig=$(base64 -w 0 /etc/rancher/k3s/k3s.yaml)
  result ca-hash "$hash"
  result kubeconfig "$kubeconfig"
}
