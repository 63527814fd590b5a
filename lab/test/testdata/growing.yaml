# One server behind an API address, ready to grow.
config:
  keelson:ssh:
    user: root
  keelson:k3s:
    version: v1.36.5+k3s1
    apiHost: api.example.com
    timeout: 5m
    serverConfig:
      kube-controller-manager-arg: [node-monitor-grace-period=30s]
  keelson:nodes:
    server:
      role: server
      count: 1
      address: 192.168.50.11
      taints: [node-role.kubernetes.io/control-plane:NoSchedule]
    worker:
      role: agent
      count: 2
      address: 192.168.50.21
      dataDisks:
        data: {device: /dev/disk/by-id/virtio-data, mount: /mnt/data}
  keelson:argocd:
    repo: https://git.example.com/platform/infra.git
    apps:
      root: {path: bootstrap}
