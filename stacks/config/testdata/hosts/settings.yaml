# The servers disagree on settings that must match, and the DNS address is outside the service range.
config:
  keelson:k3s:
    version: v1.36.5+k3s1
    serviceCidr: 10.96.0.0/16
    serverConfig: {cluster-dns: 10.43.0.10}
  keelson:nodes:
    server:
      role: server
      count: 3
      address: 192.168.50.11
      members:
        server-1:
          k3sConfig: {secrets-encryption: true, flannel-backend: wireguard-native}
