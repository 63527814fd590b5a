# Images from a registry whose certificate comes from your own CA. docs/testing.md says what has been tested.
config:
  keelson:ssh:
    user: admin
  keelson:k3s:
    version: v1.36.5+k3s1
    registries:
      mirrors:
        registry.home.example:
          endpoint: [https://192.168.50.11:5443]
      configs:
        192.168.50.11:5443:
          tls: {ca_file: /etc/rancher/k3s/registry-ca.crt}
  keelson:host:
    files:
      /etc/rancher/k3s/registry-ca.crt:
        # Or `source: files/registry-ca.crt`, a file in the project.
        content: |
          -----BEGIN CERTIFICATE-----
          Put your CA's certificate here.
          -----END CERTIFICATE-----
  keelson:nodes:
    server:
      role: server
      address: 192.168.50.11
    worker:
      role: agent
      address: 192.168.50.21
