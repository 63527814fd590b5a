#!/usr/bin/env bash
# Until the file $1 is gone, prints the time and the list of nodes whenever the kubeconfig's address gives one.
# It uses curl, as starting kubectl twice a second would starve the cluster.
set -uo pipefail
field() { sed -n "s/^ *$1: //p" "$KUBECONFIG"; }
for name in certificate-authority client-certificate client-key; do
  field "$name-data" | base64 -d >"$1.$name"
done
server=$(field server)
while [[ -e $1 ]]; do
  if nodes=$(curl -fs --max-time 10 --cacert "$1.certificate-authority" --cert "$1.client-certificate" --key "$1.client-key" "$server/api/v1/nodes?pretty=false"); then
    echo "$EPOCHSECONDS $nodes"
  fi
  sleep 0.4
done
