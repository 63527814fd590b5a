# Plain machines on Proxmox VE with addresses from NetBox, and no cluster.
config:
  keelson:netbox:
    url: https://netbox.example.com
    token: nbt_keyofthetest.canary-netbox-token
    prefix: 192.168.20.0/29
  keelson:proxmox:
    endpoint: https://pve.example.com:8006
    apiToken: keelson@pve!iac=00000000-0000-4000-8000-00000000c0de
    node: pve1
    datastore: app-1
    template: {vmId: 9000}
    network: {bridge: vmbr0, cidr: 192.168.20.0/24, gateway: 192.168.20.1}
  keelson:nodes:
    box: {role: none, count: 2, proxmox: {vmId: 200}}
