package stacks

import "strings"

// editedStacks holds a stack file for each kind of machine. Edits are made to the node z, and watched on both nodes.
var editedStacks = map[string]string{
	"existing": `
nodes:
  a: {role: server, address: 10.0.0.10}
  z: {role: agent, address: 10.0.0.11, dataDisks: {m: {mount: /mnt/m, device: /dev/disk/by-id/m}}}`,
	"libvirt": `
libvirt: {image: /base.qcow2, network: {cidr: 10.0.0.0/24}}
nodes:
  a: {role: server}
  z: {role: agent, dataDisks: {m: {mount: /mnt/m, size: 50GiB}}}`,
	"libvirt bridge": `
netbox: {url: "https://netbox.example.com", token: token, prefix: 10.0.0.0/24}
libvirt: {image: /base.qcow2, network: {bridge: br0, cidr: 10.0.0.0/24, gateway: 10.0.0.1}}
nodes:
  a: {role: server, address: 10.0.0.10}
  z: {role: agent}`,
	"oci": `
oci:
  region: eu-frankfurt-1
  adminCidrs: [203.0.113.0/24]
  accounts:
    one: {tenancyId: ocid1.tenancy.oc1..one, cidr: 10.0.0.0/24, group: {name: Admins, id: ocid1.group.oc1..one}}
    two: {tenancyId: ocid1.tenancy.oc1..two, cidr: 10.1.0.0/24, profile: TWO}
  loadBalancers: {web: {account: one, listeners: {https: {port: 443}}}}
nodes:
  a: {role: server, oci: {account: two}}
  z: {role: agent, oci: {account: one}, dataDisks: {m: {mount: /mnt/m, size: 50GiB}}}`,
	"oci subnet": `
oci:
  region: eu-frankfurt-1
  adminCidrs: [203.0.113.0/24]
  accounts:
    one: {tenancyId: ocid1.tenancy.oc1..one, cidr: 10.0.0.0/24, subnetId: ocid1.subnet.oc1..one}
  loadBalancers: {web: {account: one, listeners: {https: {port: 443}}}}
nodes:
  a: {role: server, oci: {account: one}}
  z: {role: agent, dataDisks: {m: {mount: /mnt/m, volumeId: ocid1.volume.oc1..m}}}`,
	"proxmox vm": editedProxmox + `
  a: {role: server, address: 10.0.0.10, proxmox: {vmId: 100}}
  z: {role: agent, address: 10.0.0.11, proxmox: {vmId: 101}, dataDisks: {m: {mount: /mnt/m, size: 50GiB}}}`,
	"proxmox dhcp": editedProxmox + `
  a: {role: server, address: dhcp, proxmox: {vmId: 100}}
  z: {role: agent, address: dhcp, proxmox: {vmId: 101}}`,
	"proxmox container": editedProxmox + `
  a: {role: server, address: 10.0.0.10, proxmox: {vmId: 100, kind: container}}
  z: {role: agent, address: 10.0.0.11, proxmox: {vmId: 101, kind: container}, dataDisks: {m: {mount: /mnt/m, size: 50GiB}}}`,
	"proxmox hardware": editedProxmoxWithDNS + `
  a: {role: server, address: 10.0.0.10, proxmox: {vmId: 100, kind: container, pool: old, interfaces: {eth1: {bridge: vmbr1, cidr: 10.7.0.0/24, address: 10.7.0.10}}}}
  z:
    role: agent
    address: 10.0.0.11
    proxmox:
      vmId: 101
      template: {vmId: 9002, image: "https://example.com/own.qcow2"}
      machine: pc
      bios: ovmf
      pci: [nic]
      usb: [stick]
      tags: [old]
      pool: old
      interfaces: {eth1: {bridge: vmbr1, cidr: 10.7.0.0/24, address: 10.7.0.11}}`,
	"proxmox container with a card": editedProxmoxWithDNS + `
  a: {role: server, address: 10.0.0.10, proxmox: {vmId: 100}}
  z: {role: agent, address: 10.0.0.11, proxmox: {vmId: 101, kind: container, interfaces: {eth1: {bridge: vmbr1, cidr: 10.7.0.0/24, address: 10.7.0.11}}}}`,
}

