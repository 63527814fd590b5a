# Every credential that is typed here starts with "canary", so that tests can look for it where it must not be.
config:
  keelson:ssh:
    user: admin
  keelson:k3s:
    version: v1.36.5+k3s1
    timeout: 4m
    registries:
      mirrors:
        docker.io: {endpoint: [https://mirror.example.com]}
      configs:
        mirror.example.com:
          auth: {username: puller, password: canary-registry}
  keelson:nodes:
    server:
      role: server
      address: 192.168.50.11
      dataDisks:
        backup: {device: /dev/disk/by-id/virtio-backup, mount: /mnt/backup}
    worker:
      role: agent
      count: 2
      address: 192.168.50.21
      labels: {tier: apps}
      dataDisks:
        data: {device: /dev/disk/by-id/virtio-data, mount: /mnt/data}
  keelson:argocd:
    repo: https://git.example.com/platform/infra.git
    apps:
      root: {path: bootstrap}
      web: {path: web-apps, file: application.yaml}
    repositories:
      infra: {url: https://git.example.com/platform/infra.git, username: bot, password: canary-git}
    namespaces: [minio]
    secrets:
      minio-root-password:
        namespace: minio
        data: {rootPassword: canary-minio}
    values:
      configs: {cm: {admin.enabled: false, note: {secure: unreadable}}}
