# One cluster from VMs and a container on two Proxmox hosts, and a machine that already exists on the next subnet.
# Set the password with: pulumi config set --secret --path keelson:proxmox.password
config:
  keelson:k3s:
    version: v1.36.5+k3s1
  keelson:proxmox:
    endpoint: https://192.168.40.2:8006
    username: root@pam
    password: not-the-real-password
    insecure: true
    ssh:
      hosts:
        pve2:
          address: 192.168.40.3
    node: pve1
    datastore: local-zfs
    template:
      vmId: 9000
    containerTemplate: http://download.proxmox.com/images/system/debian-12-standard_12.7-1_amd64.tar.zst
    network:
      bridge: vmbr0
      vlan: 41
      cidr: 192.168.41.0/24
      gateway: 192.168.41.1
      dns: [192.168.41.1]
      firewallGroup: k3s
  keelson:nodes:
    server:
      role: server
      provider: proxmox
      address: 192.168.41.10
      memory: 4GiB
      proxmox:
        vmId: 410
    storage:
      role: agent
      provider: proxmox
      address: 192.168.41.11
      dataDisks:
        minio:
          size: 1GiB
          mount: /mnt/minio-data
      proxmox:
        vmId: 411
        node: pve2
    small:
      role: agent
      provider: proxmox
      address: 192.168.41.12
      memory: 1GiB
      disk: 8GiB
      dataDisks:
        cache:
          size: 1GiB
          mount: /mnt/cache
      proxmox:
        kind: container
        vmId: 412
        node: pve2
    metal:
      role: agent
      provider: existing
      address: 192.168.42.20
      ssh:
        user: admin
