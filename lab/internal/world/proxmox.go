package world

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"net/netip"
	"os"
	"slices"

	"github.com/keelson/keelson/lab/internal/run"
	"github.com/keelson/keelson/stacks/config"
)

var (
	//go:embed proxmoxhost.sh
	proxmoxHostScript string
	//go:embed proxmoxdhcp.sh
	proxmoxDHCPScript string
)

const madeUpToken = "lab@pve!lab=made-up-token"

// ProxmoxCluster describes the Proxmox VE cluster as it was before the stack. It has only what the stack files have named.
type ProxmoxCluster struct {
	Endpoint, Token, Username, Password string
	SelfSigned                          bool

	// Grants holds the login's privileges by path. Nil grants all privileges.
	Grants map[string][]string

	Nodes []string
	// StorageTypes holds the type of each storage that is not "dir", such as zfspool or nfs.
	StorageTypes map[string]string
	// DiskStorages hold guests' disks, and FileStorages everything else.
	DiskStorages, FileStorages []string
	Templates                  map[int]ProxmoxTemplate
	ContainerTemplates         []string
	// AgentImages are the URLs of images that run the guest agent.
	AgentImages []string

	Pools []string
	// Mappings lists the hosts that have a device for each resource mapping. Its keys have the form pci/gpu.
	Mappings map[string][]string

	// Bridges holds the MTU of each. The bridge vmbr0 exists regardless.
	Bridges map[string]int
	// Bridge and VLAN identify the network that has CIDR and a router.
	Bridge  string
	VLAN    int
	CIDR    netip.Prefix
	Gateway netip.Addr
	// SecurityGroups each drop all inbound traffic, and all outbound traffic to the LAN.
	SecurityGroups []string
}

// ProxmoxTemplate is a VM template that was made by hand.
type ProxmoxTemplate struct {
	Node, Storage string
	GuestAgent    bool
	// MissesIDE marks a system that does not find a cloud-init drive on IDE.
	MissesIDE bool
	// Settings override the template's defaults. They have the form of the plugin's inputs.
	Settings json.RawMessage `json:",omitempty"`
}

// ProxmoxEnv returns this process's PROXMOX_VE_* variables, with made-up values for the credentials.
func ProxmoxEnv() (variables []string) {
	madeUp := map[string]string{"API_TOKEN": madeUpToken, "PASSWORD": "made-up-password"}
	for _, name := range []string{"ENDPOINT", "INSECURE", "USERNAME", "PASSWORD", "API_TOKEN"} {
		if value := os.Getenv("PROXMOX_VE_" + name); value != "" {
			variables = append(variables, "PROXMOX_VE_"+name+"="+cmp.Or(madeUp[name], value))
		}
	}
	return variables
}

// Proxmox returns the lab's cluster, which is empty before the first boot.
func (w *World) Proxmox() (ProxmoxCluster, error) {
	cluster := ProxmoxCluster{StorageTypes: map[string]string{}, Templates: map[int]ProxmoxTemplate{}, Mappings: map[string][]string{}, Bridges: map[string]int{}}
	saved, err := os.ReadFile(w.Path("proxmox", "cluster.json"))
	if errors.Is(err, os.ErrNotExist) {
		return cluster, nil
	}
	return cluster, cmp.Or(err, json.Unmarshal(saved, &cluster))
}

// SaveProxmox replaces the lab's cluster.
func (w *World) SaveProxmox(cluster ProxmoxCluster) error {
	saved, err := json.Marshal(cluster)
	return cmp.Or(err, run.WriteFile(w.Path("proxmox", "cluster.json"), string(saved), 0o600))
}

