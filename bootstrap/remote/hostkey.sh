#!/usr/bin/env bash
# Reports the key that later connections are checked against. Needs no privileges.

# Not RSA: Pulumi's SSH client would ask for it with SHA-1, which current servers decline.
report_host_key() {
  local file type key
  for file in /etc/ssh/ssh_host_{ed25519,ecdsa}_key.pub; do
    if [[ -r $file ]]; then
      read -r type key _ <"$file"
      result host-key "$type $key"
      return
    fi
  done
  fail "has no ed25519 or ECDSA host key in /etc/ssh. Make one with 'ssh-keygen -A', or set hostKey."
}
