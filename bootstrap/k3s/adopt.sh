#!/usr/bin/env bash
# The adopt step marks a host with a running K3s as this stack's, so that the other steps accept it. It does not touch K3s.
# Values: LIFE, VERSION, RESTORATION, DATA_DIR, OUTLIVES, and CA_DIGEST, the digest of the CA that the program has seen here.

# keep_settings saves each file that the adoption is going to change, unless an earlier attempt has.
keep_settings() {
  local file files=() archive=$STATE/before-adoption.tar
  [[ ! -f $archive ]] || return 0
  for file in "$ETC"/{config.yaml,config.yaml.d,registries.yaml} "$UNITS"/k3s*.service{,.env,.d} /etc/{default,sysconfig}/k3s*; do
    [[ ! -e $file ]] || files+=("${file#/}")
  done
  mkdir -p "$STATE"
  (umask 077 && tar -C / --dereference -cf "$archive.new" "${files[@]}")
  mv "$archive.new" "$archive"
}

adopt() {
  local data=${DATA_DIR:-/var/lib/rancher/k3s}
  take_lock
  read_owner
  [[ "$OWNER_CLUSTER $OWNER_NODE $OWNER_LIFE" != "$CLUSTER $NODE $LIFE" ]] || return 0
  [[ $(printf %s "$(cat "$data/agent/server-ca.crt")" | sha256sum) == "$CA_DIGEST "* ]] ||
    fail "no longer has the K3s that was compared with the stack file. Run pulumi up again."
  keep_settings
  # Delete another stack's library, or the prepare step would remove the optional parts that it had and this stack lacks.
  rm -f "$STATE"/{library-*,installed,applied,renewals,data-dir}
  if [[ $DATA_DIR ]]; then
    echo "$CLUSTER $LIFE" >"$data/keelson-owner"
    echo "$DATA_DIR" >"$STATE/data-dir"
  fi
  echo "$LIFE $VERSION" >"$STATE/started"
  if [[ $ROLE == server ]]; then
    echo "$RESTORATION" >"$STATE/restoration"
    [[ -d $data/server/db/etcd/member ]] || touch "$STATE/sqlite"
  fi
  [[ $OUTLIVES == false ]] || touch "$STATE/adopted"
  # The apply step deletes this file once it has replaced K3s's settings.
  touch "$STATE/adopting"
  mkdir -p "${JOIN_FILE%/*}"
  [[ -f $JOIN_FILE ]] || echo '# Keelson fills this in when it restarts K3s.' >"$JOIN_FILE"
  echo "$CLUSTER $NODE $LIFE" >"$STATE/owner"
}
