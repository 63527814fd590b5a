package verify

import (
	"slices"
	"strings"

	"github.com/keelson/keelson/internal/sorted"
	"github.com/keelson/keelson/stacks/config"
)

// This file holds the remedies that differ from node to node, mostly with its provider.

const applyRemedy = "Run `pulumi up` until it succeeds, or check out the stack file that was last applied."

// refreshOracle leaves out the Kubernetes resources, whose refresh fails while the API cannot be reached.
const refreshOracle = "`pulumi refresh --target '**:oci:**'` and then `pulumi up`"

func (o *observations) provider(name string) config.Provider {
	return config.Provider(o.out.Nodes[name].Provider)
}

// withOfflineHint wraps a remedy that needs an update to run on the node, which skips an offline node.
func (o *observations) withOfflineHint(name, remedy string) string {
	if node, _ := o.nodeConfig(name); node.Offline {
		return "First remove `offline` from the node. " + remedy
	}
	return remedy
}

func (o *observations) reapplyRemedy(name string) string {
	return o.withOfflineHint(name, "Change host.reapply, for the stack or the node, and run `pulumi up`.")
}

func (o *observations) restartK3s(name string) string {
	if o.isServer(name) {
		return "`systemctl restart k3s` there, on one server at a time"
	}
	return "`systemctl restart k3s-agent` there"
}

// rebuildRemedy is the last resort, and says what it costs.
func (o *observations) rebuildRemedy(name string) string {
	switch {
	case o.isServer(name) && len(o.cfg.Servers()) == 1:
		return "As the only server, it can be rebuilt only from a snapshot: raise its generation and set k3s.restore."
	case o.provider(name) == config.ProviderExisting:
		return "If nothing helps, raise its generation, which uninstalls K3s there, with its local volumes, and installs it again."
	}
	return "If nothing helps, raise its generation, which replaces the machine and keeps its data disks."
}

func (o *observations) deadMachineRemedy(name string) string {
	if node, _ := o.nodeConfig(name); node.Offline {
		return "It is marked offline. Bring it back and remove that key, or remove the node."
	}
	switch o.provider(name) {
	case config.ProviderOCI:
		return "Run " + refreshOracle + ", which starts a stopped instance and recreates a terminated one."
	case config.ProviderProxmox:
		return "Start the guest in Proxmox VE. If it was deleted, run `pulumi refresh --target '**:proxmox:**'` and then `pulumi up`."
	case config.ProviderLibvirt:
		return "Run `pulumi refresh --target '**:libvirt:**'` and then `pulumi up`, which starts a stopped domain and recreates a deleted one."
	}
	return "Start the machine. If it is lost, give the node another host's address, or remove it; `offline: true` lets other nodes change meanwhile."
}

// movedRemedy is for a node that is no longer at the address in the outputs.
func (o *observations) movedRemedy(name string) string {
	if node, _ := o.nodeConfig(name); node.Address.IP.IsValid() && o.provider(name) != config.ProviderOCI {
		return "If the machine has another address now, give it back the one in the stack file."
	}
	return "If the machine has another address now, give it the old one back, or run `pulumi up --refresh`, which follows it; etcd cannot follow a server's private address."
}

// accessRemedy is for a port of these nodes, or of their balancer, that the operator cannot reach.
func (o *observations) accessRemedy(names ...string) string {
	var remedies []string
	for _, name := range names {
		switch provider := o.provider(name); {
		case provider == config.ProviderOCI:
			remedies = append(remedies, "Check that oci.adminCidrs includes your address; "+refreshOracle+" put back a security rule that was tightened by hand.")
		case provider == config.ProviderProxmox && o.hasProxmoxFirewall():
			remedies = append(remedies, "Check that proxmox.network.adminCidrs includes your address; `pulumi up --refresh` puts back a guest's firewall rules.")
		default:
			remedies = append(remedies, "Check the routes, proxies and firewalls between you and the nodes.")
		}
	}
	return strings.Join(sortedSet(remedies), " ")
}

func (o *observations) apiAccessRemedy() string {
	servers := slices.DeleteFunc(sorted.Keys(o.out.Nodes), func(name string) bool { return !o.isServer(name) })
	remedy := o.accessRemedy(servers...)
	if slices.ContainsFunc(o.cfg.Servers(), func(n config.Node) bool { return len(o.cfg.HostOf(n).AdminCIDRs) > 0 }) {
		remedy += " Check that host.adminCidrs includes your address."
	}
	return remedy
}

func (o *observations) hasProxmoxFirewall() bool {
	return o.cfg.Proxmox != nil && o.cfg.Proxmox.Network.FirewallGroup != ""
}

// blockedRemedy is for traffic that does not reach these nodes from others.
func (o *observations) blockedRemedy(names []string) string {
	remedy := "For a host's own firewall, change host.reapply and run `pulumi up`, which opens K3s's ports in ufw, iptables and nftables; " +
		"your own rule that denies a port or an address still applies, so delete it."
	isOn := func(provider config.Provider) bool {
		return slices.ContainsFunc(names, func(name string) bool { return o.provider(name) == provider })
	}
	switch {
	case isOn(config.ProviderOCI):
		return "`pulumi up --refresh` puts back a security rule that was changed by hand. " + remedy
	case isOn(config.ProviderProxmox) && o.hasProxmoxFirewall():
		return "`pulumi up --refresh` puts back a guest's firewall rules. " + remedy
	}
	return "Open those ports in the firewalls between the nodes. " + remedy
}

func (o *observations) unmountedRemedy(node config.Node) string {
	mount := o.reapplyRemedy(node.Name) + " That mounts it, once you have moved away what has been written there meanwhile."
	switch {
	case node.Provider == config.ProviderExisting:
		return "Check that its device is attached. " + mount
	case node.Provider == config.ProviderProxmox && node.Proxmox.Kind == config.GuestContainer:
		return "Proxmox VE mounts it as the container starts. If its mount point was removed, `pulumi up --refresh` puts that back; else run `pct reboot VMID`."
	}
	return "If the disk was detached, `pulumi up --refresh` attaches it. " + mount
}
