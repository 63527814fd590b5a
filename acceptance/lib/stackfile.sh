#!/usr/bin/env bash
# Reads and edits the stack file, and checks the inputs before anything is created.
# shellcheck disable=SC2034,SC2154 # run.sh declares the variables that its parts share.

set_keys() {
  local pair flags=()
  for pair; do
    flags+=(--plaintext "keelson:$pair")
  done
  ask_pulumi config set-all --config-file "$file" --path "${flags[@]}" || fail "pulumi cannot set $* in $file"
}

remove_key() { ask_pulumi config rm --config-file "$file" --path "keelson:$1" || fail "pulumi cannot remove $1 from $file"; }

get_key() { ask_pulumi config get --path "keelson:$1" 2>/dev/null; }

put_file_back() { cat "$backup" >"$file"; }

count_resources() {
  local state
  state=$(ask_pulumi stack export) || fail "the stack $stack cannot be read; make it with pulumi stack init $stack"
  grep -c '"urn":' <<<"$state" || true
}

# read_file validates the stack file, and sets nodes and version. It leaves the table of nodes in $scratch.
read_file() {
  local name
  bounded "$wait_limit" keelson check "$file" >"$scratch/nodes" 2>"$scratch/said" || fail "$1"$'\n'"$(<"$scratch/said")"
  nodes=()
  while read -r name _ && [[ $name ]]; do
    [[ $name == NODE ]] || nodes+=("$name")
  done <"$scratch/nodes"
  [[ $(<"$scratch/nodes") =~ K3s\ (v[^[:space:]]+)\.$ ]] || fail "keelson check names no version; use the keelson of this checkout"
  version=${BASH_REMATCH[1]}
}

# model_added_node puts the new node where the first server is. The user's keys come last, and win.
model_added_node() {
  local server provider key value
  ! grep -q "^$added " "$scratch/nodes" || fail "$file has a node called $added, and that name is needed for the node that is added"
  read -r server _ provider _ < <(grep -m 1 -E '^[^ ]+ +server ' "$scratch/nodes")
  [[ " ${node_keys[*]}" != *' provider='* ]] || return 0
  node_keys=("provider=$provider" "${node_keys[@]}")
  case $provider in
  oci) key=oci.account ;;
  proxmox) key=proxmox.kind ;;
  *) return 0 ;;
  esac
  if value=$(get_key "nodes.$server.$key" || get_key "nodes.${server%-*}.$key"); then
    node_keys=("$key=$value" "${node_keys[@]}")
  fi
}

list_added_node() { set_keys "nodes.$added.role=agent" "${node_keys[@]/#/nodes.$added.}"; }

# is_upgrade FROM TO succeeds for what Keelson accepts: a later release of the same minor version or of the next.
is_upgrade() {
  local from to
  read -ra from <<<"${1//[!0-9]/ }"
  read -ra to <<<"${2//[!0-9]/ }"
  [[ $1 != "$2" ]] && ((to[1] == from[1] + 1 || to[1] == from[1] && (to[2] > from[2] || to[2] == from[2] && to[-1] >= from[-1])))
}

# check_inputs rehearses every later edit of the file, so that a wrong option is found before a cluster is built.
check_inputs() {
  local resources first_version
  [[ -f $file ]] || fail "there is no file $file"
  [[ ! -e $file.before-acceptance ]] ||
    fail "another run is editing $file, or one was killed. In that case: mv $file.before-acceptance $file"
  resources=$(count_resources)
  ((resources == 0)) || fail "the stack $stack holds $resources resources, and this run would destroy them. Use a new stack, with machines of its own"
  read_file "$file is not valid:"
  first_version=$version
  model_added_node

  cp -p "$file" "$file.before-acceptance"
  backup=$file.before-acceptance
  list_added_node
  [[ $(get_key "nodes.$added.role") == agent ]] || fail "$file is not the file that pulumi reads for the stack $stack"
  read_file "the node that is to be added is not valid. Give its address with --spare, and other keys with --set:"
  set_keys "k3s.version=$later"
  read_file "--upgrade-to $later is not valid:"
  later=$version
  is_upgrade "$first_version" "$later" || fail "--upgrade-to $later is no upgrade of $first_version; give a later release, at most one minor version on"
  put_file_back
}
