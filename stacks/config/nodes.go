package config

import (
	"cmp"
	"net/netip"
)

// Node is one machine of the cluster.
type Node struct {
	// Name is its name in Kubernetes and in the outputs.
	Name string
	NodeSpec
	// MACIsDerived says that the stack file gives no mac, so that MAC follows from the names of cluster and node.
	MACIsDerived bool

	pool      path
	overrides map[string]any
}

// NodeSpec holds the keys that describe a node.
type NodeSpec struct {
	// Role is the node's role in K3s. With none, Keelson creates a plain machine and runs nothing on it. Required.
	Role Role `json:"role"`
	// Provider says what creates the machine; existing means a host that you provide. Default: the only provider with a section, or existing if
	// there is none.
	Provider Provider `json:"provider"`
	// Address is the node's internal IPv4 address, or dhcp to use the one that DHCP assigns. Default: allocated by the provider or by NetBox.
	Address Address `json:"address"`
	// PublicAddress is the address at which Pulumi and kubectl reach an existing host, if that differs from address.
	PublicAddress netip.Addr `json:"publicAddress"`
	// MAC is the MAC address of a machine that Keelson creates. Default: derived from the names of the cluster and the node.
	MAC MAC `json:"mac"`
	// CPUs is the number of virtual CPUs. Default: 2.
	CPUs *int `json:"cpus"`
	// Memory is the machine's memory. Default: 2GiB.
	Memory *Size `json:"memory"`
	// Disk is the size of the system disk. Default: 20GiB.
	Disk *Size `json:"disk"`
	// DataDisks are additional disks, by name. They are mounted before K3s starts, and kept when the machine is rebuilt.
	DataDisks map[string]DataDisk `json:"dataDisks"`
	// DataDir is K3s's data directory, which holds images, etcd and local-path volumes. It may be on a data disk. To change it, also change
	// generation. Default: /var/lib/rancher/k3s.
	DataDir string `json:"dataDir"`
	// Host adds to the stack's host section for this node. A file or sysctl of the same name replaces the stack's.
	Host Host `json:"host"`
	// Labels are the Node's labels.
	Labels map[string]string `json:"labels"`
	// Annotations are the Node's annotations. They are stored unencrypted.
	Annotations map[string]Text `json:"annotations"`
	// Taints are the Node's taints, each as key=value:Effect or key:Effect.
	Taints []Taint `json:"taints"`
	// K3sConfig overrides k3s.serverConfig or k3s.agentConfig for this node.
	K3sConfig map[string]any `json:"k3sConfig"`
	// Generation rebuilds the node whenever this number changes. Data disks are kept.
	Generation int `json:"generation"`
	// Adopt takes over the K3s that already runs on an existing host, and keeps its data and pods.
	Adopt bool `json:"adopt"`
	// Uninstall uninstalls K3s from an adopted node when the node is removed or the stack is destroyed. Default: K3s is left running.
	Uninstall bool `json:"uninstall"`
	// Offline marks a node whose machine is down. Keelson runs nothing on it, not even the uninstall when the node is removed.
	Offline bool `json:"offline"`
	// SSH overrides the ssh section for this node.
	SSH NodeSSH `json:"ssh"`
	// Libvirt overrides the libvirt section's image for this node.
	Libvirt *LibvirtNode `json:"libvirt"`
	// OCI holds the node's settings in Oracle Cloud.
	OCI *OCINode `json:"oci"`
	// Proxmox holds the node's settings in Proxmox VE.
	Proxmox *ProxmoxNode `json:"proxmox"`
}

// Role is what a node does in K3s.
type Role string

// The roles.
const (
	Server Role = "server"
	Agent  Role = "agent"
	// None is a plain machine: it is created and exported, and nothing is run on it.
	None Role = "none"
)

// UnmarshalText also takes the names that other installers use.
func (r *Role) UnmarshalText(text []byte) error {
	synonyms := map[string]Role{"master": Server, "control-plane": Server, "controlplane": Server, "worker": Agent}
	return parseChoice(r, text, synonyms, Server, Agent, None)
}

// createdUser is the login that cloud-init makes on a created machine, whatever the image's own is.
const createdUser = "keelson"