var editedProxmoxWithDNS = strings.Replace(editedProxmox, "gateway:", "dns: [10.0.0.54], searchDomain: example.com, firewallGroup: all, gateway:", 1)

const editedProxmox = `
proxmox:
  endpoint: https://pve.example.com:8006
  username: root@pam
  password: password
  ssh: {hosts: {pve1: {address: 10.0.0.2}, pve2: {address: 10.0.0.3}}}
  node: pve1
  datastore: tank
  template: {vmId: 9000, image: "https://example.com/base.qcow2"}
  containerTemplate: https://example.com/debian.tar.zst
  network: {bridge: vmbr0, cidr: 10.0.0.0/24, gateway: 10.0.0.1}
nodes:`

// keyEdits holds edits as "PATH=YAML; PATH=YAML", where null removes a key. The first path names the key that an edit
// is for; the others make room for it. Each is made to every stack file where it is valid, and then undone.
var keyEdits = []string{
	"name=other", "protect=false",
	"ssh.user=ops", "ssh.port=2222", "ssh.privateKey=$SSH_KEY", "ssh.publicKeys=[$PUBLIC_KEY]",
	"ssh.bastion.host=jump", "ssh.bastion.user=ops; ssh.bastion.host=jump", "ssh.bastion.port=2222; ssh.bastion.host=jump",
	"ssh.bastion.hostKey=$PUBLIC_KEY; ssh.bastion.host=jump", "ssh.bastion.privateKey=$SSH_KEY; ssh.bastion.host=jump",

	"nodes.z.role=server; nodes.a.role=agent",
	"nodes.z.provider=existing; nodes.a.provider=existing",
	"nodes.z.address=10.0.0.12", "nodes.z.address=" + allocatedAddress, "nodes.z.address=dhcp", "nodes.z.publicAddress=203.0.113.7",
	`nodes.z.mac="02:00:00:00:00:01"`, "nodes.z.cpus=1", "nodes.z.memory=4GiB", "nodes.z.disk=60GiB",
	"nodes.z.dataDisks.m.mount=/mnt/other", "nodes.z.dataDisks.m.size=60GiB", "nodes.z.dataDisks.m.device=/dev/disk/by-id/other",
	"nodes.z.dataDisks.m.raw=true; nodes.z.dataDisks.m.mount=null",
	"nodes.z.dataDisks.m=null", "nodes.z.dataDisks.m.volumeId=ocid1.volume.oc1..other; nodes.z.dataDisks.m.size=null",
	"nodes.z.dataDisks.first={mount: /mnt/first, size: 50GiB}", "nodes.z.dataDisks.n={mount: /mnt/n, size: 50GiB}",
	"nodes.z.dataDisks.n={mount: /mnt/m, size: 50GiB}; nodes.z.dataDisks.m=null",
	"nodes.z.labels={tier: apps}", `nodes.z.taints=["a:NoSchedule"]`, "nodes.z.k3sConfig={debug: true}",
	"nodes.z.annotations={note: text}", "nodes.z.dataDir=/mnt/m/k3s",
	`nodes.z.host={packages: [jq], files: {/etc/motd: {content: text}}, proxy: {url: "http://10.0.0.2:3128"}, adminCidrs: [10.0.0.0/8]}`,
	"nodes.z.generation=1", "nodes.z.offline=true",
	"nodes.z.adopt=true",
	"nodes.z.uninstall=true",
	"nodes.z.ssh.host=z.example.com", "nodes.z.ssh.user=ops", "nodes.z.ssh.port=2222", "nodes.z.ssh.hostKey=$PUBLIC_KEY", "nodes.z.ssh.privateKey=$SSH_KEY",
	"nodes.z.oci.account=two", "nodes.z.oci.shape=VM.Standard.E5.Flex", "nodes.z.oci.shape=VM.Standard.E2.1.Micro",
	"nodes.z.oci.image=ocid1.image.oc1..other", "nodes.z.oci.availabilityDomain=2; nodes.z.dataDisks.m={mount: /mnt/m, size: 50GiB}",
	"nodes.z.proxmox.kind=container", "nodes.z.proxmox.vmId=102", "nodes.z.proxmox.node=pve2", "nodes.z.proxmox.datastore=fast",
	"nodes.z.proxmox.swap=512MiB", "nodes.z.proxmox.privileged=true",
	"nodes.z.proxmox.cpuType=host", "nodes.z.proxmox.cpuType=x86-64-v2-AES", "nodes.z.proxmox.machine=q35",
	"nodes.z.proxmox.bios=ovmf", "nodes.z.proxmox.bios=seabios",
	"nodes.z.proxmox.pci=[gpu]", `nodes.z.proxmox.pci=["01:00", nic]`, "nodes.z.proxmox.pci=[]", "nodes.z.proxmox.usb=[zigbee]", "nodes.z.proxmox.usb=[1-2]",
	"nodes.z.proxmox.tags=[k3s]", "nodes.z.proxmox.pool=k3s", "nodes.z.proxmox.startup.order=0",
	"nodes.z.proxmox.startup.upDelay=30s; nodes.z.proxmox.startup.order=1", "nodes.z.proxmox.startup.downDelay=5m; nodes.z.proxmox.startup.order=1",
	"nodes.z.proxmox.template.vmId=9001", "nodes.z.proxmox.template.node=pve2", "nodes.z.proxmox.template.image=https://example.com/other.qcow2",
	"nodes.z.proxmox.template.imageChecksum=$CHECKSUM", "nodes.z.proxmox.template.disk=8GiB", "nodes.z.proxmox.template.linked=true",
	"nodes.z.proxmox.template.shared=true", "nodes.z.proxmox.template.guestAgent=true", "nodes.z.proxmox.template=null",
	"nodes.z.proxmox.interfaces.eth1.bridge=vmbr2", "nodes.z.proxmox.interfaces.eth1.vlan=40", "nodes.z.proxmox.interfaces.eth1.mtu=9000",
	"nodes.z.proxmox.interfaces.eth1.cidr=10.7.0.0/23", "nodes.z.proxmox.interfaces.eth1.address=10.7.0.12",
	"nodes.z.proxmox.interfaces.eth1.unfiltered=true", "nodes.z.proxmox.interfaces.eth1=null",
	"nodes.z.proxmox.interfaces.eth2={bridge: vmbr2, cidr: 10.8.0.0/24, address: 10.8.0.11}",

	"netbox.url=https://other.example.com", "netbox.token=another", "netbox.caCertificate=$CERTIFICATE", "netbox.insecure=true",
	"netbox.prefix=10.0.0.0/25", "netbox.vrf=lab", "netbox.retain=true",

	"nodes.z.libvirt.image=/other.qcow2", "nodes.z.libvirt.imageChecksum=$CHECKSUM; nodes.z.libvirt.image=/other.qcow2",
	"nodes.z.libvirt.imageVolume=other", "libvirt.guestPassword=another",
	"libvirt.uri=qemu+ssh://hypervisor/system", "libvirt.pool=other", "libvirt.image=/other.qcow2", "libvirt.imageChecksum=$CHECKSUM",
	"libvirt.imageVolume=base; libvirt.image=null", "libvirt.arch=aarch64", "libvirt.graphics=vnc",
	"libvirt.network.name=lan; nodes.a.generation=1; nodes.z.generation=1",
	"libvirt.network.bridge=br0; nodes.a.address=dhcp; nodes.z.address=dhcp; nodes.a.generation=1; nodes.z.generation=1",
	"libvirt.network.cidr=10.0.0.0/23", "libvirt.network.gateway=10.0.0.1", "libvirt.network.dns=[10.0.0.53]",

	"oci.region=uk-london-1", "oci.adminCidrs=[198.51.100.0/24]", "oci.publicPorts=[8080]",
	"oci.accounts.one.tenancyId=ocid1.tenancy.oc1..other", "oci.accounts.one.compartmentId=ocid1.compartment.oc1..other",
	"oci.accounts.one.profile=OTHER", "oci.accounts.one.cidr=10.0.0.0/23",
	"oci.accounts.renamed={tenancyId: ocid1.tenancy.oc1..two, cidr: 10.1.0.0/24, profile: TWO}; oci.accounts.two=null; nodes.a.oci.account=renamed",
	"oci.accounts.one.apiKey.userId=ocid1.user.oc1..one; oci.accounts.one.apiKey.privateKey=$API_KEY",
	"oci.accounts.one.apiKey.privateKey=$API_KEY; oci.accounts.one.apiKey.userId=ocid1.user.oc1..other",
	"oci.accounts.one.apiKey.fingerprint=$FINGERPRINT; oci.accounts.one.apiKey.privateKey=$API_KEY; oci.accounts.one.apiKey.userId=ocid1.user.oc1..one",
	"oci.accounts.one.subnetId=ocid1.subnet.oc1..other", "oci.accounts.one.subnetId=null",
	"oci.loadBalancers.web.publicIpId=ocid1.publicip.oc1..web",
	"oci.accounts.one.group.name=Others", "oci.accounts.one.group.id=ocid1.group.oc1..other",
	"oci.accounts.one.allowance.cpus=8", "oci.accounts.one.allowance.memory=64GiB", "oci.accounts.one.allowance.storage=1TiB",
	"oci.accounts.one.allowance.loadBalancers=2", "oci.accounts.one.allowance.paidInstances=1",
	"oci.peering.requestor=two; oci.peering.policiesExist=true", "oci.peering.policiesExist=true", "oci.peering.disconnected=true",
	"oci.loadBalancers.web.account=two", "oci.loadBalancers.web.kubernetesApi=true",
	"oci.loadBalancers.web.listeners.https.port=8443", "oci.loadBalancers.web.listeners.https.targetPort=30443",
	"oci.loadBalancers.web.listeners.https.endPort=445", "oci.loadBalancers.web.listeners.https.protocol=udp",
	"oci.loadBalancers.web.listeners.https.proxyProtocol=true", "oci.loadBalancers.web.listeners.https.healthCheckPort=80",
	"oci.loadBalancers.web.listeners.https.sources=[198.51.100.0/24]; oci.publicPorts=[]",
	"oci.ports.game.port=7000", "oci.ports.game.endPort=7010; oci.ports.game.port=7000", "oci.ports.game.protocol=both; oci.ports.game.port=7000",
	"oci.ports.game.sources=[198.51.100.0/24]; oci.ports.game.port=7000",
	"nodes.z.dataDisks.m.backupPolicy=gold", "oci.accounts.one.allowance.backups=30",

	"proxmox.endpoint=https://other.example.com:8006", "proxmox.insecure=true", "proxmox.username=ops@pve", "proxmox.password=another",
	"proxmox.apiToken=ops@pve!iac=0000; proxmox.username=null; proxmox.password=null",
	"proxmox.ssh.user=ops", "proxmox.ssh.port=2222", "proxmox.ssh.privateKey=$SSH_KEY", "proxmox.ssh.password=another",
	"proxmox.ssh.hosts.pve1.address=10.0.0.4", "proxmox.ssh.hosts.pve1.hostKey=$PUBLIC_KEY",
	"proxmox.node=pve2", "proxmox.datastore=fast", "proxmox.fileDatastore=files",
	"proxmox.template.vmId=9001", "proxmox.template.node=pve2", "proxmox.template.image=https://example.com/other.qcow2",
	"proxmox.template.imageChecksum=$CHECKSUM", "proxmox.template.disk=8GiB", "proxmox.template.linked=true", "proxmox.template.shared=true; proxmox.template.node=pve2",
	"proxmox.template.guestAgent=true",
	"proxmox.containerTemplate=https://example.com/ubuntu.tar.zst", "proxmox.containerTemplateChecksum=$CHECKSUM",
	"proxmox.cpuType=host", "proxmox.cpuType=x86-64-v2-AES", "proxmox.console=vga", "proxmox.guestPassword=another", "proxmox.discoveryTimeout=10m",
	"proxmox.network.bridge=vmbr1", "proxmox.network.vlan=30", "proxmox.network.cidr=10.0.0.0/23", "proxmox.network.gateway=10.0.0.254",
	"proxmox.network.mtu=1450", "proxmox.network.searchDomain=lan", "proxmox.network.dns=null",
	"proxmox.network.dns=[10.0.0.53]", "proxmox.network.dhcp=true", "proxmox.network.firewallGroup=k3s",
	"proxmox.network.adminCidrs=[10.9.0.0/24]; proxmox.network.firewallGroup=k3s",
}
