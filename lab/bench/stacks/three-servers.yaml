config:
  keelson:ssh: {user: admin}
  keelson:k3s: {version: v1.36.5+k3s1}
  keelson:nodes:
    server: {role: server, count: 3, address: 10.50.0.2}
    worker: {role: agent, count: 1, address: 10.50.0.10}
