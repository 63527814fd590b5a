package k3s

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/bootstrap/host"
	"github.com/keelson/keelson/bootstrap/remote"
)

// A node whose host has a firewall gets three more steps, and keeps them:
//
//	admit     before any node changes, adds the openings of the nodes that join or move
//	firewall  after prepare, installs the hook that keeps the openings, and adds today's
//	narrow    after reconcile, closes the openings that nobody needs any more
//
// Only the host knows whether it has one. So the steps are first registered when its prepare or configure step has said so.

// firewallSteps are nil for a host without a firewall. They are set once the barrier of addFirewall has passed.
type firewallSteps struct{ admit, install *remote.Step }

func openingsID(openings host.Openings) string { return fingerprint(fmt.Sprint(openings.Lines())) }

// firewallScript holds no secret.
func (b *builder) firewallScript(code remote.Script, openings host.Openings) remote.Script {
	return remote.Script{
		Sources: []string{ownerSource, guardSource},
		Values:  pulumi.StringMap{"CLUSTER": b.passwords.ID().ToStringOutput(), "OPENINGS_ID": pulumi.String(openingsID(openings))},
		Lists:   pulumi.StringArrayMap{"OPENINGS": pulumi.ToStringArray(openings.Lines())},
	}.With(code)
}

// mayShutOutNewHosts reports whether a server has a closed firewall. That may drop a new host's packets until it is opened,
// which is only after the preflights. The host's way to the servers is then tried when it joins.
func (b *builder) mayShutOutNewHosts() bool {
	for _, stored := range b.plan.state.nodes {
		if stored.isServer() && stored.hasClosedFirewall() {
			return true
		}
	}
	return !b.plan.state.isFounded() && b.seen.visitTo(b.plan.lead.Name).Results["firewall"] != ""
}

// addAdmissions holds all other work back until the closed firewalls let in the nodes that are about to join or move.
func (b *builder) addAdmissions() error {
	admitted := []barrier{b.start}
	for _, n := range b.plan.nodes() {
		if n.Offline || n.stored == nil || n.stored.firewall == nil {
			continue
		}
		openings := b.plan.openingsOf(n, b.plan.sendersMeanwhile())
		if n.Server != n.stored.isServer() {
			openings = b.plan.openings(n.Name, n.stored.isServer(), b.plan.sendersMeanwhile())
		}
		step, err := b.addAdmit(n.Name, n.stored, openings)
		if err != nil {
			return err
		}
		b.steps[n.Name].firewall.admit = step
		admitted = append(admitted, step.Barrier(b.ctx))
	}
	// A server that leaves is still in etcd when its successor joins. Its step stays until the next epoch, so a second run is empty.
	for _, name := range b.plan.marker.Openings.Leaving {
		stored := b.plan.state.nodes[name]
		step, err := b.addAdmit(name, stored, b.plan.openings(name, stored != nil && stored.isServer(), b.plan.sendersMeanwhile()))
		if err != nil {
			return err
		}
		admitted = append(admitted, step.Barrier(b.ctx))
	}
	b.start = allOf(admitted...)
	return nil
}

// addAdmit goes to the host where the node is installed now. It dials none whose firewall is open.
func (b *builder) addAdmit(name string, stored *storedNode, openings host.Openings) (*remote.Step, error) {
	args := remote.StepArgs{Subject: name, Triggers: pulumi.Array{pulumi.String(b.plan.marker.Openings.Epoch)}, Once: true, Public: true}
	if stored.hasClosedFirewall() && b.plan.answers(stored) {
		args.Create, args.Host = "admit", stored.onHost().Login.AsHost()
		args.Script = b.firewallScript(host.FirewallUpdate(), openings).With(values(pulumi.StringMap{"ROLE": pulumi.String(stored.preflight.Values["ROLE"])}))
	}
	return b.addStep(b.stepName(name, "firewall-open"), b.start, args)
}

// addFirewall comes after the configure step, whose commands may be what closes the firewall.
func (b *builder) addFirewall(n *nodePlan, after barrier) barrier {
	steps := b.steps[n.Name]
	return b.later(after, func() (_ barrier, err error) {
		isFound := b.resultOf(steps.prepare, "firewall") != "" || b.resultOf(steps.configure, "firewall") != ""
		if !isFound && steps.firewall.admit == nil {
			return after, nil
		}
		if steps.firewall.admit == nil {
			if steps.firewall.admit, err = b.addAdmit(n.Name, nil, nil); err != nil {
				return after, err
			}
		}
		senders := b.plan.sendersMeanwhile()
		if !b.plan.state.isFounded() {
			// All machines have had their preflight.
			senders = b.listedSenders()
		}
		script := b.firewallScript(host.Firewall(n.Machine), b.plan.openingsOf(n, senders)).With(b.ownerValues(n))
		code := remote.Library{Sources: script.Sources}.File()
		steps.firewall.install, err = b.addStep(b.stepName(n.Name, "firewall"), after, remote.StepArgs{
			Host: steps.host, Script: script, Subject: n.Name, Create: "install_firewall",
			Triggers: pulumi.Array{steps.prepare.Result("run"), pulumi.String(fingerprint(code))}, Once: true, Public: true,
		})
		if err != nil {
			return after, err
		}
		return allOf(steps.firewall.admit.Barrier(b.ctx), steps.firewall.install.Barrier(b.ctx)), nil
	})
}

