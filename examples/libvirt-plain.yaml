# Plain virtual machines on the local hypervisor, and no K3s. For a login at the console:
#   pulumi config set --secret --path keelson:libvirt.guestPassword
config:
  keelson:libvirt:
    image: https://cloud.centos.org/centos/9-stream/x86_64/images/CentOS-Stream-GenericCloud-9-latest.x86_64.qcow2
    graphics: spice
  keelson:nodes:
    centos:
      role: none
      cpus: 1
      memory: 1536MiB
      ssh: {user: root}
    debian:
      role: none
      cpus: 1
      memory: 1GiB
      libvirt: {image: https://cloud.debian.org/images/cloud/trixie/latest/debian-13-generic-amd64.qcow2}
