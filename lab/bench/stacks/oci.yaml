config:
  keelson:k3s: {version: v1.36.5+k3s1}
  keelson:oci:
    region: ap-seoul-1
    adminCidrs: [203.0.113.0/24]
    accounts:
      main: {tenancyId: ocid1.tenancy.oc1..aaaaaaaaexample, cidr: 10.0.0.0/16}
    loadBalancers:
      ingress: {account: main, listeners: {https: {port: 443}}}
  keelson:nodes:
    server: {role: server}
    worker: {role: agent, count: 1}
