# Needs only an empty Proxmox host and a LAN with DHCP. Keelson builds the template from a cloud image, installs the guest agent
# through SSH to the host (with a key in your SSH agent), and discovers the addresses.
# Set the token with: pulumi config set --secret --path keelson:proxmox.apiToken
config:
  keelson:k3s:
    version: v1.36.5+k3s1
  keelson:proxmox:
    endpoint: https://pve.example.com:8006
    apiToken: keelson@pve!iac=00000000-0000-4000-8000-000000000000
    ssh:
      user: root
    node: pve1
    datastore: local-zfs
    template:
      vmId: 9100
      image: https://cloud.debian.org/images/cloud/bookworm/latest/debian-12-generic-amd64.qcow2
    network:
      bridge: vmbr0
      cidr: 192.168.30.0/24
  keelson:nodes:
    server:
      role: server
      address: dhcp
      memory: 4GiB
      proxmox:
        vmId: 300
    worker:
      role: agent
      count: 1
      address: dhcp
      proxmox:
        vmId: 301
