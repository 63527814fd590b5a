# Three existing servers that share a virtual IP for the API, and an agent. docs/vip.md explains it.
config:
  keelson:ssh: {user: admin}
  keelson:k3s:
    version: v1.36.5+k3s1
    vip: 192.168.50.9
  keelson:nodes:
    server: {role: server, count: 3, address: 192.168.50.11}
    agent: {role: agent, address: 192.168.50.21}
  keelson:argocd:
    repo: https://git.example.com/platform/infra.git
    apps:
      root: {path: clusters/home}
