package k3s

import (
	_ "embed"
	"encoding/binary"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/bootstrap/remote"
	"github.com/keelson/keelson/internal/sorted"
)

// The virtual IP adds two steps to each server: vip-check before any host changes, and vip-release at the very end.
// A server starts holding a new address in its apply step, and keeps a former one until its vip-release step.
// So wherever an update fails, every address that an agent or a kubeconfig still uses is served.

var (
	//go:embed vip.sh
	vipSource string
	//go:embed vipcheck.sh
	vipCheckSource string
)

// vip is empty for a cluster without one.
func (p *plan) vip() string {
	if !p.args.VIP.IsValid() {
		return ""
	}
	return p.args.VIP.String()
}

// vipsOf returns each virtual IP that a server has had since it was installed, including the current one. All stay in its certificate:
// a former one is still in use when the server restarts, and dropping it later would cost another restart.
func (p *plan) vipsOf(name string) []string {
	i := slices.IndexFunc(p.servers, func(n *nodePlan) bool { return n.Name == name })
	if i < 0 {
		return nil
	}
	addresses := p.vip()
	if n := p.servers[i]; n.stored.hasJoined() && !n.rebuilt {
		addresses += " " + n.stored.installed().Values["VIPS"]
	}
	return slices.Compact(slices.Sorted(strings.FieldsSeq(addresses)))
}

func (p *plan) hasVIPPart(n *nodePlan) bool { return len(p.vipsOf(n.Name)) > 0 }

// isVIP reports whether an address on a host is the virtual IP, which a server may hold during its preflight, as before a rebuild.
func (p *plan) isVIP(n *nodePlan, address netip.Addr) bool {
	isFormer := n.stored.hasJoined() && n.stored.installed().Values["VIP"] == address.String()
	return isFormer || n.Server && address == p.args.VIP
}

// vrrpIdentity is what sets one address's adverts apart from all others on its network.
type vrrpIdentity struct {
	group    netip.Addr
	routerID int
	// password is no secret, as VRRP sends it in the clear. With it, keepalived drops the adverts for any other address.
	password string
}

// vrrpIdentityOf gives any two addresses in a /18 a different multicast group or router ID. The groups are link-local, so switches flood them
// despite IGMP snooping. They are also unassigned, so a router's own VRRP on 224.0.0.18 does not hear them.
func vrrpIdentityOf(vip netip.Addr) vrrpIdentity {
	const firstGroup, routerIDs, addressesInSlash18 = 160, 255, 1 << 14
	number := binary.BigEndian.Uint32(vip.AsSlice())
	position := int(number % addressesInSlash18)
	return vrrpIdentity{
		group:    netip.AddrFrom4([4]byte{224, 0, 0, byte(firstGroup + position/routerIDs)}),
		routerID: 1 + position%routerIDs,
		password: fmt.Sprintf("%08x", number),
	}
}

// vipValues are what vip.sh reads in a server's prepare and apply steps.
func (b *builder) vipValues(n *nodePlan) remote.Script {
	if !b.plan.hasVIPPart(n) {
		return remote.Script{}
	}
	script := values(pulumi.StringMap{
		"VIP": pulumi.String(b.plan.vip()),
		// No script reads it. The next plan does.
		"VIPS": pulumi.String(strings.Join(b.plan.vipsOf(n.Name), " ")),
	})
	if b.args.VIP.IsValid() {
		identity := vrrpIdentityOf(b.args.VIP)
		script.Values["VIP_GROUP"] = pulumi.String(identity.group.String())
		script.Values["VIP_ROUTER_ID"] = number(identity.routerID)
		script.Values["VIP_PASSWORD"] = pulumi.String(identity.password)
	}
	return script
}

// vipOnLead is the reconcile step's part.
func (b *builder) vipOnLead() remote.Script {
	if !b.plan.hasVIPPart(b.plan.lead) {
		return remote.Script{}
	}
	return remote.Script{Sources: []string{vipSource}, Values: pulumi.StringMap{"VIP": pulumi.String(b.plan.vip())}}
}

