#!/usr/bin/env bash
# Opens a firewall of iptables rules. The openings are in chains of their own, which INPUT and FORWARD jump to just before
# they would drop a packet, and so behind K3s's network policies and the owner's bans. Values: INTERFACE.

SAVED_RULES=/etc/iptables/rules.v4
# Earlier releases put their rules into INPUT and FORWARD themselves.
FORMER_RULE=' -m comment --comment keelson -j ACCEPT$'

# iptables_closing_rule CHAIN [SKIPPED] prints the number of the first rule that drops whatever comes on the node's
# interface, whoever sends it to whichever port. It does not follow jumps to the chains that start with SKIPPED.
iptables_closing_rule() {
  local rule target number=0 general="-i $INTERFACE|! -i lo|-p (tcp|udp)|-m (tcp|udp|state|conntrack|comment|limit)"
  general+='|--(ct)?state [A-Z,]*NEW[A-Z,]*|--comment ("[^"]*"|[^ ]+)|--limit(-burst)? [^ ]+'
  while read -r rule; do
    [[ $rule == -A* ]] || continue
    number=$((number + 1))
    [[ $rule =~ ^-A\ [^\ ]+(\ ($general))*\ -[jg]\ ([^\ ]+) ]] || continue
    target=${BASH_REMATCH[-1]}
    [[ ! $target =~ ^(KUBE-|cali-|CILIUM_|keelson-${2:+|$2}) ]] || continue
    if [[ $target == DROP || $target == REJECT || $(iptables_closing_rule "$target" "${2:-}") ]]; then
      echo "$number"
      return
    fi
  done < <(iptables -w -S "$1" 2>/dev/null)
}

# needs_iptables CHAIN holds if the chain drops traffic, or has our rules from a time when it did: an owner may turn a firewall off briefly.
# With ufw, which sets the chain's policy and has chains of its own, only a dropping rule outside ufw counts.
needs_iptables() {
  if is_ufw_on; then
    [[ $(iptables_closing_rule "$1" ufw-) ]]
  else
    [[ $(iptables -w -S "$1" 2>/dev/null) =~ ^-P\ $1\ DROP|-j\ keelson- || $(iptables_closing_rule "$1") ]]
  fi
}

# iptables_match OPENING
iptables_match() {
  local address=${1% *} traffic=${1#* }
  case $traffic in
    tcp/* | udp/*) echo "-s $address -p ${traffic%/*} -m multiport --dports ${traffic#*/}" ;;
    vrrp) echo "-s $address -p 112" ;;
    all | from) echo "-s $address" ;;
    to) echo "-d $address" ;;
  esac
}

# iptables_changes CHAIN OPENING... prints what iptables-restore must do, which is nothing where all is in place.
iptables_changes() {
  local chain=$1 own=keelson-${1,,} openings=("${@:2}") mark present jump closing opening
  present=$(iptables -w -S "$own" 2>/dev/null) || true
  jump=$(iptables -w -S "$chain" 2>/dev/null | awk -v own="$own" '$3 == "-j" && $4 == own && !seen++ { print NR - 1 }') || true
  if ((${#openings[@]} == 0)); then
    [[ -z $jump ]] || echo "-D $chain -j $own"
    [[ -z $present ]] || printf '%s\n' "-F $own" "-X $own"
    return
  fi

  mark=$(comment_of "${openings[@]}")
  if [[ $(grep -cF "$mark" <<<"$present") != "${#openings[@]}" ]]; then
    # This makes the chain, or empties it.
    echo ":$own - [0:0]"
    for opening in "${openings[@]}"; do
      echo "-A $own $(iptables_match "$opening") -m comment --comment $mark -j ACCEPT"
    done
  fi
  closing=$(iptables_closing_rule "$chain")
  if [[ -z $closing ]]; then
    [[ $jump ]] || echo "-A $chain -j $own"
  elif [[ -z $jump ]] || ((jump > closing)); then
    [[ -z $jump ]] || echo "-D $chain -j $own"
    echo "-I $chain $closing -j $own"
  fi
}

# open_iptables CHAIN OPENING... makes its changes in one transaction, so no packet meets half of them.
open_iptables() {
  local changes
  changes=$(iptables_changes "$@")
  [[ -z $changes ]] || printf '%s\n' '*filter' "$changes" COMMIT | iptables-restore -w --noflush ||
    fail "iptables has refused the openings for K3s. It says:"
}

former_rules() {
  iptables -w -S 2>/dev/null | grep -e "$FORMER_RULE" || true
}

remove_former_rules() {
  local rule
  while read -ra rule; do
    iptables -w -D "${rule[@]:1}"
  done < <(former_rules)
}

# The owner may have saved the live rules, including Keelson's. Those outdated copies would be loaded at the next boot.
forget_saved_rules() {
  local ours="keelson-(input|forward)|--comment keelson -j (ACCEPT|DROP)"
  if grep -qsE -e "$ours" "$SAVED_RULES"; then
    sed -Ei --follow-symlinks "/$ours/d" "$SAVED_RULES"
  fi
}

unguard_instance_services() {
  local rule
  while read -ra rule; do
    iptables -w -t mangle -D "${rule[@]:1}"
  done < <(iptables -w -t mangle -S FORWARD 2>/dev/null | grep -e '--comment keelson -j DROP$' || true)
}
