#!/usr/bin/env bash
# Opens ufw with its own commands, so that `ufw status` shows each opening and ufw itself keeps them.

UFW_ETC=/etc/ufw ANYWHERE=0.0.0.0/0
# ufw stores the comment "keelson" in hexadecimal.
UFW_COMMENT=comment=6b65656c736f6e

is_ufw_on() {
  command -v ufw >/dev/null && grep -qsiE "^ENABLED=[\"']?yes" "$UFW_ETC/ufw.conf"
}

# load_ufw_rules sets UFW_RULES: for each rule that has the form of an opening, whether it is "ours" or the "owner's".
# ufw takes two rules for one if they match the same packets, whatever their action and comment.
load_ufw_rules() {
  local action protocol ports to from_ports from direction comment opening
  declare -gA UFW_RULES=()
  while read -r _ _ _ action protocol ports to from_ports from direction comment; do
    [[ $from_ports == any && $direction == in ]] || continue
    case "$action $protocol $ports $to" in
      route:*" any any $ANYWHERE") opening="$from from" ;;
      route:*" any any "*) opening="$to to" && [[ $from == "$ANYWHERE" ]] || continue ;;
      route:*) continue ;;
      *" any any $ANYWHERE") opening="$from all" ;;
      *" vrrp any $ANYWHERE") opening="$from vrrp" ;;
      *" $ANYWHERE") opening="$from $protocol/$ports" ;;
      *) continue ;;
    esac
    UFW_RULES[$opening]="owner's"
    [[ $comment != "$UFW_COMMENT" ]] || UFW_RULES[$opening]=ours
  done < <(grep -s '^### tuple ###' "$UFW_ETC/user.rules" || true)
}

# ufw_rule OPENING [delete] leaves ufw's output in UFW_LOG.
ufw_rule() {
  local address=${1% *} traffic=${1#* } rule=("${@:2}" allow)
  case $traffic in
    tcp/* | udp/*) rule+=(proto "${traffic%/*}" from "$address" to "$ANYWHERE" port "${traffic#*/}") ;;
    vrrp) rule+=(proto vrrp from "$address" to "$ANYWHERE") ;;
    all) rule+=(from "$address" to "$ANYWHERE") ;;
    from) rule=(route "${rule[@]}" from "$address" to "$ANYWHERE") ;;
    to) rule=(route "${rule[@]}" from "$ANYWHERE" to "$address") ;;
  esac
  UFW_LOG=$(ufw "${rule[@]}" comment keelson 2>&1)
}

# open_ufw OPENING... adds rules before it deletes any. It sets NOT_FOR_UFW to the openings that this version of ufw cannot express.
open_ufw() {
  local opening
  local -A wanted=()
  NOT_FOR_UFW=()
  load_ufw_rules
  for opening; do
    wanted[$opening]=true
    if [[ ${UFW_RULES[$opening]:-} ]] || ufw_rule "$opening"; then
      continue
    elif [[ $opening == *vrrp && $UFW_LOG == *'Unsupported protocol'* ]]; then
      NOT_FOR_UFW+=("$opening")
    else
      fail "ufw has refused an opening for K3s ($opening): $UFW_LOG"
    fi
  done
  for opening in "${!UFW_RULES[@]}"; do
    if [[ ${UFW_RULES[$opening]} == ours && -z ${wanted[$opening]:-} ]]; then
      ufw_rule "$opening" delete || fail "ufw does not delete an opening that K3s no longer needs ($opening): $UFW_LOG"
    fi
  done
}
