config:
    keelson:netbox:
        prefix: 192.168.20.0/29
        token: nbt_keyofthetest.canary-netbox-token
        url: https://netbox.example.com
    keelson:nodes:
        box:
            count: 2
            proxmox:
                vmId: 200
            role: none
    keelson:proxmox:
        apiToken: keelson@pve!iac=00000000-0000-4000-8000-00000000c0de
        datastore: app-1
        endpoint: https://pve.example.com:8006
        network:
            bridge: vmbr0
            cidr: 192.168.20.0/24
            gateway: 192.168.20.1
        node: pve1
        template:
            vmId: 9000
