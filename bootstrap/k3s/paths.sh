#!/usr/bin/env bash
# Tries the paths from this host to other nodes, and changes nothing. It needs no ping, which a host may lack or a firewall drop.
# Values: PATIENCE, FIND_SUBNETS. Lists: PROBES, each as KIND NODE ADDRESS PORT, and SUBNETS, each as NODE=POD_SUBNET.
# A host runs dozens of probes, and starting programs is most of their cost. So they use bash's builtins where they can.

# Nothing listens on traceroute's first port.
CLOSED_PORT=33434
PROBES_AT_ONCE=64

# connect ADDRESS PORT prints open, refused or blocked. bash has no timeout for a connection, so a subshell makes it.
connect() {
  local answer=''
  read -rt 3 answer < <({ : >"/dev/tcp/$1/$2" && echo open; } 2>&1) || kill "$!" 2>/dev/null || true
  case $answer in
    open) echo open ;;
    *refused*) echo refused ;;
    *) echo blocked ;;
  esac
}

# answers_datagram ADDRESS BYTES holds if an ICMP error comes back, from the closed port or a firewall. That shows that the packet arrived.
answers_datagram() {
  local headers=28 error
  error=$({ exec 3<>"/dev/udp/$1/$CLOSED_PORT" && dd if=/dev/zero bs=$(($2 - headers)) count=1 status=none >&3 && read -rt 2 -n 1 <&3; } 2>&1) || true
  [[ $error == *'read error'* ]]
}

# stalls ADDRESS PORT sends a kubelet a request that fills even jumbo frames. Any answer shows that they got there.
stalls() {
  local status=0 timed_out=28
  curl -sk --noproxy '*' --max-time 10 -o /dev/null -H "X-Padding: $(printf '%030000d' 0)" --http1.1 "https://$1:$2/" || status=$?
  ((status == timed_out))
}

mtu_towards() {
  [[ $(ip -o route get "$1") =~ \ dev\ ([^ ]+) ]] || return 1
  [[ $LINKS =~ :\ "${BASH_REMATCH[1]}"[:@][^$'\n']*\ mtu\ ([0-9]+) ]] && echo "${BASH_REMATCH[1]}"
}

# find_overlay_address NODE sets OVERLAY_ADDRESS to that of the node's flannel interface, the first of its pod subnet.
# It is empty if this host has no such interface itself.
find_overlay_address() {
  OVERLAY_ADDRESS=''
  if [[ $LINKS == *': flannel'* && " ${SUBNETS[*]}" =~ \ "$1"=([0-9.]+)/ ]]; then
    OVERLAY_ADDRESS=${BASH_REMATCH[1]}
  fi
}

# Each probe_KIND NODE ADDRESS PORT prints nothing for a path that works, and else what is wrong.

probe_port() {
  local answer
  answer=$(connect "$2" "$3")
  [[ $answer == open ]] || echo "$answer"
}

# probe_path is for a port on which nothing may listen.
probe_path() {
  [[ $(connect "$2" "$3") != blocked ]] || echo blocked
}

# The replies come as UDP flows of their own, so this tries the overlay's port in both directions.
probe_overlay() {
  find_overlay_address "$1"
  [[ -z $OVERLAY_ADDRESS ]] || probe_path "$1" "$OVERLAY_ADDRESS" "$3"
}

# This uses UDP, because TCP negotiates the smaller of two MTUs and would hide a difference. TCP is the fallback if no datagram is answered.
probe_size() {
  local address mtu
  find_overlay_address "$1"
  address=${OVERLAY_ADDRESS:-$2}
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
    LINKS=$(ip -o link show)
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
  LINKS=$(ip -o link show)
  for number in "${!PROBES[@]}"; do
    try_probe "$number" &
    (((number + 1) % PROBES_AT_ONCE > 0)) || wait
  done
  wait
}
