#!/usr/bin/env bash
# Tries the paths from this host to other nodes, and changes nothing. It needs no ping, which a host may lack or a firewall drop.
# Values: PATIENCE, FIND_SUBNETS. Lists: PROBES, each as KIND NODE ADDRESS PORT, and SUBNETS, each as NODE=POD_SUBNET.

# Nothing listens on traceroute's first port.
CLOSED_PORT=33434
PROBES_AT_ONCE=64

# connect ADDRESS PORT prints open, refused or blocked.
connect() {
  local error
  # shellcheck disable=SC2016
  if error=$(timeout 3 bash -c ': >"/dev/tcp/$0/$1"' "$1" "$2" 2>&1); then
    echo open
  elif [[ $error == *refused* ]]; then
    echo refused
  else
    echo blocked
  fi
}

# answers_datagram ADDRESS BYTES holds if an ICMP error comes back, from the closed port or a firewall. That shows that the packet arrived.
answers_datagram() {
  local headers=28 error
  # shellcheck disable=SC2016
  error=$(timeout 2 bash -c 'exec 3<>"/dev/udp/$0/$1" && dd if=/dev/zero bs="$2" count=1 status=none >&3 && read -rn 1 <&3' \
    "$1" "$CLOSED_PORT" "$(($2 - headers))" 2>&1) || true
  [[ $error == *'read error'* ]]
}

# stalls ADDRESS PORT sends a kubelet a request that fills even jumbo frames. Any answer shows that they got there.
stalls() {
  local status=0 timed_out=28
  curl -sk --noproxy '*' --max-time 10 -o /dev/null -H "X-Padding: $(printf '%030000d' 0)" --http1.1 "https://$1:$2/" || status=$?
  ((status == timed_out))
}

mtu_towards() {
  local interface
  interface=$(ip -o route get "$1" | sed -E 's/.* dev ([^ ]+).*/\1/')
  ip -o link show dev "$interface" | sed -E 's/.* mtu ([0-9]+).*/\1/'
}

# overlay_address NODE prints the address of its flannel interface, the first of its pod subnet, where this host has such an interface too.
overlay_address() {
  local entry
  [[ $(ip -o link show) == *': flannel'* ]] || return 0
  for entry in "${SUBNETS[@]}"; do
    [[ $entry != "$1="*/* ]] || sed -E 's,.*=|/.*,,g' <<<"$entry"
  done
}

# Each probe_KIND NODE ADDRESS PORT prints nothing for a path that works, and else what is wrong.

probe_port() {
  connect "$2" "$3" | sed '/^open$/d'
}

# probe_path is for a port on which nothing may listen.
probe_path() {
  connect "$2" "$3" | sed -n '/^blocked$/p'
}

# The replies come as UDP flows of their own, so this tries the overlay's port in both directions.
probe_overlay() {
  local address
  address=$(overlay_address "$1")
  [[ -z $address ]] || probe_path "$1" "$address" "$3"
}

# This uses UDP, because TCP negotiates the smaller of two MTUs and would hide a difference. TCP is the fallback if no datagram is answered.
probe_size() {
  local address mtu
  address=$(overlay_address "$1")
  : "${address:=$2}"
  mtu=$(mtu_towards "$address") || return 0
  if answers_datagram "$address" "$mtu"; then
    return
  elif answers_datagram "$address" 64; then
    # A router may just have reported a smaller path MTU, which the kernel now uses. So try once more.
    answers_datagram "$address" "$mtu" || echo "$mtu"
  elif [[ $(connect "$address" "$3") == open ]] && stalls "$address" "$3"; then
    echo "$mtu"
  fi
}

# try_probe NUMBER retries, as a node may have only just started, and flannel on this host may not know it yet.
try_probe() {
  local kind arguments fault was_refused=false deadline=$((SECONDS + PATIENCE))
  read -ra arguments <<<"${PROBES[$1]}"
  kind=${arguments[0]}
  while fault=$("probe_$kind" "${arguments[@]:1}") && [[ $fault ]] && ((SECONDS < deadline)); do
    [[ $fault != refused ]] || was_refused=true
    sleep 1
  done
  # A firewall refuses by ICMP, which the kernel limits to one message a second. So the last attempt alone may get no answer.
  if [[ $fault == blocked && $was_refused == true ]]; then
    fault=refused
  fi
  result "probe-$1" "${fault:-passed}"
}

find_subnets() {
  require_our_k3s
  retry "$TIMEOUT" try_kube get nodes -o 'jsonpath={range .items[*]}subnet {.metadata.name}={.spec.podCIDR}{"\n"}{end}' ||
    fail "the Kubernetes API does not answer: $API_ERROR"
  mapfile -t SUBNETS < <(sed -n 's/^subnet //p' <<<"$OUTPUT")
  result subnets "${SUBNETS[*]}"
}

test_paths() {
  local number
  [[ $FIND_SUBNETS == false ]] || find_subnets
  for number in "${!PROBES[@]}"; do
    try_probe "$number" &
    (((number + 1) % PROBES_AT_ONCE > 0)) || wait
  done
  wait
}
