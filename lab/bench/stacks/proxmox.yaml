config:
  keelson:k3s: {version: v1.36.5+k3s1}
  keelson:proxmox:
    endpoint: https://pve.example.com:8006
    apiToken: keelson@pve!iac=00000000-0000-4000-8000-00000000c0de
    node: pve1
    datastore: local-lvm
    template: {vmId: 9000}
    network: {bridge: vmbr0, cidr: 192.168.20.0/24, gateway: 192.168.20.1}
  keelson:nodes:
    server: {role: server, address: 192.168.20.2, proxmox: {vmId: 200}}
    worker: {role: agent, count: 1, address: 192.168.20.10, proxmox: {vmId: 201}}
