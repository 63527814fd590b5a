server:
  replicas: 1
configs:
  cm:
    admin.enabled: true
  rbac:
    policy.default: ""
