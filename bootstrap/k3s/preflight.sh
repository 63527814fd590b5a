#!/usr/bin/env bash
# First contact: finds out whether a host can join this cluster. Changes nothing and holds no secret.
# Values: FORMER_LIFE, FORMER_LIFE_ID, ONLY_SERVER, PATIENCE, SKIP_DOWNLOADS, POD_CIDR, SERVICE_CIDR. Lists: SERVERS, each as ADDRESS/SSH_PORT.

check_unused() {
  local port ports=(10250) range
  [[ $ROLE != server ]] || ports+=(6443 2379 2380)
  for port in "${ports[@]}"; do
    [[ -z $(ss -Hltn "sport = :$port") ]] || problem "Port $port is in use. Stop what listens there: ss -ltnp"
  done
  for range in "$POD_CIDR" "$SERVICE_CIDR"; do
    [[ -z $(ip -4 route show root "$range" proto kernel)$(ip -4 route show match "$range" proto kernel) ]] ||
      problem "One of its own networks overlaps $range. Move k3s.podCidr or k3s.serviceCidr."
  done
}

check_downloads() {
  # A host without curl gets it later, and finds out then.
  command -v curl >/dev/null && [[ -z ${SKIP_DOWNLOADS:-} ]] || return 0
  local url headers date skew
  name_release
  for url in "$CHECKSUMS_URL" "$INSTALLER_URL"; do
    if ! headers=$(fetch --retry 2 --max-time 30 -D - -o /dev/null "$url" 2>&1); then
      problem "It cannot download $url (${headers##*curl: }). Check k3s.version and its outbound access, or set k3s.releasesUrl and k3s.sourceUrl."
      return
    fi
  done
  date=$(sed -n '/^[Dd]ate: /{s///p;q}' <<<"$headers")
  skew=$(($(date +%s) - $(date -d "${date:-now}" +%s)))
  ((${skew#-} <= 300)) || problem "Its clock is $skew s off, so certificates would be refused. Turn on time synchronisation."
}

# A refusal shows that packets get there; SSH answers even where a firewall still closes the API's port.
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

# A rebuild that is undone before the host was wiped leaves its installation as it is.
check_life() {
  if [[ ${FORMER_LIFE:-} && $ITS_LIFE == "$FORMER_LIFE" ]]; then
    result life "$FORMER_LIFE_ID"
  elif [[ $ONLY_SERVER == true ]]; then
    problem "It is the only server, and a new installation has none of the cluster's data. Name a snapshot in k3s.restore, or run pulumi destroy to start afresh."
  fi
}

preflight() {
  check_host
  check_owner problem
  has_k3s || check_unused
  check_downloads
  retry "$PATIENCE" reaches_a_server ||
    problem "It cannot reach the server at ${SERVERS[*]%/*}. Check that address, and the routes and firewalls between them."
  check_life
  stop_on_problems
  report_host_key
  result machine "$(cat /proc/sys/kernel/random/boot_id) $(readlink /proc/1/ns/net)"
}
