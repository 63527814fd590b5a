#!/usr/bin/env bash
# Reports the key that later connections are checked against. Needs no privileges.

# The files in /etc/ssh need not be the keys that sshd shows, so it is asked first. sudo drops SSH_CONNECTION.
shown_host_keys() {
  local address port
  read -r _ _ address port <<<"${SSH_CONNECTION:-- - localhost 22}"
  ssh-keyscan -T 5 -p "$port" -t ed25519,ecdsa "$address" 2>/dev/null | grep -v '^#' | cut -d ' ' -f 2- | sort -r | grep .
}

# Not RSA: Pulumi's SSH client would ask for it with SHA-1, which current servers decline.
report_host_key() {
  local keys type key
  keys=$(shown_host_keys) || keys=$(cat /etc/ssh/ssh_host_{ed25519,ecdsa}_key.pub 2>/dev/null) || true
  read -r type key _ <<<"$keys"
  [[ $key ]] || fail "has no ed25519 or ECDSA host key. Make one with 'ssh-keygen -A', or set hostKey."
  result host-key "$type $key"
}
