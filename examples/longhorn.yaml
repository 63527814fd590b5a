# Prepares the hosts for Longhorn, which a root app can then install. docs/testing.md says what has been tested.
config:
  keelson:ssh:
    user: admin
  keelson:k3s:
    version: v1.36.5+k3s1
  keelson:host:
    packages: [open-iscsi, nfs-common, cryptsetup, dmsetup]
    modules: [iscsi_tcp, dm_crypt]
    services: [iscsid]
    files:
      /etc/multipath.conf:
        content: |
          blacklist {
            device {
              vendor "IET"
              product "VIRTUAL-DISK"
            }
          }
        restart: [multipathd]
  keelson:nodes:
    server:
      role: server
      address: 192.168.50.11
    storage:
      role: agent
      count: 3
      address: 192.168.50.21
      dataDisks:
        longhorn: {device: /dev/disk/by-id/virtio-longhorn, mount: /mnt/longhorn}
      labels:
        node.longhorn.io/create-default-disk: config
      annotations:
        node.longhorn.io/default-disks-config: '[{"path": "/mnt/longhorn", "allowScheduling": true}]'
