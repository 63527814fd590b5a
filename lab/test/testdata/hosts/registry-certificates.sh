#!/usr/bin/env bash
# Makes two CAs in /srv/tls, and from the first a certificate for a registry at 192.168.50.11.
set -euo pipefail
mkdir -p /srv/tls
cd /srv/tls

certify() {
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 2 -subj "/CN=$1" -keyout "$1.key" -out "$1.crt" "${@:2}" 2>/dev/null
}

certify ca
certify other-ca
certify registry -CA ca.crt -CAkey ca.key -addext subjectAltName=IP:192.168.50.11 -addext basicConstraints=CA:false
