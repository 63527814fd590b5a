#!/usr/bin/env bash
# Has a healthy server hold the API's virtual IP. Each address has a keepalived of its own, apart from any that the host's owner runs.
# Values: VIP, empty once the key is gone; for the apply step VIP_GROUP, VIP_ROUTER_ID, VIP_PASSWORD.

VIP_DIR=$STATE/vip VIP_RUN=/run/keelson-vip
# VRRP gives up on a holder after three adverts, which come a second apart.
VIP_ELECTION=5

# configured_vips lists today's address, and any former one that has not been released yet.
configured_vips() {
  local file
  for file in "$VIP_DIR"/*.conf; do
    [[ ! -f $file ]] || basename "$file" .conf
  done
}

holds_vip() {
  [[ $(ip -4 -o address show to "$1/32") ]]
}

has_released_vip() {
  ! holds_vip "$1"
}

# readyz_command ADDRESS prints a command that succeeds where the API is ready, and has the address in its certificate.
# K3s refuses anonymous requests, and the kubelet's certificate is the one with the fewest rights that every server has.
readyz_command() {
  echo "/usr/bin/curl -qfs --noproxy $1 --max-time 4 -o /dev/null --cacert $DATA/server/tls/server-ca.crt" \
    "--cert $DATA/agent/client-kubelet.crt --key $DATA/agent/client-kubelet.key https://$1:6443/readyz"
}

vip_answers() {
  local command
  read -ra command < <(readyz_command "$VIP")
  "${command[@]}"
}

await_vip() {
  WAITING="for the API at the virtual IP $VIP" retry "$TIMEOUT" vip_answers ||
    fail "the API does not answer at k3s.vip $VIP after $TIMEOUT s. See 'journalctl -u keelson-vip-$VIP' on the servers, and check that no other machine has that address."
}

# keepalived_config INTERFACE does not list the other servers, as they find each other by multicast.
# All have the same priority, so a server that comes back does not take the address from its holder.
keepalived_config() {
  printf '%s\n' 'global_defs {' "vrrp_mcast_group4 $VIP_GROUP" 'vrrp_version 2' 'vrrp_higher_prio_send_advert true' \
    'vrrp_garp_master_delay 1' 'vrrp_garp_master_refresh 10' 'script_user root' 'enable_script_security' '}'
  printf '%s\n' 'vrrp_script readyz {' "script \"$(readyz_command "$VIP") --connect-to ::127.0.0.1:\"" \
    'interval 1' 'timeout 5' 'fall 3' 'rise 1' 'init_fail' '}'
  printf '%s\n' 'track_file bias {' "file $VIP_RUN-$VIP/bias" 'init_file 0 overwrite' '}'
  printf '%s\n' 'vrrp_instance api {' 'state BACKUP' "interface $1" "mcast_src_ip $PRIVATE_IP" "virtual_router_id $VIP_ROUTER_ID" \
    'priority 250' 'advert_int 1' 'authentication {' 'auth_type PASS' "auth_pass $VIP_PASSWORD" '}' \
    'virtual_ipaddress {' "$VIP/32" '}' 'track_script {' readyz '}' 'track_file {' 'bias weight 1' '}' '}'
}

# vip_unit INTERFACE is PartOf K3s's unit: whenever K3s is stopped, systemd first stops keepalived, which hands the address on.
vip_unit() {
  local run=$VIP_RUN-$VIP
  printf '%s\n' '[Unit]' "Description=The Kubernetes API's virtual IP $VIP" After=k3s.service PartOf=k3s.service StartLimitIntervalSec=0 \
    '[Service]' "RuntimeDirectory=${run##*/}" "ExecStartPre=/bin/bash $VIP_DIR/await-flannel" \
    "ExecStart=/usr/sbin/keepalived --dont-fork --vrrp --use-file $VIP_DIR/$VIP.conf --pid $run/main.pid --vrrp_pid $run/vrrp.pid" \
    "ExecStopPost=/bin/sh -c 'ip address delete $VIP/32 dev $1 2>/dev/null || true'" KillMode=mixed Restart=always RestartSec=2
}

# await_flannel runs before keepalived, within systemd's own time limit.
# At each start of K3s flannel picks an address of its interface, and prefers any other to one from DHCP.
await_flannel() {
  local started
  [[ -f $DATA/agent/etc/flannel/net-conf.json ]] || return 0
  started=$(TZ=UTC systemctl show -P ExecMainStartTimestamp k3s)
  until [[ $(find /run/flannel/subnet.env -newermt "$started" 2>/dev/null) ]]; do
    sleep 0.5
  done
}

# install_vip INTERFACE writes the configuration first, and remove_vip deletes it last. So it exists whenever any other part may.
install_vip() {
  put "$VIP_DIR/$VIP.conf" 644 "$(keepalived_config "$1")"
  put "$VIP_DIR/await-flannel" 644 "$(declare -p DATA)" "$(declare -f await_flannel)" await_flannel
  put "$UNITS/keelson-vip-$VIP.service" 644 "$(vip_unit "$1")"
  put "$UNITS/k3s.service.d/keelson-vip-$VIP.conf" 644 '[Unit]' "Wants=keelson-vip-$VIP.service"
  systemctl daemon-reload
  systemctl restart --no-block "keelson-vip-$VIP.service"
}

