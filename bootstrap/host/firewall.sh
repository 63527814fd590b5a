#!/usr/bin/env bash
# The hook: a program on the host that keeps K3s's openings in its firewall, whichever tools that is made with.
#
#   open-firewall              puts back what a boot or a reload has taken out
#   open-firewall add ID       also opens what is listed on standard input
#   open-firewall set          opens that, and closes all else that Keelson has opened
#   open-firewall remove       closes all, and takes the hook's units off the host
#
# An opening is "ADDRESS TRAFFIC". The traffic is tcp/PORTS, udp/PORTS, vrrp or all to this host, or from or to for what it forwards.

OPENINGS_FILE=$STATE/openings HOOK_LOCK_FILE=/run/keelson-firewall.lock
FIREWALL_UNIT=$UNITS/keelson-firewall NFTABLES_DROP_IN=$UNITS/nftables.service.d/keelson.conf
NETFILTER_PLUGIN=/usr/share/netfilter-persistent/plugins.d/90-keelson

# comment_of OPENING... is the comment of their rules. It shows at a glance whether a chain is up to date.
comment_of() {
  echo "keelson-$(cksum <<<"$*" | cut -d ' ' -f 1)"
}

# open_by_iptables_and_ufw uses iptables for the openings that ufw cannot express, and for all of them if a rule outside ufw drops traffic too.
open_by_iptables_and_ufw() {
  local left=()
  if is_ufw_on; then
    CLOSED=true
    open_ufw "${INBOUND[@]}" "${FORWARDED[@]}"
    left=("${NOT_FOR_UFW[@]}")
  elif command -v ufw >/dev/null && grep -qsF "$UFW_COMMENT" "$UFW_ETC/user.rules"; then
    # ufw is disabled. Keep its rules up to date for when it is enabled again.
    CLOSED=true
    open_ufw "${INBOUND[@]}" "${FORWARDED[@]}"
  fi
  if needs_iptables INPUT; then
    CLOSED=true
    left=("${INBOUND[@]}")
  fi
  open_iptables INPUT "${left[@]}"
  if needs_iptables FORWARD; then
    open_iptables FORWARD "${FORWARDED[@]}"
  else
    open_iptables FORWARD
  fi
}

open_by_nftables() {
  local family table chain hook openings
  while read -r family table chain hook; do
    ! is_others_chain "$family" "$table" "$chain" || continue
    if ! needs_nft "$family" "$table" "$chain"; then
      openings=()
    elif [[ $hook == input ]]; then
      CLOSED=true
      openings=("${INBOUND[@]}")
    else
      openings=("${FORWARDED[@]}")
    fi
    open_nft "$family" "$table" "$chain" "$hook" "${openings[@]}" || FOREIGN="the nftables table $family $table"
  done < <(nft_base_chains)
  delete_unused_nft_chains
}

# open_firewall sets CLOSED if the host filters what comes to it, and FOREIGN to a firewall that it could not open.
open_firewall() {
  CLOSED=false FOREIGN=''
  mapfile -t INBOUND < <(grep -vE ' (from|to)$' "$OPENINGS_FILE" || true)
  mapfile -t FORWARDED < <(grep -E ' (from|to)$' "$OPENINGS_FILE" || true)
  open_by_iptables_and_ufw
  open_by_nftables
}

