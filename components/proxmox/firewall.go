package proxmox

import (
	"net/netip"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/providers/proxmoxve/firewall"
)

// addFirewall registers a guest's rules, and then switches its firewall on.
func (b *builder) addFirewall(guest Guest, id pulumi.IntOutput) ([]pulumi.Resource, error) {
	wall := b.args.Network.Firewall
	if wall == nil {
		return nil, nil
	}
	var vmID, containerID pulumi.IntInput = id, nil
	if guest.Container != nil {
		vmID, containerID = nil, id
	}
	// A guest takes its firewall with it, and its replacement has the same ID, which the plugin sees as no change.
	withGuest := pulumi.Composite(b.onProxmox, pulumi.DeleteBeforeReplace(true), pulumi.ReplaceOnChanges([]string{"vmId", "containerId"}))
	rules, err := firewall.NewRulesLegacy(b.ctx, b.childName(guest), &firewall.RulesLegacyArgs{
		NodeName: pulumi.String(guest.Node), VmId: vmID, ContainerId: containerID,
		Rules: wall.rules(),
	}, withGuest)
	if err != nil {
		return nil, err
	}
	options, err := firewall.NewOptionsLegacy(b.ctx, b.childName(guest), &firewall.OptionsLegacyArgs{
		NodeName: pulumi.String(guest.Node), VmId: vmID, ContainerId: containerID,
		Enabled:      pulumi.Bool(true),
		Dhcp:         pulumi.Bool(b.args.Network.usesDHCP(guest)),
		Ndp:          pulumi.Bool(true),
		InputPolicy:  pulumi.String("DROP"),
		OutputPolicy: pulumi.String("ACCEPT"),
	}, withGuest, pulumi.DependsOn([]pulumi.Resource{rules}))
	return []pulumi.Resource{rules, options}, err
}

// rules come before the group, which may well drop what guests send each other.
func (f *Firewall) rules() []firewall.RulesLegacyRuleArgs {
	accept := func(direction, protocol, ports, purpose string) firewall.RulesLegacyRuleArgs {
		return firewall.RulesLegacyRuleArgs{
			Type: pulumi.String(direction), Action: pulumi.String("ACCEPT"), Proto: pulumi.String(protocol),
			Dport: pulumi.String(ports), Comment: pulumi.String("Keelson: " + purpose),
		}
	}
	admin := accept("in", "tcp", "22,6443", "SSH and the Kubernetes API")
	admin.Source = addressList(f.Admins)
	rules := []firewall.RulesLegacyRuleArgs{admin}
	for _, traffic := range []struct{ protocol, ports, purpose string }{
		{"tcp", "2379:2380,5001,6443,10250", "etcd, registry mirror, API and kubelet"},
		{"udp", "8472,51820:51821", "flannel"},
	} {
		in, out := accept("in", traffic.protocol, traffic.ports, traffic.purpose), accept("out", traffic.protocol, traffic.ports, traffic.purpose)
		in.Source, out.Dest = addressList(f.Peers), addressList(f.Peers)
		rules = append(rules, in, out)
	}
	return append(rules, firewall.RulesLegacyRuleArgs{SecurityGroup: pulumi.String(f.Group)})
}

// addressList returns nil for any address, as Proxmox VE refuses a range of /0.
func addressList(ranges []netip.Prefix) pulumi.StringInput {
	var texts []string
	for _, prefix := range ranges {
		if prefix.Bits() == 0 {
			return nil
		}
		texts = append(texts, prefix.String())
	}
	if texts == nil {
		return nil
	}
	return pulumi.String(strings.Join(texts, ","))
}
