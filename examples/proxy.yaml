# Machines whose only outbound access is a proxy. docs/testing.md says what has been tested.
config:
  keelson:ssh:
    user: admin
  keelson:k3s:
    version: v1.36.5+k3s1
    airgapImages: true
  keelson:host:
    proxy:
      url: http://192.168.50.2:3128
      noProxy: [.home.example]
  keelson:nodes:
    server:
      role: server
      address: 192.168.50.11
    worker:
      role: agent
      address: 192.168.50.21
  keelson:argocd:
    repo: https://git.example.com/platform/infra.git
    apps:
      root:
        path: bootstrap
    # Pods do not inherit host.proxy, and Argo CD's pods must reach Git.
    values:
      repoServer:
        env:
          - {name: HTTP_PROXY, value: "http://192.168.50.2:3128"}
          - {name: HTTPS_PROXY, value: "http://192.168.50.2:3128"}
          - {name: NO_PROXY, value: "localhost,127.0.0.1,argocd-redis,.svc,.cluster.local,.home.example,10.42.0.0/16,10.43.0.0/16"}
