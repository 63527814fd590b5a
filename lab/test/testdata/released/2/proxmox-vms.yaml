config:
    keelson:k3s:
        version: v1.36.5+k3s1
    keelson:nodes:
        k3s-master:
            address: 192.168.20.10
            cpus: 2
            mac: "02:00:00:00:20:10"
            memory: 4GiB
            proxmox:
                vmId: 200
            role: server
        k3s-worker:
            address: 192.168.20.11
            count: 2
            cpus: 2
            mac: "02:00:00:00:20:11"
            memory: 2GiB
            proxmox:
                vmId: 201
            role: agent
    keelson:proxmox:
        apiToken: keelson@pve!iac=00000000-0000-4000-8000-00000000c0de
        datastore: app-1
        endpoint: https://pve.example.com:8006
        network:
            bridge: vnetsvc
            cidr: 192.168.20.0/24
            dhcp: true
            dns:
                - 192.168.20.1
            firewallGroup: isolated_svc
        node: pve1
        template:
            vmId: 9000
