config:
  keelson:k3s: {version: v1.36.5+k3s1}
  keelson:libvirt:
    image: https://images.example.com/debian-12.qcow2
    network: {cidr: 192.168.77.0/24}
  keelson:nodes:
    server: {role: server}
    worker: {role: agent, count: 1}
