config:
    keelson:argocd:
        apps:
            root:
                path: bootstrap
        repo: https://git.example.com/platform/infra.git
    keelson:k3s:
        version: v1.36.5+k3s1
    keelson:nodes:
        server:
            address: 192.168.50.11
            count: 3
            provider: existing
            role: server
        worker:
            address: 192.168.50.21
            count: 2
            labels:
                tier: apps
            provider: existing
            role: agent
    keelson:ssh:
        user: admin
