#!/usr/bin/env bash
# First contact: finds out whether a host can join this cluster. Changes nothing and holds no secret.
# Values: CLUSTER, ROLE, FORMERLY, START, LEAD_IP, LEAD_SSH_PORT, LEAD_PATIENCE, POD_CIDR, SERVICE_CIDR. Lists: PEERS.

# check_unclaimed also looks for what would be in a new K3s's way.
check_unclaimed() {
  local its_cluster='' its_name='' port ports=(10250) range
  [[ ! -f /var/lib/keelson/owner ]] || read -r its_cluster its_name _ </var/lib/keelson/owner
  if [[ $its_cluster == "$CLUSTER" ]]; then
    [[ $its_name == "$NODE" || $its_name == "$FORMERLY" ]] ||
      problem "It is already the node $its_name of this cluster. Correct the address, or remove that node first."
    return
  fi
  if [[ -e /usr/local/bin/k3s || -e /etc/rancher/k3s/config.yaml || -d /var/lib/rancher/k3s/server ]]; then
    problem "It has a K3s that this stack did not install. If that can go, run k3s-uninstall.sh or k3s-agent-uninstall.sh there."
    return
  fi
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
  command -v curl >/dev/null || return 0
  local url headers date skew
  for url in "$CHECKSUMS_URL" "$INSTALLER_URL"; do
    if ! headers=$(curl -fsSL --retry 2 --max-time 30 -D - -o /dev/null "$url" 2>&1); then
      problem "It cannot download $url (${headers##*curl: }). Check k3s.version and the host's way out, or set k3s.releasesUrl and k3s.sourceUrl."
      return
    fi
  done
  date=$(sed -n '/^[Dd]ate: /{s///p;q}' <<<"$headers")
  skew=$(($(date +%s) - $(date -d "${date:-now}" +%s)))
  ((${skew#-} <= 300)) || problem "Its clock is $skew s off, so certificates would be refused. Turn on time synchronisation."
}

# A refusal shows that packets get there; SSH answers even where a firewall still closes the API's port.
reaches_lead() {
  local port error
  for port in 6443 "$LEAD_SSH_PORT"; do
    # shellcheck disable=SC2016
    error=$(timeout 3 bash -c ': >"/dev/tcp/$0/$1"' "$LEAD_IP" "$port" 2>&1) || [[ $error == *refused* ]] || continue
    return 0
  done
  return 1
}

find_peer() {
  for JOIN in "${PEERS[@]}"; do
    # shellcheck disable=SC2016
    timeout 2 bash -c ': >"/dev/tcp/$0/6443"' "$JOIN" 2>/dev/null && return
  done
  JOIN=none
  return 1
}

# choose_start sets JOIN for a host that leads: a server's address, "found", or "none" where it has or is given the data.
# An empty disk that founded beside a living cluster would make a second one.
choose_start() {
  JOIN=none
  case $START in
    found) find_peer || JOIN=found ;;
    rejoin)
      if ((${#PEERS[@]} > 0)); then
        retry 30 find_peer || problem "No other server answers on port 6443 (${PEERS[*]}). Bring them back, or set k3s.restore."
      elif [[ ! -d /var/lib/rancher/k3s/server/db/etcd ]]; then
        problem "It was the only server, and the cluster's data is gone. Name a snapshot in k3s.restore, or run pulumi destroy to start afresh."
      fi
      ;;
  esac
}

preflight() {
  check_host
  check_unclaimed
  check_downloads
  retry "$LEAD_PATIENCE" reaches_lead ||
    problem "It cannot reach the server at $LEAD_IP. Check that address, and the routes and firewalls between them."
  choose_start
  stop_on_problems
  report_host_key
  result join "$JOIN"
  result machine "$(cat /proc/sys/kernel/random/boot_id) $(readlink /proc/1/ns/net)"
}
