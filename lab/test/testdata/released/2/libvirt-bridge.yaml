config:
    keelson:k3s:
        version: v1.36.5+k3s1
    keelson:libvirt:
        image: /cloudimg/base.qcow2
        network:
            bridge: br0
            cidr: 198.51.100.0/24
            dns:
                - 198.51.100.1
            gateway: 198.51.100.1
        pool: default
        uri: qemu+ssh://root@hypervisor/system
    keelson:nodes:
        server:
            address: 198.51.100.199
            memory: 2GiB
            role: server
        worker:
            address: dhcp
            cpus: 1
            dataDisks:
                data:
                    mount: /mnt/data
                    size: 64MiB
            memory: 1GiB
            role: agent