remove_vip() {
  [[ ! -f $UNITS/keelson-vip-$1.service ]] || systemctl stop "keelson-vip-$1.service"
  rm -f "$UNITS/keelson-vip-$1.service" "$UNITS/k3s.service.d/keelson-vip-$1.conf"
  systemctl daemon-reload
  rm -f "$VIP_DIR/$1.conf"
}

is_vip_up_to_date() {
  cmp -s "$VIP_DIR/$VIP.conf" <(keepalived_config "$1") && cmp -s "$UNITS/keelson-vip-$VIP.service" <(vip_unit "$1") &&
    systemctl -q is-active "keelson-vip-$VIP.service"
}

# await_keepalived waits for the bias file, which keepalived writes when it reads its configuration.
await_keepalived() {
  retry "$TIMEOUT" test -s "$VIP_RUN-$VIP/bias" ||
    fail "keepalived does not start. See 'journalctl -u keelson-vip-$VIP' on that host: $(journalctl -q -u "keelson-vip-$VIP" -n 5 -o cat)"
}

# receives_adverts waits out an election. A server that receives no adverts will have taken the address by then.
receives_adverts() {
  await_keepalived
  sleep $((VIP_ELECTION + 1))
  has_released_vip "$VIP"
}

# require_adverts tries twice, as the holder may have failed by chance.
require_adverts() {
  ! receives_adverts || return 0
  systemctl stop "keelson-vip-$VIP.service"
  sleep "$VIP_ELECTION"
  systemctl start --no-block "keelson-vip-$VIP.service"
  ! receives_adverts || return 0
  remove_vip "$VIP"
  fail "does not hear the server that holds k3s.vip $VIP, so both would answer there." \
    "Let VRRP (IP protocol 112, to $VIP_GROUP) pass between the servers, in every firewall and switch; or remove k3s.vip."
}

on_mounted_vip() {
  [[ -z $VIP ]] || install_packages keepalived
}

# on_ready_vip does not wait where the cluster has no quorum yet, and so no server is healthy.
# shellcheck disable=SC2153
on_ready_vip() {
  [[ $VIP ]] || return 0
  local interface has_holder=false
  read -r interface _ < <(private_link)
  if ! is_vip_up_to_date "$interface"; then
    if [[ ! -f $VIP_DIR/$VIP.conf ]] && vip_answers; then
      has_holder=true
    fi
    install_vip "$interface"
  fi
  [[ $WAIT == true ]] || return 0
  [[ $has_holder == false ]] || require_adverts
  await_keepalived
  [[ $IS_LEAD == false || $STALE == false || -z $RESTORATION ]] || take_vip_after_restore
  await_vip
}

# take_vip_after_restore runs on the lead after a restore. If that replaces all servers, the old ones are not stopped yet, and keep a quorum
# on the old data. So the lead gets a higher priority until its vip-release step.
take_vip_after_restore() {
  echo 1 >"$VIP_RUN-$VIP/bias"
  retry "$TIMEOUT" holds_vip "$VIP" ||
    fail "has been restored, and does not get k3s.vip $VIP. See 'journalctl -u keelson-vip-$VIP' on that host."
}

# bias_election ADDRESS BIAS UNTIL changes this server's priority for one election, so the new holder takes the address before the old one
# drops it. If no other server is healthy the address stays where it is, which is no reason to stop the update.
bias_election() {
  local file=$VIP_RUN-$1/bias
  [[ -f $file ]] || return 0
  echo "$2" >"$file"
  retry $((2 * VIP_ELECTION)) "$3" "$1" || true
  clear_bias "$1"
}

clear_bias() {
  [[ ! -f $VIP_RUN-$1/bias ]] || echo 0 >"$VIP_RUN-$1/bias"
}

on_drain_vip() {
  local address
  [[ $ON_NODE == true ]] && ((SERVER_COUNT > 1)) || return 0
  for address in $(configured_vips); do
    has_released_vip "$address" || bias_election "$address" -1 has_released_vip
  done
}

# on_leave_vip runs on the lead before other servers are removed. No step runs on those, so the lead takes the address itself.
on_leave_vip() {
  local address
  for address in $(configured_vips); do
    holds_vip "$address" || bias_election "$address" 1 holds_vip
  done
}

on_reconciled_vip() {
  [[ -z $VIP ]] || await_vip
}

# release_former_vips is the vip-release step. It comes last, when nothing uses those addresses any more.
release_former_vips() {
  local address
  lock_own_host
  for address in $(configured_vips); do
    [[ $address == "$VIP" ]] || remove_vip "$address"
  done
  clear_bias "$VIP"
}

on_removal_vip() {
  local address
  for address in $(configured_vips); do
    remove_vip "$address"
  done
  rm -rf "$VIP_DIR"
}