// addressOf waits for the node's machine. A preview that does not know the address takes the last one.
func (b *builder) addressOf(n *nodePlan) string {
	address, _ := await[string](b.ctx, n.PrivateIP.ToStringOutput()) // A machine that has failed fails the update by itself.
	if address == "" && n.stored != nil {
		return n.stored.address()
	}
	return address
}

func (b *builder) listedSenders() (senders []sender) {
	for _, n := range b.plan.nodes() {
		senders = append(senders, n.sender(b.addressOf(n)))
	}
	return senders
}

// handJoinedSenders reads the nodes that have joined by hand from the reconcile step's report, each as ROLE=ADDRESS,ADDRESS.
func handJoinedSenders(report string) (senders []sender) {
	for entry := range strings.FieldsSeq(report) {
		role, addresses, _ := strings.Cut(entry, "=")
		senders = append(senders, senderAt("", role == "server", strings.Split(addresses, ",")...))
	}
	return senders
}

// addNarrowing comes after the reconcile step, as a node needs its openings until that has drained and removed it.
func (b *builder) addNarrowing() error {
	reconciled := b.reconcile.Barrier(b.ctx)
	narrowed := b.later(reconciled, func() (barrier, error) {
		senders := append(b.listedSenders(), handJoinedSenders(b.resultOf(b.reconcile, "hand-joined"))...)
		done := []barrier{reconciled}
		for _, n := range b.plan.nodes() {
			if b.steps[n.Name].firewall.install == nil {
				continue
			}
			step, err := b.addNarrow(n, reconciled, b.plan.openingsOf(n, senders))
			if err != nil {
				return reconciled, err
			}
			done = append(done, step.Barrier(b.ctx))
		}
		return allOf(done...), b.warnOfClosedFirewalls(senders)
	})
	b.cluster.Version = pulumi.All(b.cluster.Version, narrowed).ApplyT(func(all []any) string { return all[0].(string) }).(pulumi.StringOutput)
	return nil
}

func (b *builder) addNarrow(n *nodePlan, after barrier, openings host.Openings) (*remote.Step, error) {
	steps, id := b.steps[n.Name], openingsID(openings)
	args := remote.StepArgs{
		Subject: n.Name, Once: true, Public: true,
		Triggers: pulumi.Array{steps.firewall.admit.InstanceID(), steps.firewall.install.InstanceID(), pulumi.String(id)},
	}
	if b.needsNarrowing(n, id) {
		args.Create, args.Host = "narrow", b.serverHost(n)
		args.Script = b.firewallScript(host.FirewallUpdate(), openings).With(b.ownerValues(n))
	}
	return b.addStep(b.stepName(n.Name, "firewall-close"), after, args)
}

// needsNarrowing spares the host a login where each step since the last narrowing has reported the very openings that are wanted.
func (b *builder) needsNarrowing(n *nodePlan, wantedID string) bool {
	steps := b.steps[n.Name].firewall
	var seen, reports []string
	if n.stored != nil && n.stored.narrow != nil {
		seen = n.stored.narrow.Triggers
	}
	for _, step := range []*remote.Step{steps.admit, steps.install} {
		instance, _ := await[string](b.ctx, step.InstanceID())
		if report := b.resultOf(step, "openings"); report != "" && !slices.Contains(seen, instance) {
			reports = append(reports, report)
		}
	}
	if len(reports) == 0 {
		return b.resultOf(steps.install, "closed") == "true"
	}
	return slices.ContainsFunc(reports, func(report string) bool { return report != wantedID })
}

// warnOfForeignFirewall says what to open where a host has named a firewall that Keelson cannot open.
func (b *builder) warnOfForeignFirewall(n *nodePlan, tool string, senders []sender) error {
	if tool == "" {
		return nil
	}
	return b.ctx.Log.Warn(fmt.Sprintf("%s: Keelson cannot open %s. Have it admit: %s. See docs/firewalls.md",
		n.Name, tool, b.plan.openingsOf(n, senders)), nil)
}

func (b *builder) warnOfClosedFirewalls(senders []sender) error {
	var closed, openToAll []string
	hasNewOpenings := b.plan.marker.Openings.Epoch != b.plan.state.marker.Openings.Epoch
	for _, n := range b.plan.nodes() {
		steps := b.steps[n.Name]
		isToldAlready := b.seen.visitTo(n.Name).Results["foreign-firewall"] != ""
		if (hasNewOpenings || n.changes) && !isToldAlready {
			if err := b.warnOfForeignFirewall(n, b.resultOf(steps.firewall.install, "foreign-firewall"), senders); err != nil {
				return err
			}
		}
		if b.resultOf(steps.firewall.install, "closed") != "true" {
			continue
		}
		closed = append(closed, n.Name)
		if n.Server && len(n.AdminCIDRs) == 0 {
			openToAll = append(openToAll, n.Name)
		}
	}
	if len(closed) > 0 && hasNewOpenings && b.plan.traffic().backend == "none" {
		if err := b.ctx.Log.Warn("flannel is off, and Keelson does not know your network plugin's ports. Open those beside 8472/udp and 51820/udp "+
			"between the nodes in the firewall of "+strings.Join(closed, ", "), nil); err != nil {
			return err
		}
	}
	if len(openToAll) == 0 {
		return nil
	}
	return b.ctx.Log.Warn("the Kubernetes API (6443/tcp) is open to everyone in the otherwise closed firewall of "+strings.Join(openToAll, ", ")+
		". Set host.adminCidrs to the ranges that you run pulumi and kubectl from", nil)
}
