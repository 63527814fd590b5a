#!/usr/bin/env bash
# Finds out whether a server can hold the virtual IP. Changes nothing, and needs no package.
# Values: VIP, PRIVATE_IP, VIP_IS_NEW. Lists: SERVERS, the addresses of those that may hold it already.

as_number() {
  local IFS=. bytes
  read -ra bytes <<<"$1"
  echo $((bytes[0] << 24 | bytes[1] << 16 | bytes[2] << 8 | bytes[3]))
}

refuse_vip() {
  fail "cannot hold k3s.vip $VIP, and was not changed: $*"
}

# check_vip_subnet sets INTERFACE.
check_vip_subnet() {
  local own hosts number
  read -r INTERFACE own < <(ip -4 -o address show to "$PRIVATE_IP/32" | awk '{ print $2, $4 }') || refuse_vip "it does not have its own address $PRIVATE_IP."
  [[ $own == */* ]] || own+=/32
  hosts=$(((1 << (32 - ${own#*/})) - 1)) number=$(as_number "$VIP")
  if [[ $(ip -o link show dev "$INTERFACE") =~ NOARP|POINTOPOINT ]]; then
    refuse_vip "$INTERFACE is a tunnel, and the address moves by ARP. Use k3s.apiHost with a load balancer instead."
  elif (((number ^ $(as_number "$PRIVATE_IP")) > hosts)); then
    refuse_vip "that is outside its subnet, $own. All servers and the address must share one; else use k3s.apiHost with a load balancer."
  elif (((number & hosts) == 0 || (number & hosts) == hosts)); then
    refuse_vip "that is the first or last address of its subnet, $own. Choose one between them."
  elif [[ $(ip -4 route show via "$VIP") ]]; then
    refuse_vip "that is its gateway. Choose a free address."
  fi
}

# mac_of ADDRESS prints the MAC that answers ARP for it, which works through a closed
# firewall too. The connection attempt only makes the kernel ask.
mac_of() {
  ip neighbour flush to "$1" dev "$INTERFACE"
  # shellcheck disable=SC2016
  timeout 3 bash -c ': >"/dev/tcp/$0/6443"' "$1" 2>/dev/null || true
  ip neighbour show to "$1" dev "$INTERFACE" | sed -n 's/.*lladdr \([^ ]*\).*/\1/p'
}

# check_vip_unused accepts an address that another server of this cluster holds. That server's own check reports any problem with it.
check_vip_unused() {
  local mac server
  if [[ $(ip -4 -o address show to "$VIP/32") ]]; then
    [[ -f $STATE/vip/$VIP.conf ]] || refuse_vip "something else, such as kube-vip or another keepalived, has put it on this host. Stop that first, or choose a free address."
    return
  fi
  [[ $VIP_IS_NEW == true ]] || return 0
  mac=$(mac_of "$VIP")
  [[ $mac ]] || return 0
  for server in "${SERVERS[@]}"; do
    [[ $server == "$PRIVATE_IP" || $(mac_of "$server") != "$mac" ]] || return 0
  done
  refuse_vip "it is in use, by the machine with the MAC $mac. Choose a free address, outside the DHCP server's range."
}

check_vip() {
  check_vip_subnet
  check_vip_unused
}
