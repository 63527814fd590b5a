# Cilium instead of flannel, from the first `up`. docs/testing.md says what has been tested.
config:
  keelson:ssh:
    user: admin
  keelson:k3s:
    version: v1.36.5+k3s1
    serverConfig:
      flannel-backend: none
      disable-network-policy: true
  keelson:nodes:
    server:
      role: server
      address: 192.168.50.11
    worker:
      role: agent
      count: 2
      address: 192.168.50.21
  keelson:addons:
    cilium:
      chart:
        source: https://helm.cilium.io
        name: cilium
        version: 1.20.5
      namespace: kube-system
      values:
        ipam:
          operator:
            clusterPoolIPv4PodCIDRList: [10.42.0.0/16]   # k3s.podCidr
        operator:
          replicas: 1
  keelson:argocd:
    repo: https://git.example.com/platform/infra.git
    apps:
      root: {path: bootstrap}
