#!/usr/bin/env bash
# Finds out which cluster and node own this host. Every step that changes a host starts here. Values: CLUSTER, ROLE, FORMERLY.
# The owner file also holds the node's LIFE: the hash that identifies one installation of it, as in the label keelson/life.

# shellcheck disable=SC2034
STATE=/var/lib/keelson DATA=/var/lib/rancher/k3s ETC=/etc/rancher/k3s UNITS=/etc/systemd/system BIN=/usr/local/bin
JOIN_FILE=$ETC/config.yaml.d/20-keelson-join.yaml
# An installation with a dataDir has left a note of it.
[[ ! -f $STATE/data-dir ]] || DATA=$(<"$STATE/data-dir")
UNIT=k3s
[[ $ROLE == server ]] || UNIT=k3s-agent

read_owner() {
  OWNER_CLUSTER='' OWNER_NODE='' OWNER_LIFE=''
  [[ ! -f $STATE/owner ]] || read -r OWNER_CLUSTER OWNER_NODE OWNER_LIFE <"$STATE/owner"
}

has_k3s() {
  [[ -e $BIN/k3s || -e $ETC/config.yaml || -d $DATA/server ]]
}

# has_our_k3s also notices a K3s that was installed by hand after this stack's was uninstalled.
has_our_k3s() {
  [[ $OWNER_CLUSTER == "$CLUSTER" ]] && [[ -f $JOIN_FILE || ! -d $DATA/agent || ! -f $UNITS/$UNIT.service ]]
}

# check_owner COMPLAIN calls COMPLAIN unless the host is this node's, or has no K3s.
check_owner() {
  read_owner
  if ! has_k3s; then
    return
  elif ! has_our_k3s; then
    "$1" "It has a K3s that this stack did not install. Remove the node from the stack file, or run K3s's uninstaller there."
  elif [[ " $NODE $FORMERLY " != *" $OWNER_NODE "* ]]; then
    "$1" "It is already the node $OWNER_NODE of this cluster. Correct the address, or remove that node first."
  fi
}