func (w *World) bootProxmox(ctx context.Context, cfg *config.Config) error {
	if cfg.Proxmox == nil {
		return nil
	}
	cluster, err := w.Proxmox()
	if err != nil {
		return err
	}
	cluster.addExpected(cfg)
	if err := cmp.Or(w.SaveProxmox(cluster), cluster.lan().create(ctx)); err != nil {
		return err
	}
	if err := w.serveProxmoxDHCP(ctx, cfg, cluster.lan()); err != nil || cfg.Proxmox.SSH == nil {
		return err
	}
	for name := range cfg.Proxmox.SSH.Hosts {
		if err := w.bootProxmoxHost(ctx, cfg, name); err != nil {
			return fmt.Errorf("starting the Proxmox host %s: %w", name, err)
		}
	}
	return nil
}

func include(list *[]string, item string) {
	if item != "" && !slices.Contains(*list, item) {
		*list = append(*list, item)
	}
}

// addExpected adds what a stack file expects to exist, and keeps what earlier files have added.
func (c *ProxmoxCluster) addExpected(cfg *config.Config) {
	section := cfg.Proxmox
	c.Endpoint, c.SelfSigned = section.Endpoint, section.Insecure
	c.Token, c.Username, c.Password = string(section.APIToken), section.Username, string(section.Password)
	include(&c.Nodes, section.Node)
	include(&c.DiskStorages, section.Datastore)
	include(&c.FileStorages, section.FileDatastore)
	include(&c.ContainerTemplates, section.ContainerTemplate)
	include(&c.SecurityGroups, section.Network.FirewallGroup)
	c.addTemplate(section.Template, section.Datastore)
	c.addBridge(section.Network.Bridge, section.Network.MTU)

	inside := netip.MustParseAddr("192.168.100.2")
	for _, node := range cfg.NodesOn(config.ProviderProxmox) {
		include(&c.Nodes, node.Proxmox.Node)
		include(&c.DiskStorages, node.Proxmox.Datastore)
		c.addHardware(node.Proxmox)
		inside = cmp.Or(node.Address.IP, inside)
	}
	if cidr := section.Network.CIDR; cidr.IsValid() && !cidr.Contains(inside) {
		inside = cidr.Addr().Next().Next()
	}
	l := lanOf(cfg, inside)
	c.Bridge, c.VLAN, c.CIDR, c.Gateway = section.Network.Bridge, section.Network.VLAN, l.prefix, l.gateway
}

func (c *ProxmoxCluster) addTemplate(template *config.ProxmoxTemplate, datastore string) {
	if template == nil {
		return
	}
	include(&c.Nodes, template.Node)
	made := c.Templates[*template.VMID]
	made.Node, made.Storage, made.GuestAgent = template.Node, cmp.Or(made.Storage, datastore), template.GuestAgent
	if template.Shared {
		c.StorageTypes[made.Storage] = cmp.Or(c.StorageTypes[made.Storage], "nfs")
	}
	if template.Image == "" {
		c.Templates[*template.VMID] = made
		include(&c.DiskStorages, made.Storage)
	} else if template.GuestAgent {
		include(&c.AgentImages, template.Image)
	}
}

func (c *ProxmoxCluster) addBridge(name string, mtu int) {
	c.Bridges[name] = max(c.Bridges[name], mtu, ethernetMTU)
}

func (c *ProxmoxCluster) addHardware(guest *config.ProxmoxNode) {
	c.addTemplate(guest.Template, guest.Datastore)
	include(&c.Pools, guest.Pool)
	for _, card := range guest.InterfaceList() {
		c.addBridge(card.Bridge, card.MTU)
	}
	for bus, devices := range map[string][]config.HostDevice{"pci/": guest.PCIDevices(), "usb/": guest.USBDevices()} {
		for _, device := range devices {
			if hosts := c.Mappings[bus+string(device)]; device.IsMapping() {
				include(&hosts, guest.Node)
				c.Mappings[bus+string(device)] = hosts
			}
		}
	}
}

func (c ProxmoxCluster) lan() lan { return lan{c.CIDR, c.Gateway} }

