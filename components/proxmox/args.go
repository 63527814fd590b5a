package proxmox

import (
	"net/netip"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/components/machine"
)

// Args describes the machines on one Proxmox VE cluster.
type Args struct {
	API API
	// SSH is needed for containers, and to install the guest agent.
	SSH HostSSH
	// Prefix starts the name of everything that the fleet creates, except the guests themselves.
	Prefix string
	// FileDatastore holds downloads and snippets. Default: local.
	FileDatastore string
	// Template is needed for VMs that have none of their own.
	Template Template
	// ContainerTemplate is needed for containers. Its Source may also be the ID of a volume.
	ContainerTemplate Image
	// CPUType is the VMs' CPU model. Default: x86-64-v2-AES.
	CPUType string
	// VGA gives the VMs a display in place of the serial console.
	VGA bool
	// Password is optional, and a secret. It is set at creation: for the login of a VM, for root in a container.
	Password pulumi.StringInput
	// DiscoveryTimeout bounds the wait for a VM's address. Default: five minutes.
	DiscoveryTimeout time.Duration
	Network          Network
	Guests           []Guest
	// ProtectDataDisks guards them against deletion.
	ProtectDataDisks bool
	// StackExists says that the stack is known to have a state. Without it, the fleet reads the state only from its own second update on.
	StackExists bool
}

// API is a login at the cluster. The plugin reads a credential that is nil from PROXMOX_VE_API_TOKEN or PROXMOX_VE_PASSWORD.
type API struct {
	Endpoint string
	// Insecure accepts a self-signed certificate.
	Insecure bool
	// Username is empty for a login by token. Containers need root@pam.
	Username        string
	Password, Token pulumi.StringInput
}

// HostSSH is a login at the cluster's hosts, as root or as a user who may use sudo without a password.
type HostSSH struct {
	// User defaults to root, and Port to 22.
	User string
	Port int
	// Password and PrivateKey are optional, and secrets. Without a key the operator's agent is asked too.
	Password, PrivateKey pulumi.StringInput
	// Hosts is keyed by the hosts' names in the cluster.
	Hosts map[string]Host
	// Timeout bounds each wait on a host. Default: ten minutes.
	Timeout time.Duration
}

// Host is where a Proxmox host's sshd is.
type Host struct {
	Address string
	// HostKey defaults to the key that the host presents on first use.
	HostKey string
}

// Template is the VM that the others are cloned from. An edit applies to the guests that are created after it.
type Template struct {
	VMID int
	// Node is the Proxmox host that has it.
	Node string
	// Image makes the fleet build the template, on Datastore and with a disk of DiskGiB. Without a Source, the template must already exist.
	Image     Image
	Datastore string
	DiskGiB   int
	// Linked makes clones that share the template's disk.
	Linked bool
	// Shared says that its disks are on storage that all hosts share.
	Shared bool
	// GuestAgent says that the template runs the QEMU guest agent.
	GuestAgent bool
}

// Image is a file that Proxmox VE downloads.
type Image struct {
	// Source is a URL.
	Source string
	// Checksum is optional: a SHA-256 or SHA-512, in hex.
	Checksum string
}

// Network is a bridge or an SDN VNet.
type Network struct {
	Bridge string
	// VLAN is 0 for none.
	VLAN int
	// MTU is 0 for Proxmox VE's default.
	MTU int
	// CIDR and Gateway are needed for static addresses.
	CIDR    netip.Prefix
	Gateway netip.Addr
	// DNS defaults to the Proxmox host's name servers.
	DNS []netip.Addr
	// SearchDomain defaults to the Proxmox host's.
	SearchDomain string
	// DHCP says that the guests' given addresses are reservations on the network's DHCP server.
	DHCP bool
	// Firewall is nil for none.
	Firewall *Firewall
}

// Firewall admits what K3s needs, and leaves everything else to a security group.
type Firewall struct {
	Group string
	// Peers holds the addresses of all of the cluster's nodes.
	Peers []netip.Prefix
	// Admins may reach SSH and the Kubernetes API. Default: anyone.
	Admins []netip.Prefix
}

// Guest is one virtual machine or container.
type Guest struct {
	Name string
	// Login's user is ignored for a container, whose login is root.
	Login machine.Login
	VMID  int
	// Node is the Proxmox host that runs it, and Datastore the storage of its disks.
	Node, Datastore string
	// Container is nil for a VM.
	Container *Container
	// Plain marks a guest that runs no K3s. It gets neither K3s's firewall rules nor the container features that K3s needs.
	Plain bool

	MAC string
	// Address is required for a container. A VM without one gets its address by DHCP, and the guest agent reports it.
	Address netip.Addr
	// AddressPending says that the guest will have an Address, which this preview does not know yet.
	AddressPending bool
	// VIP is optional: an address that the guest shares with others by VRRP.
	VIP netip.Addr
	// LastAddress is optional: the address that was last discovered. It is used while the guest agent does not answer.
	LastAddress string

	// Interfaces are eth1 and those after it. A VM that has some needs an Address.
	Interfaces []Interface

	// Template, CPUType, Machine, UEFI, PCI and USB are optional, and for VMs only. The first two override the fleet's.
	// Guests that share a template must give the same Template.
	Template *Template
	CPUType  string
	// Machine is a machine type, such as q35.
	Machine string
	// UEFI rebuilds the VM whenever it changes.
	UEFI     bool
	PCI, USB []Device

	// Tags are in lower case. Without any, the guest keeps those that it is given by hand.
	Tags []string
	// Pool is optional, and must already exist. Changing it rebuilds a container.
	Pool string
	// Startup is optional.
	Startup *Startup

	CPUs, MemoryMiB, DiskGiB int
	// DataDisks must keep their order: a VM is rebuilt when a disk moves to another position.
	DataDisks []DataDisk
	// Generation rebuilds the machine whenever it changes. Data disks stay.
	Generation int
	// Protect guards the machine against deletion and replacement.
	Protect bool
	// After is optional. It must finish before the machine is restarted or replaced. That is how a rolling update drains the node first.
	After pulumi.ResourceArrayInput
}

// Interface is a further network interface, with a static address and no gateway.
type Interface struct {
	Bridge, MAC string
	// VLAN and MTU are as in a Network.
	VLAN, MTU int
	// Address has the length of its network's prefix.
	Address netip.Prefix
	// Unfiltered exempts it from the network's Firewall.
	Unfiltered bool
}

// Device is a PCI or USB device of a Proxmox host. It has either a Mapping or an ID, which only root@pam may use.
type Device struct{ Mapping, ID string }

// Startup places a guest among those that its host starts at boot. A delay of zero is Proxmox VE's default.
type Startup struct {
	Order              int
	UpDelay, DownDelay time.Duration
}

// Container holds what only an LXC guest has.
type Container struct {
	SwapMiB int
	// Privileged lifts all confinement: root in the container is then root on the Proxmox host.
	Privileged bool
}

// DataDisk is a volume that outlives its guest's rebuilds.
type DataDisk struct {
	// Name holds at most 16 bytes.
	Name string
	GiB  int
	// Mount is empty for a raw disk, which only a VM can have.
	Mount string
}
