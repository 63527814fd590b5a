#!/usr/bin/env bash
# Opens a firewall of nftables rules. A packet must pass every table, so each of the owner's chains that would drop it
# gets a jump, just before that, to a chain of openings in the same table. Values: INTERFACE.

# nft_base_chains prints FAMILY TABLE CHAIN HOOK for each chain that filters IPv4 on its way in or through.
nft_base_chains() {
  nft list chains 2>/dev/null | awk '$1 == "table" { family = $2; table = $3 } $1 == "chain" { chain = $2 }
    $1 == "type" && $2 == "filter" && $4 ~ /^(input|forward)$/ && family ~ /^(ip|inet)$/ { print family, table, chain, $4 }' || true
}

# is_others_chain FAMILY TABLE CHAIN holds for a chain that another tool manages. iptables, for one, keeps its rules in nftables,
# and can no longer read a chain that nft has added to.
is_others_chain() {
  [[ $2 =~ ^(firewalld|kube-proxy|calico)$ ]] ||
    { [[ $1 == ip && $3 =~ ^(INPUT|FORWARD)$ && $(iptables -V) == *nf_tables* ]] && iptables -w -t "$2" -S "$3" &>/dev/null; }
}

# nft_closing_rule FAMILY TABLE CHAIN prints the handle of the first rule that drops whatever comes on the node's
# interface, whoever sends it to whichever port.
nft_closing_rule() {
  local rule verdict general="iif(name)? (\"$INTERFACE\"|!= \"lo\")|(meta l4proto|ip protocol) (tcp|udp|\{ tcp, udp \})|meta nfproto ipv4"
  general+='|ct state [a-z,]*new[a-z,]*|(meta )?pkttype host|limit rate [^ ]+( burst [0-9]+ packets)?|counter( name [^ ]+)?'
  general+='|log( (prefix "[^"]*"|(level|flags|group) [^ ]+))*'
  while read -r rule; do
    [[ $rule =~ ^(($general)\ )*(drop|reject|jump\ [^\ ]+|goto\ [^\ ]+)\  ]] || continue
    verdict=${BASH_REMATCH[-1]}
    if [[ $verdict != *' '* || $(nft_closing_rule "$1" "$2" "${verdict#* }") ]]; then
      echo "${rule##* }"
      return
    fi
  done < <(nft -as list chain "$@" 2>/dev/null)
}

# needs_nft FAMILY TABLE CHAIN holds if the chain drops traffic, or has our rules from a time when it did.
needs_nft() {
  [[ $(nft list chain "$@") =~ policy\ drop|jump\ keelson_ || $(nft_closing_rule "$@") ]]
}

# nft_match OPENING
nft_match() {
  local address=${1% *} traffic=${1#* }
  case $traffic in
    tcp/* | udp/*) echo "ip saddr $address ${traffic%/*} dport { ${traffic#*/} }" ;;
    vrrp) echo "ip saddr $address ip protocol 112" ;;
    all | from) echo "ip saddr $address" ;;
    to) echo "ip daddr $address" ;;
  esac
}

# nft_changes FAMILY TABLE CHAIN HOOK OPENING... prints what nft must do, which is nothing where all is in place.
nft_changes() {
  local table="$1 $2" chain=$3 own=keelson_$4 openings=("${@:5}") rules jump closing mark opening
  rules=$(nft -as list chain "$1" "$2" "$chain")
  jump=$(awk -v own="$own" '$1 == "jump" && $2 == own && !seen++ { print $NF }' <<<"$rules")
  if ((${#openings[@]} == 0)); then
    [[ -z $jump ]] || echo "delete rule $table $chain handle $jump"
    return
  fi

  mark=$(comment_of "${openings[@]}")
  if [[ $(nft list chain "$1" "$2" "$own" 2>/dev/null | grep -cF "$mark") != "${#openings[@]}" ]]; then
    printf '%s\n' "add chain $table $own" "flush chain $table $own"
    for opening in "${openings[@]}"; do
      echo "add rule $table $own $(nft_match "$opening") accept comment \"$mark\""
    done
  fi
  closing=$(nft_closing_rule "$1" "$2" "$chain")
  if [[ -z $closing ]]; then
    [[ $jump ]] || echo "add rule $table $chain jump $own"
  elif [[ -z $jump || $rules != *"jump $own "*"# handle $closing"$'\n'* ]]; then
    [[ -z $jump ]] || echo "delete rule $table $chain handle $jump"
    echo "insert rule $table $chain position $closing jump $own"
  fi
}

# open_nft FAMILY TABLE CHAIN HOOK OPENING... makes its changes in one transaction. It fails on a table that a program owns.
open_nft() {
  local changes
  changes=$(nft_changes "$@")
  [[ -z $changes ]] || nft -f - <<<"$changes"
}

# Several chains of a table may jump to the same openings.
delete_unused_nft_chains() {
  local chain
  while read -ra chain; do
    [[ $(nft list table "${chain[@]:0:2}") == *"jump ${chain[2]}"* ]] || nft -f - <<<"flush chain ${chain[*]}; delete chain ${chain[*]}"
  done < <(nft list chains 2>/dev/null | awk '$1 == "table" { table = $2 " " $3 } $1 == "chain" && $2 ~ /^keelson_/ { print table, $2 }' || true)
}