// serveProxmoxDHCP is the router's DHCP server, with the reservations that the stack file says it has.
func (w *World) serveProxmoxDHCP(ctx context.Context, cfg *config.Config, l lan) error {
	dir, wanted := w.Path("proxmox", "dhcp"), false
	for _, node := range cfg.NodesOn(config.ProviderProxmox) {
		wanted = wanted || node.Address.DHCP || cfg.Proxmox.Network.DHCP
		if cfg.Proxmox.Network.DHCP && node.Address.IP.IsValid() {
			if err := run.WriteFile(dir+"/hosts/"+node.Name, fmt.Sprintf("%s,%s\n", node.MAC, node.Address.IP), 0o644); err != nil {
				return err
			}
		}
	}
	if !wanted || run.Exists(dir+"/pid") {
		return nil
	}
	first, last := dhcpRange(cfg, l)
	_, err := run.Output(run.Script(ctx, proxmoxDHCPScript, w.Tools.Images+"/hypervisor", dir, l.bridge(), fmt.Sprintf("%s,%s", first, last)))
	return err
}

// ProxmoxHostDir returns the folder of a host's container settings (conf), running containers (lxc) and kernel state (kernel).
func (w *World) ProxmoxHostDir(node string) (string, error) {
	dir := w.Path("proxmox", "hosts", node)
	return dir, cmp.Or(os.MkdirAll(dir+"/conf", 0o755), os.MkdirAll(dir+"/lxc", 0o755), os.MkdirAll(dir+"/kernel", 0o755))
}

// bootProxmoxHost starts a container that serves SSH for a Proxmox host. The guests are separate containers, not nested in it.
func (w *World) bootProxmoxHost(ctx context.Context, cfg *config.Config, name string) error {
	login := cfg.Proxmox.SSH
	address, err := w.resolve(login.Hosts[name].Address, netip.AddrFrom4([4]byte{198, 18, 1, byte(20 + crc32.ChecksumIEEE([]byte(name))%200)}))
	if err != nil {
		return err
	}
	h := host{name: name, address: address, lan: lanOf(cfg, address), login: config.NodeSSH{User: login.User, Port: login.Port, HostKey: login.Hosts[name].HostKey}}
	if login.Password == "" || login.PrivateKey != "" {
		h.keys = w.authorizedKeys(login.PrivateKey)
	}
	c := w.container(h)
	if !c.Exists() {
		if err := w.setUpProxmoxHost(c, name); err != nil {
			return err
		}
	}
	if err := cmp.Or(w.start(ctx, h), w.await(ctx, h)); err != nil || login.Password == "" {
		return err
	}
	return batch(ctx, []string{login.User + ":" + string(login.Password)}, "chroot", c.Root(), "chpasswd")
}

func (w *World) setUpProxmoxHost(c Container, name string) error {
	dir, err := w.ProxmoxHostDir(name)
	for _, program := range []string{"pct", "modprobe", "sysctl", "boot-kernel"} {
		err = errors.Join(err, c.AddFile("/usr/local/sbin/"+program, proxmoxHostScript, 0o755))
	}
	return errors.Join(err,
		os.MkdirAll(dir+"/snippets", 0o755),
		c.SetOptions("proxmox", "--bind="+dir+"/conf:/etc/pve/lxc", "--bind="+dir+"/lxc:/var/lib/lxc",
			"--bind="+dir+"/kernel:/opt/kernel", "--bind="+dir+"/snippets:/var/lib/vz/snippets"),
		c.AddFile("/etc/ssh/sshd_config.d/root.conf", "PermitRootLogin yes\n", 0o644),
		c.AddFile("/etc/systemd/system/ssh.service.d/kernel.conf", "[Service]\nExecStartPre=/usr/local/sbin/boot-kernel\n", 0o644))
}

// Filter replaces the rules of the hypervisor's firewall for a container. The container's own iptables does not show them.
func (c Container) Filter(ctx context.Context, rules ...string) error {
	return batch(ctx, append([]string{"add table inet outside", "delete table inet outside", "table inet outside {"}, append(rules, "}")...),
		"nsenter", "--net=/run/netns/"+c.Namespace(), "nft", "-f", "-")
}
