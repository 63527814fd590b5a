#!/usr/bin/env bash
# The preflight finds out whether a host can join this cluster. It changes nothing and holds no secret. hostchecks.go checks what it reports.
# Values: HOST_KEY, FORMER_LIFE, FORMER_LIFE_ID, ONLY_SERVER, PATIENCE, SKIP_DOWNLOADS, POD_CIDR, SERVICE_CIDR.
# Lists: SERVERS, each as ADDRESS/SSH_PORT.

# report_use names what K3s would collide with: listeners as PROTOCOL/PORT/PROGRAM, and routes into the cluster's ranges.
report_use() {
  result ports "$(ss -Hlntup | awk -F '"' '{ split($1, word, " "); sub(".*:", "", word[5]) }
    word[5] ~ /^(80|443|23..|644.|102..|8472|51820)$/ { print word[1] "/" word[5] "/" $2 }' | sort -u | tr '\n' ' ')"
  result routes "$({ ip -4 route show root "$POD_CIDR"; ip -4 route show root "$SERVICE_CIDR"; } | awk 'NR < 4 && /^[0-9]/ { print $1 }' | xargs)"
}

report_downloads() {
  # A host without curl gets it later, and finds out then.
  command -v curl >/dev/null && [[ -z ${SKIP_DOWNLOADS:-} ]] || return 0
  local url headers date
  set_release_urls
  for url in "$CHECKSUMS_URL" "$INSTALLER_URL"; do
    if ! headers=$(fetch --retry 2 --max-time 30 -D - -o /dev/null "$url" 2>&1); then
      # curl may quote the proxy of /etc/environment with its login.
      headers=${headers##*curl: }
      result no-download "$url ${headers##*@}"
      return
    fi
  done
  date=$(sed -n '/^[Dd]ate: /{s///p;q}' <<<"$headers")
  result skew $(($(date +%s) - $(date -d "${date:-now}" +%s)))
  hooks mirror
}

# A refused connection also shows that packets arrive. SSH is tried too, as a firewall may still close the API's port.
reaches_a_server() {
  local server port error
  for server in "${SERVERS[@]}"; do
    for port in 6443 "${server#*/}"; do
      # shellcheck disable=SC2016
      error=$(timeout 3 bash -c ': >"/dev/tcp/$0/$1"' "${server%/*}" "$port" 2>&1) || [[ $error == *refused* ]] || continue
      return 0
    done
  done
  ((${#SERVERS[@]} == 0))
}

report_host_facts() {
  local i
  check_host
  if has_k3s; then
    result installed true
    [[ ! -f $STATE/adopted ]] || result adopted true
  else
    report_use
  fi
  result drop-ins "$(compgen -G "$ETC/config.yaml.d/*.y*ml" | grep -v keelson- | tr '\n' ' ')"
  report_downloads
  WAITING="for a route to the server at ${SERVERS[*]%/*}" retry "$PATIENCE" reaches_a_server || result no-server "${SERVERS[*]%/*}"
  for i in "${!PROBLEMS[@]}"; do
    result "problem-$i" "${PROBLEMS[i]//$'\n'/ }"
  done
}

# A problem that endangers an installation fails the step itself. The old step then stays in the state, so the node is not reinstalled.
preflight() {
  check_owner problem
  # A rebuild that is undone before the host was wiped leaves its installation as it is.
  if [[ ${FORMER_LIFE:-} && $OWNER_LIFE == "$FORMER_LIFE" ]]; then
    stop_on_problems
    result life "$FORMER_LIFE_ID"
  else
    [[ -z ${ONLY_SERVER:-} ]] || problem "$ONLY_SERVER"
    report_host_facts
  fi
  result host-key "$HOST_KEY"
  result machine "$(cat /proc/sys/kernel/random/boot_id) $(readlink /proc/1/ns/net)"
}
