config:
  keelson:k3s: {version: v1.36.5+k3s1}
  keelson:oci:
    region: ap-seoul-1
    adminCidrs: [203.0.113.0/24]
    publicPorts: []
    ports:
      media: {port: 40000, endPort: 40100, protocol: udp, sources: [192.0.2.0/24, 198.51.100.0/24]}
    accounts:
      main: {tenancyId: ocid1.tenancy.oc1..a, cidr: 10.0.0.0/16}
    loadBalancers:
      web:
        listeners:
          game: {port: 7000, endPort: 7001, targetPort: 30000, protocol: both, healthCheckPort: 80}
          https: {port: 443, proxyProtocol: true, sources: [192.0.2.0/24]}
  keelson:nodes:
    plain: {role: none, cpus: 1, memory: 6GiB}
    server: {role: server, dataDisks: {data: {size: 50GiB, mount: /mnt/data, backupPolicy: silver}}}
