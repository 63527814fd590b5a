package proxmox

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/providers/proxmoxve/firewall"
)

// addFirewall registers a guest's rules, and then switches its firewall on.
func (b *builder) addFirewall(guest Guest, id pulumi.IntOutput, notes pulumi.StringPtrOutput) ([]pulumi.Resource, error) {
	settings := b.args.Network.Firewall
	if settings == nil {
		return nil, nil
	}
	var vmID, containerID pulumi.IntInput = id, nil
	if guest.Container != nil {
		vmID, containerID = nil, id
	}
	// Deleting a guest deletes its firewall. The replacement has the same VM ID, so the plugin would see no change and not recreate it.
	withGuest := pulumi.Composite(b.onProxmox, pulumi.DeleteBeforeReplace(true), pulumi.ReplaceOnChanges([]string{"vmId", "containerId"}))
	// After a manual deletion Pulumi creates the guest instead of replacing it, and a refresh does not notice that its firewall options are gone.
	// Only the new serial shows that the firewall must be created again.
	serial := notes.ApplyT(serialOf)
	// A trigger that is nil, or was nil before, replaces nothing. That suits the rules, whose replacement leaves a gap in the firewall.
	// The options can be replaced without a gap, so their trigger is never nil.
	serialOrNone := notes.ApplyT(func(notes *string) string { return *cmp.Or(serialOf(notes), new("none")) })
	rules, err := firewall.NewRulesLegacy(b.ctx, b.childName(guest), &firewall.RulesLegacyArgs{
		NodeName: pulumi.String(guest.Node), VmId: vmID, ContainerId: containerID,
		Rules: settings.rules(guest),
	}, withGuest, pulumi.ReplacementTrigger(serial))
	if err != nil {
		return nil, err
	}
	// The IP filter would drop what a guest sends from its virtual IP. The option is set explicitly, because the plugin enforces only those that are set.
	var ipFilter pulumi.BoolInput
	if guest.VIP.IsValid() {
		ipFilter = pulumi.Bool(false)
	}
	options, err := firewall.NewOptionsLegacy(b.ctx, b.childName(guest), &firewall.OptionsLegacyArgs{
		NodeName: pulumi.String(guest.Node), VmId: vmID, ContainerId: containerID,
		Enabled:      pulumi.Bool(true),
		Dhcp:         pulumi.Bool(b.args.Network.usesDHCP(guest)),
		Ndp:          pulumi.Bool(true),
		Radv:         pulumi.Bool(false),
		Ipfilter:     ipFilter,
		InputPolicy:  pulumi.String("DROP"),
		OutputPolicy: pulumi.String("ACCEPT"),
	}, withGuest, pulumi.ReplacementTrigger(serialOrNone), pulumi.DependsOn([]pulumi.Resource{rules}))
	return []pulumi.Resource{rules, options}, err
}

// rules puts Keelson's rules before the user's security group, which may drop traffic between guests.
func (f *Firewall) rules(guest Guest) (rules []firewall.RulesLegacyRuleArgs) {
	accept := func(direction, protocol, ports, purpose string) firewall.RulesLegacyRuleArgs {
		return firewall.RulesLegacyRuleArgs{
			Type: pulumi.String(direction), Action: pulumi.String("ACCEPT"), Proto: pulumi.String(protocol),
			Dport: pulumi.String(ports), Comment: pulumi.String("Keelson: " + purpose),
		}
	}
	group := firewall.RulesLegacyRuleArgs{SecurityGroup: pulumi.String(f.Group)}
	admin := accept("in", "tcp", "22,6443", "SSH and the Kubernetes API")
	if guest.Plain {
		admin = accept("in", "tcp", "22", "SSH")
	}
	for _, admins := range addressLists(f.Admins) {
		admin.Source = admins
		rules = append(rules, admin)
	}
	if guest.Plain {
		return append(rules, group)
	}
	for _, peers := range addressLists(f.Peers) {
		for _, traffic := range []struct{ protocol, ports, purpose string }{
			{"tcp", "2379:2380,5001,6443,10250", "etcd, registry mirror, API and kubelet"},
			{"udp", "8472,51820:51821", "flannel"},
		} {
			in, out := accept("in", traffic.protocol, traffic.ports, traffic.purpose), accept("out", traffic.protocol, traffic.ports, traffic.purpose)
			in.Source, out.Dest = peers, peers
			rules = append(rules, in, out)
		}
	}
	if guest.VIP.IsValid() {
		rules = append(rules, f.vrrpRules()...)
	}
	return append(rules, group)
}

// vrrpRules allow the VRRP advertisements. They go to a link-local multicast group, and so match none of the rules for peers.
func (f *Firewall) vrrpRules() (rules []firewall.RulesLegacyRuleArgs) {
	accept := func(direction string, source pulumi.StringInput) firewall.RulesLegacyRuleArgs {
		return firewall.RulesLegacyRuleArgs{
			Type: pulumi.String(direction), Action: pulumi.String("ACCEPT"), Proto: pulumi.String("vrrp"),
			Source: source, Dest: pulumi.String("224.0.0.0/24"), Comment: pulumi.String("Keelson: the API's virtual IP"),
		}
	}
	for _, peers := range addressLists(f.Peers) {
		rules = append(rules, accept("in", peers))
	}
	return append(rules, accept("out", nil))
}

// addressLists joins ranges into lists that are each short enough for one rule.
// A single nil means any address, because Proxmox VE refuses the range 0.0.0.0/0.
func addressLists(ranges []netip.Prefix) (lists []pulumi.StringInput) {
	const longest = 512
	if len(ranges) == 0 || slices.ContainsFunc(ranges, func(p netip.Prefix) bool { return p.Bits() == 0 }) {
		return []pulumi.StringInput{nil}
	}
	list := ranges[0].String()
	for _, prefix := range ranges[1:] {
		if longer := list + "," + prefix.String(); len(longer) <= longest {
			list = longer
			continue
		}
		lists = append(lists, pulumi.String(list))
		list = prefix.String()
	}
	return append(lists, pulumi.String(list))
}
