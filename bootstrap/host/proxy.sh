#!/usr/bin/env bash
# Configures apt, the downloads, K3s and containerd to use a proxy. Values: PROXY_URL, PROXY_BYPASS, PRIVATE_IP.

APT_PROXY_FILE=/etc/apt/apt.conf.d/99keelson-proxy
PROXY_FILE=/etc/systemd/system/keelson-proxy.env

# proxy_variables prints them in both spellings, as programs differ in which they read. The host's own subnet is reached directly.
proxy_variables() {
  local name subnet
  subnet=$(ip -4 route show proto kernel src "$PRIVATE_IP" | awk '$1 ~ "/" { printf ",%s", $1 }')
  for name in http_proxy https_proxy; do
    printf '%s=%s\n' "$name" "$PROXY_URL" "${name^^}" "$PROXY_URL"
  done
  printf '%s=%s\n' no_proxy "$PROXY_BYPASS$subnet" NO_PROXY "$PROXY_BYPASS$subnet"
}

# This is for the environment only: the URL may hold a password, which must be on no command line.
on_outbound_proxy() {
  local variable
  while read -r variable; do
    export "${variable?}"
  done < <(proxy_variables)
}

fetch() {
  (on_outbound_proxy && curl -fsSL "$@")
}

# K3s's installer empties the unit's own environment file, so the proxy is in another. K3s hands it on to containerd.
on_prepare_proxy() {
  local mode=644 direct=() entry
  [[ $PROXY_URL != *@* ]] || mode=600
  for entry in ${PROXY_BYPASS//,/ }; do
    [[ $entry == .* || $entry == */* || $entry == *:* ]] || direct+=(Acquire::http{,s}"::Proxy::$entry \"DIRECT\";")
  done
  put "$APT_PROXY_FILE" "$mode" Acquire::http{,s}"::Proxy \"$PROXY_URL\";" "${direct[@]}"
  put "$PROXY_FILE" 600 "$(proxy_variables)"
  put "/etc/systemd/system/$UNIT.service.d/keelson-proxy.conf" 644 '[Service]' "EnvironmentFile=$PROXY_FILE"
  on_outbound_proxy
}

on_removal_proxy() {
  rm -f /etc/systemd/system/k3s{,-agent}.service.d/keelson-proxy.conf
  systemctl daemon-reload
  rm -f "$APT_PROXY_FILE" "$PROXY_FILE"
}
