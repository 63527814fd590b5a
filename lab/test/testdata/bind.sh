#!/usr/bin/env bash
# Unpacks Debian's BIND into a folder, with a zone that takes signed updates. Its programs run from DIR/run-from.
# usage: bind.sh DIR KEY
set -euo pipefail
dir=$1 key=$2
mmdebstrap --quiet --mode=unshare --aptopt='Acquire::Retries "3"' --variant=extract --include=bind9,bind9-dnsutils bookworm "$dir"

mkdir "$dir/run-from" "$dir/zones"
libraries=$dir/usr/lib/x86_64-linux-gnu:$dir/lib/x86_64-linux-gnu
for program in usr/sbin/named usr/bin/nsupdate usr/bin/dig; do
  printf '#!/bin/sh\nexec %q --library-path %q %q "$@"\n' "$dir/lib/x86_64-linux-gnu/ld-linux-x86-64.so.2" "$libraries" "$dir/$program" \
    >"$dir/run-from/${program##*/}"
done
chmod +x "$dir"/run-from/*

cat >"$dir/zones/named.conf" <<CONF
options { directory "$dir/zones"; pid-file none; session-keyfile none; listen-on port 5300 { 127.0.0.1; }; listen-on-v6 { none; };
  recursion no; dnssec-validation no; notify no; };
controls { };
key keelson { algorithm hmac-sha256; secret "$key"; };
zone example.com { type primary; file "example.com"; allow-update { key keelson; }; };
CONF
cat >"$dir/zones/example.com" <<ZONE
@ 300 SOA ns hostmaster 1 3600 600 86400 300
@ 300 NS ns
ns 300 A 127.0.0.1
ZONE