// checkVIP registers the checks of the servers whose hosts can be reached before the rollout. All other work waits for them.
func (b *builder) checkVIP() error {
	checks := []barrier{b.start}
	for _, n := range b.plan.servers {
		var host remote.Host
		address := n.PrivateIP
		switch {
		case n.Offline:
			continue
		case n.Borrowed || !b.plan.state.isInitialized():
			host = b.steps[n.Name].host
		case n.rolls() && !n.rebuilt && b.plan.answers(n.stored):
			host, address = n.stored.onHost().Login.AsHost(), pulumi.String(n.stored.address())
		default:
			continue
		}
		checked, err := b.addVIPCheck(n, host, address, b.start)
		if err != nil {
			return err
		}
		checks = append(checks, checked)
	}
	b.start = allOf(checks...)
	return nil
}

// addVIPCheck does nothing for a server that checkVIP has covered. So it is called for every node, after its preflight.
func (b *builder) addVIPCheck(n *nodePlan, host remote.Host, address pulumi.StringInput, after barrier) (_ barrier, err error) {
	steps := b.steps[n.Name]
	if !n.Server || !b.args.VIP.IsValid() || steps.vipCheck != nil {
		return after, nil
	}
	steps.vipCheck, err = b.addStep(b.stepName(n.Name, "vip-check"), after, remote.StepArgs{
		Host:     host,
		Script:   b.vipCheckScript(address),
		Subject:  n.Name,
		Create:   "check_vip",
		Triggers: pulumi.Array{pulumi.String(b.plan.vip()), pulumi.Int(n.Generation), pulumi.String(literal(n.PrivateIP))},
		Once:     true,
		Public:   true,
	})
	if err != nil {
		return after, err
	}
	return steps.vipCheck.Barrier(b.ctx), nil
}

func (b *builder) vipCheckScript(address pulumi.StringInput) remote.Script {
	isNew := true
	servers := map[string]bool{}
	for _, stored := range b.plan.state.nodes {
		if stored.isServer() {
			servers[stored.address()] = true
			isNew = isNew && (!stored.hasJoined() || stored.installed().Values["VIP"] != b.plan.vip())
		}
	}
	for _, n := range b.plan.servers {
		servers[literal(n.PrivateIP)] = true
	}
	delete(servers, "")
	return remote.Script{
		Sources: []string{ownerSource, vipCheckSource},
		Values: pulumi.StringMap{
			"ROLE": pulumi.String("server"), "PRIVATE_IP": address, "VIP": pulumi.String(b.plan.vip()), "VIP_IS_NEW": boolean(isNew),
		},
		Lists: pulumi.StringArrayMap{"SERVERS": pulumi.ToStringArray(sorted.Keys(servers))},
	}
}

// releaseFormerVIPs registers a step of its own. A delete command would log in to a server that may be dead by then,
// and would also run when a failed change is undone.
func (b *builder) releaseFormerVIPs() error {
	reconciled := b.cluster.Version.ApplyT(func(string) []pulumi.Resource { return nil }).(barrier)
	var opts []pulumi.ResourceOption
	if b.args.APIClients != nil {
		opts = append(opts, pulumi.DependsOnInputs(b.args.APIClients))
	}
	for _, n := range b.plan.servers {
		if n.Offline || !b.plan.hasVIPPart(n) {
			continue
		}
		_, err := b.addStep(b.stepName(n.Name, "vip-release"), reconciled, remote.StepArgs{
			Host:     b.serverHost(n),
			Script:   b.library(n).FromHost().With(b.installValues(n)),
			Subject:  n.Name,
			Create:   "release_former_vips",
			Triggers: pulumi.Array{pulumi.String(b.plan.vip()), b.steps[n.Name].prepare.Result("run")},
			Once:     true,
			Public:   !n.Proxy.HasLogin(),
		}, opts...)
		if err != nil {
			return err
		}
	}
	return nil
}

// vipBypass is what a proxy's bypass list needs for the virtual IP. Any change to that list restarts K3s.
func (p *plan) vipBypass() []string {
	isCovered := slices.ContainsFunc(p.nodeNetworks(), func(network string) bool { return netip.MustParsePrefix(network).Contains(p.args.VIP) })
	if isCovered || !p.args.VIP.IsValid() {
		return nil
	}
	return []string{p.vip()}
}
