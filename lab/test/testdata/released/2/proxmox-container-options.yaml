config:
    keelson:k3s:
        version: v1.36.5+k3s1
    keelson:nodes:
        k8s-master:
            address: 192.168.137.10
            cpus: 2
            disk: 10GiB
            memory: 2GiB
            proxmox:
                kind: container
                swap: 512MiB
                vmId: 101
            role: server
        k8s-node:
            address: 192.168.137.11
            count: 1
            cpus: 2
            disk: 10GiB
            memory: 2GiB
            proxmox:
                interfaces:
                    eth1:
                        address: 10.20.0.11
                        bridge: vmbr1
                        cidr: 10.20.0.0/24
                        mtu: 9000
                kind: container
                startup:
                    order: 2
                swap: 512MiB
                tags:
                    - k3s
                vmId: 102
            role: agent
    keelson:proxmox:
        containerTemplate: local:vztmpl/debian-12-standard_12.7-1_amd64.tar.zst
        datastore: local-lvm
        endpoint: https://192.168.137.100:8006/api2/json
        insecure: true
        network:
            bridge: vmbr0
            cidr: 192.168.137.0/24
            gateway: 192.168.137.1
        node: pve1
        password: canary-pve-55d0
        username: root@pam