# read_openings expands lines of the form "ADDRESS,ADDRESS... TRAFFIC TRAFFIC...". The word subnet stands for the host's own.
read_openings() {
  local addresses traffics address traffic subnet
  while read -r addresses traffics; do
    if [[ $addresses == *subnet* ]]; then
      subnet=$(ip -4 route show dev "$INTERFACE" proto kernel | awk '$1 ~ "/" { printf ",%s", $1 }')
      addresses=${addresses/subnet/$subnet}
    fi
    for address in ${addresses//,/ }; do
      for traffic in $traffics; do
        echo "$address $traffic"
      done
    done
  done | sort -u
}

save_openings() {
  sort -u | sed '/^$/d' >"$OPENINGS_FILE.new"
  mv "$OPENINGS_FILE.new" "$OPENINGS_FILE"
}

# list_openings TEXT adds them to the file.
list_openings() {
  touch "$OPENINGS_FILE"
  cat "$OPENINGS_FILE" - <<<"$1" | save_openings
}

# add_openings ID closes nothing: a node that leaves needs its openings until it has been drained.
# It reports the ID if the host now has these openings and no others.
add_openings() {
  local wanted
  wanted=$(read_openings)
  list_openings "$wanted"
  open_firewall
  guard_instance_services
  ! systemctl -q is-active firewalld || FOREIGN=firewalld
  result closed "$CLOSED"
  result foreign-firewall "$FOREIGN"
  if [[ $(<"$OPENINGS_FILE") == "$wanted" && -z $(former_rules) ]]; then
    result openings "$1"
  else
    result openings more
  fi
}

set_openings() {
  read_openings | save_openings
  open_firewall
  remove_former_rules
  forget_saved_rules
}

# The file goes last, so that an uninstall that has failed halfway comes here again.
remove_openings() {
  systemctl -q disable --now "${FIREWALL_UNIT##*/}.timer" || true
  rm -f "$FIREWALL_UNIT".{service,timer} "$NFTABLES_DROP_IN" "$NETFILTER_PLUGIN" "$UNITS"/k3s{,-agent}.service.d/keelson-firewall.conf
  set_openings </dev/null
  unguard_instance_services
  rm "$OPENINGS_FILE"
}

run_hook() {
  exec 8>"$HOOK_LOCK_FILE"
  flock -w "$TIMEOUT" 8 || fail "another run is still working on the firewall."
  case ${1:-} in
    add) add_openings "$2" ;;
    set) set_openings ;;
    remove) remove_openings ;;
    *)
      [[ -f $OPENINGS_FILE ]] || return 0
      open_firewall
      guard_instance_services
      ;;
  esac
}

# write_file FILE MODE LINE... replaces a file in one step: the timer may run it at any moment.
write_file() {
  printf '%s\n' "${@:3}" | install -D -m "$2" /dev/stdin "$1.new"
  mv "$1.new" "$1"
}

# The owner's firewall files are never edited, so the hook runs after each unit that loads them, and before K3s starts.
# The timer covers a manual reload, such as nft -f.
install_hook_units() {
  write_file "$UNITS/$UNIT.service.d/keelson-firewall.conf" 644 '[Unit]' 'After=netfilter-persistent.service nftables.service ufw.service'
  write_file "$NFTABLES_DROP_IN" 644 '[Service]' "ExecStartPost=-+$FIREWALL_HOOK" "ExecReload=-+$FIREWALL_HOOK"
  # shellcheck disable=SC2016
  [[ ! -d ${NETFILTER_PLUGIN%/*} ]] || write_file "$NETFILTER_PLUGIN" 755 '#!/bin/sh' '[ "$1" != start ] || '"$FIREWALL_HOOK || true"
  write_file "$FIREWALL_UNIT.service" 644 '[Unit]' "Description=Keep K3s's openings in the firewall" \
    '[Service]' Type=oneshot "ExecStart=$FIREWALL_HOOK" SyslogLevel=warning LogLevelMax=notice
  write_file "$FIREWALL_UNIT.timer" 644 '[Timer]' OnActiveSec=30 OnUnitInactiveSec=30 AccuracySec=1 '[Install]' WantedBy=timers.target
  systemctl daemon-reload
  systemctl -q enable --now "${FIREWALL_UNIT##*/}.timer"
}

# install_firewall is the firewall step. Values: PRIVATE_IP, OPENINGS_ID. Lists: OPENINGS.
# It saves the openings before it replaces an earlier release's hook, so that a reboot in between finds a working hook either way.
# shellcheck disable=SC2153,SC2154
install_firewall() {
  lock_own_host
  INTERFACE=$(ip -4 -o address show | awk -v ip="$PRIVATE_IP/" 'index($4, ip) == 1 && !seen++ { print $2 }')
  list_openings "$(printf '%s\n' "${OPENINGS[@]}" | read_openings)"
  write_file "$FIREWALL_HOOK" 755 '#!/bin/bash' "$(declare -p NODE ROLE TIMEOUT INTERFACE)" "$code" 'run_hook "$@"'
  install_hook_units
  call_hook add "$OPENINGS_ID"
}
