config:
    keelson:k3s:
        version: v1.36.5+k3s1
    keelson:netbox:
        prefix: 192.168.20.0/24
        token: canary-netbox-token
        url: https://netbox.example.com
    keelson:nodes:
        gpu:
            dataDisks:
                ceph:
                    raw: true
                    size: 100GiB
            proxmox:
                bios: ovmf
                cpuType: host
                machine: q35
                node: pve2
                pci:
                    - gpu
                template:
                    vmId: 9001
                usb:
                    - zigbee
                vmId: 201
            role: agent
        nfs:
            proxmox:
                vmId: 210
            role: none
        server:
            proxmox:
                pool: k3s
                tags:
                    - k3s
                vmId: 200
            role: server
    keelson:proxmox:
        apiToken: keelson@pve!iac=00000000-0000-4000-8000-00000000c0de
        datastore: app-1
        endpoint: https://pve.example.com:8006
        network:
            bridge: vmbr0
            cidr: 192.168.20.0/24
            gateway: 192.168.20.1
            mtu: 1450
        node: pve1
        template:
            vmId: 9000
