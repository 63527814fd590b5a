#!/usr/bin/env bash
# Inspects a node, and changes nothing. Each line of output is the name of a fact, followed by its values.
export LC_ALL=C PATH=$PATH:/usr/local/bin:/usr/sbin:/sbin
shopt -s nullglob

# facts UNIT MOUNT...
facts() {
  local file mount data=/var/lib/rancher/k3s
  [[ ! -f /var/lib/keelson/data-dir ]] || data=$(</var/lib/keelson/data-dir)
  echo "service $(systemctl is-active "$1")"
  # K3s reads its settings in this order, and the last value counts.
  for file in /etc/rancher/k3s/config.yaml /etc/rancher/k3s/config.yaml.d/*.yaml; do
    [[ ! -f $file ]] || awk -v file="$file" '$1 == "server:" { gsub(/["\047]/, "", $2); print "joins", $2, file }' "$file"
  done
  ip -o -4 address show | awk '$2 ~ /^flannel/ { sub("/.*", "", $4); print "overlay", $4 }'
  ip -o link show | awk '$2 ~ /^flannel/ && $4 == "mtu" { print "overlay-mtu", $5 }'
  ip -d -o link show type vxlan | awk '$2 ~ /^flannel/ { for (i = 3; i < NF; i++) if ($i == "local") print "overlay-source", $(i + 1) }'
  [[ ! -s /etc/machine-id ]] || echo "machine-id $(sha256sum </etc/machine-id)"
  [[ ,$(findmnt -no VFS-OPTIONS -T "$data" | tail -n 1), != *,noexec,* ]] || echo "noexec $data"
  for mount in "${@:2}"; do
    findmnt -rn -o OPTIONS,SOURCE --mountpoint "$mount" | awk -v mount="$mount" '{ print "mount", mount, substr($1, 1, 2), $2 }'
  done
  for file in "$data"/{agent,server/tls,server/tls/etcd}/*.crt; do
    echo "certificate $file $(base64 -w 0 "$file")"
  done
}

# devices PATH...
devices() {
  local device
  for device; do
    [[ ! -b $device ]] || echo "device $device"
  done
}

# vip ADDRESS
vip() {
  echo "vip-service $(systemctl is-active "keelson-vip-$1.service")"
  ip -o -4 address show | awk '{ sub("/.*", "", $4); print "address", $4 }'
}

# clock comes last, so that the time is compared right after it was read.
clock() {
  echo "clock $(date +%s)"
}

# snapshots FOLDER
snapshots() {
  local file newest=
  if [[ ! -d $1 ]]; then
    echo no-snapshot-folder
    return
  fi
  for file in "$1"/*; do
    # etcd writes a snapshot as NAME.part, and renames it when it is whole.
    [[ -f $file && $file != *.part ]] || continue
    [[ -n $newest && $newest -nt $file ]] || newest=$file
  done
  [[ -z $newest ]] || echo "snapshot $(stat -c %Y "$newest") ${newest##*/}"
}

# dial ADDRESS:PORT...
dial() {
  local target
  for target; do
    dial_one "$target" &
  done
  wait
}

dial_one() {
  local said
  # shellcheck disable=SC2016
  if said=$(timeout 8 bash -c ': >"/dev/tcp/${0%:*}/${0##*:}"' "$1" 2>&1); then
    echo "dialled $1 $(try_full_size "$1")"
  elif [[ $said == *refused* ]]; then
    echo "dialled $1 refused"
  else
    echo "dialled $1 silent"
  fi
}

# try_full_size ADDRESS:PORT sends a kubelet a request large enough to fill jumbo frames. Any response proves that full-size packets arrive.
try_full_size() {
  local status=0 timed_out=28 not_found=127
  if [[ $1 == *:10250 ]]; then
    curl -sk --noproxy '*' --max-time 10 -o /dev/null -H "X-Padding: $(printf '%030000d' 0)" --http1.1 "https://$1/" || status=$?
  fi
  if ((status == timed_out)); then
    echo stalled
  elif ((status != not_found)); then
    echo open
  fi
}
