#!/usr/bin/env bash
# What a kubelet needs inside a container. Values: OWN_SNAPSHOTTER.

CONTAINER_UNIT=keelson-container.service

can_mount_overlay() {
  local dir status=0 parent=/var/lib/rancher
  [[ -d $parent ]] || parent=/var/lib
  dir=$(mktemp -d "$parent/keelson-overlay.XXXXXX")
  mkdir "$dir"/{lower,upper,work,merged}
  # In a mount namespace of its own, the mount ends with the command.
  unshare --mount mount -t overlay -o "lowerdir=$dir/lower,upperdir=$dir/upper,workdir=$dir/work" overlay "$dir/merged" 2>/dev/null || status=1
  rm -r "$dir"
  return "$status"
}

on_check_container() {
  [[ $OWN_SNAPSHOTTER == true ]] || can_mount_overlay ||
    problem "It cannot mount an overlay filesystem, as on ZFS before 2.2 or without nesting." \
      "Put it on other storage, or set 'snapshotter: native' in its k3sConfig."
}

# A container's /dev and its mounts are made anew at each start, so a unit does this at every boot.
on_prepare_container() {
  put "/etc/systemd/system/$CONTAINER_UNIT" 644 \
    '[Unit]' 'Description=What a kubelet needs in a container' 'Before=k3s.service k3s-agent.service' \
    '[Service]' 'Type=oneshot' 'RemainAfterExit=yes' \
    "ExecStart=/bin/sh -c 'test -e /dev/kmsg || ln -s /dev/console /dev/kmsg'" \
    'ExecStart=/bin/mount --make-rshared /' \
    '[Install]' 'WantedBy=multi-user.target'
  systemctl daemon-reload
  systemctl -q enable --now "$CONTAINER_UNIT" ||
    fail "cannot prepare the container, which needs nesting: $(journalctl -n 5 -o cat -u "$CONTAINER_UNIT")"
}
