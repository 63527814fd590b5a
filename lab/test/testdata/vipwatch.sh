#!/usr/bin/env bash
# vipwatch.sh MARKER ADDRESS asks for /readyz at the address, each time on a new connection, for as long as the marker exists.
# It prints when the address has answered at all ("up"), and when the API was ready too ("ready"), in microseconds.

credentials=$(mktemp -d)
trap 'rm -r "$credentials"' EXIT
for part in certificate-authority client-certificate client-key; do
  kubectl config view --raw | sed -n "s/^ *$part-data: //p" | base64 -d >"$credentials/$part"
done

while [[ -e $1 ]]; do
  read -r connected status < <(curl -s --connect-timeout 0.5 --max-time 1 -o /dev/null -w '%{num_connects} %{http_code}\n' --cacert "$credentials/certificate-authority" \
    --cert "$credentials/client-certificate" --key "$credentials/client-key" "https://$2:6443/readyz")
  ((connected == 0)) || echo "up ${EPOCHREALTIME/./}"
  ((10#$status != 200)) || echo "ready ${EPOCHREALTIME/./}"
  sleep 0.1
done
