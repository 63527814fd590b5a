# Proxmox VE on two hosts, each with its own template: a UEFI VM with a GPU, a USB stick and a disk for Ceph, and a storage network.
config:
  keelson:k3s:
    version: v1.36.5+k3s1
  keelson:proxmox:
    endpoint: https://pve.example.com:8006
    apiToken: keelson@pve!iac=00000000-0000-4000-8000-00000000c0de
    node: pve1
    datastore: app-1
    template:
      vmId: 9000
    network:
      bridge: vmbr0
      cidr: 192.168.20.0/24
      gateway: 192.168.20.1
      mtu: 1450
  keelson:nodes:
    server:
      role: server
      address: 192.168.20.10
      proxmox:
        vmId: 200
        tags: [k3s]
        pool: k3s
        interfaces:
          eth1: {bridge: vmbr1, cidr: 10.20.0.0/24, address: 10.20.0.10, mtu: 9000}
    gpu:
      role: agent
      address: 192.168.20.11
      dataDisks:
        ceph: {size: 100GiB, raw: true}
      proxmox:
        vmId: 201
        node: pve2
        template:
          vmId: 9001
        cpuType: host
        machine: q35
        bios: ovmf
        pci: [gpu]      # resource mappings: unlike raw device IDs, they work with an API token
        usb: [zigbee]
        interfaces:
          eth1: {bridge: vmbr1, cidr: 10.20.0.0/24, address: 10.20.0.11, mtu: 9000}
