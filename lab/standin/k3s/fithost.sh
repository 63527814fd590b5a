#!/usr/bin/env bash
# Makes a container host look like a machine to the kubelet, until its next boot. Nothing here reaches the real machine.
set -euo pipefail
fitted=/run/fitted
[[ ! -e $fitted/done ]] || exit 0
mkdir -p $fitted

# On cgroup v1 nspawn mounts the controllers read-only. Their roots are this host's own cgroups: see container.sh.
for controller in $(findmnt -rn -t cgroup -O ro -o TARGET); do
  mount -o remount,bind,rw "$controller"
done

# The kubelet insists on these machine-wide sysctls. Give it plain files in their place.
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
  file=$(mktemp -p $fitted)
  echo "${setting#*=}" >"$file"
  mount --bind "$file" "/proc/sys/${setting%=*}"
done

# The link's target lets checkLXC distinguish it from the link that Keelson creates.
[[ -e /dev/kmsg ]] || ln -s /dev/null /dev/kmsg
touch $fitted/done
