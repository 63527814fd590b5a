config:
    keelson:argocd:
        apps:
            root:
                path: apps
        repo: https://github.com/argoproj/argocd-example-apps
    keelson:k3s:
        version: v1.36.5+k3s1
    keelson:libvirt:
        image: https://cloud.debian.org/images/cloud/bookworm/latest/debian-12-generic-amd64.qcow2
        network:
            cidr: 192.168.77.0/24
        uri: qemu:///system
    keelson:nodes:
        server:
            cpus: 2
            disk: 20GiB
            memory: 2GiB
            role: server
        worker:
            count: 2
            cpus: 1
            memory: 2GiB
            role: agent
    keelson:protect: false