func (cfg *Config) checkNode(c *checker, n *Node) {
	c.require(n.at("role"), n.Role != "", "write server, agent or none")
	c.checkRange(n.at("generation"), n.Generation, 0, 1_000_000)
	if n.Role != None {
		n.K3sConfig = c.checkK3sSettings(n.at("k3sConfig"), n.K3sConfig)
		c.checkLabels(n.Labels, func(key string) path { return n.at("labels", key) })
		n.checkAnnotations(c)
		n.checkTaints(c)
		n.Host.check(c, locator(n.at).below("host"))
	}
	if !cfg.chooseProvider(c, n) {
		return
	}
	if n.Role == None {
		n.checkPlain(c)
	}
	n.refuseOtherProviders(c)
	n.checkDataDisks(c)
	n.checkDataDir(c)

	sshKey := func(key string) path { return n.at("ssh", key) }
	if n.Provider == ProviderExisting {
		n.checkExisting(c)
		n.SSH.check(c, sshKey, cfg.SSH.User, *cfg.SSH.Port)
		return
	}
	n.checkCreated(c, cfg.Name)
	cfg.leaveToNetBox(c, n)
	user := cmp.Or(cfg.SSH.User, createdUser)
	n.SSH.check(c, sshKey, user, defaultSSHPort)
	cfg.sections()[n.Provider].checkNode(c, n, user)
}

func (n *Node) checkExisting(c *checker) {
	if n.Address.DHCP {
		c.Fault(n.at("address"), `"dhcp" cannot find an existing host; write its private IPv4 address`)
	}
	c.require(n.at("address"), n.Address.IP.IsValid(), "give the existing host's private IPv4 address, or add a provider section to create it")
	const reason = "has no effect on an existing host"
	c.refuse(n.at("mac"), n.MAC != "", reason)
	c.refuse(n.at("cpus"), n.CPUs != nil, reason)
	c.refuse(n.at("memory"), n.Memory != nil, reason)
	c.refuse(n.at("disk"), n.Disk != nil, reason)
}

func (n *Node) checkCreated(c *checker, cluster string) {
	const reason = "applies only to an existing host"
	// The name becomes the machine's host name, and so takes no dots. Any other fault in it has been reported with its pool.
	if isNodeName(n.Name) && n.pool == keyPath("nodes", n.Name) {
		c.checkName(n.pool, n.Name, maxLabelLength)
	}
	c.refuse(n.at("adopt"), n.Adopt, reason)
	c.refuse(n.at("uninstall"), n.Uninstall, reason)
	c.refuse(n.at("publicAddress"), n.PublicAddress.IsValid(), reason)
	c.refuse(n.at("ssh", "host"), n.SSH.Host != "", reason)
	c.refuse(n.at("ssh", "port"), n.SSH.Port != nil, reason)
	c.refuse(n.at("ssh", "hostKey"), n.SSH.HostKey != "", reason)
	c.refuse(n.at("ssh", "privateKey"), n.SSH.PrivateKey != "", reason)

	minMemory, minDisk, defaultDisk, user := 512*MiB, 4*GiB, 20*GiB, "K3s"
	switch n.Role {
	case Server:
		minMemory = GiB
	case None:
		minMemory, minDisk, user = 128*MiB, GiB, "a system"
	}
	if n.Provider == ProviderOCI {
		c.refuse(n.at("mac"), n.MAC != "", "is chosen by Oracle")
		n.refuseFixedSize(c)
		defaultDisk = 50 * GiB
	} else if n.MAC == "" {
		n.MAC, n.MACIsDerived = stableMAC(cluster, n.Name), true
	}
	c.defaultInt(n.at("cpus"), &n.CPUs, 2, 1, 512)
	c.defaultSize(n.at("memory"), &n.Memory, 2*GiB, minMemory, user)
	c.defaultSize(n.at("disk"), &n.Disk, defaultDisk, minDisk, user)
}

func (c *checker) defaultSize(at path, size **Size, fallback, least Size, user string) {
	if *size == nil {
		*size = &fallback
	}
	if **size < least {
		c.Fault(at, "%s is too small for %s; use at least %s", **size, user, least)
	}
}
