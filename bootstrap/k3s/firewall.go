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
//	firewall-open    before any node changes, opens the ports for the nodes that join or move
//	firewall         after prepare, installs the hook that maintains the openings, and adds the current ones
//	firewall-close   after reconcile, closes the openings that are no longer needed
//
// Only the host knows whether it has a firewall. So the steps are registered only after its prepare or configure step has reported one.

// firewallSteps are nil for a host without a firewall. They are set once the barrier of addFirewall has passed.
type firewallSteps struct{ openFirewall, install *remote.Step }

func openingsID(openings host.Openings) string { return fingerprint(fmt.Sprint(openings.Lines())) }

// firewallScript holds no secret.
func (b *builder) firewallScript(code remote.Script, openings host.Openings) remote.Script {
	return remote.Script{
		Sources: []string{ownerSource, guardSource},
		Values:  pulumi.StringMap{"CLUSTER": b.passwords.ID().ToStringOutput(), "OPENINGS_ID": pulumi.String(openingsID(openings))},
		Lists:   pulumi.StringArrayMap{"OPENINGS": pulumi.ToStringArray(openings.Lines())},
	}.With(code)
}

// mayBlockNewHosts reports whether a server has a closed firewall. It is opened for a new host only after the preflights,
// so the preflight cannot test the route to the servers. The join tests it instead.
func (b *builder) mayBlockNewHosts() bool {
	for _, stored := range b.plan.state.nodes {
		if stored.isServer() && stored.hasClosedFirewall() {
			return true
		}
	}
	return !b.plan.state.isInitialized() && b.observed.visitTo(b.plan.lead.Name).Results["firewall"] != ""
}

// openFirewalls opens the closed firewalls to the nodes that are about to join or move. All other work waits for it.
func (b *builder) openFirewalls() error {
	opened := []barrier{b.start}
	for _, n := range b.plan.nodes() {
		if n.Offline || n.stored == nil || n.stored.firewall == nil {
			continue
		}
		openings := b.plan.openingsOf(n, b.plan.sendersDuringUpdate())
		if n.Server != n.stored.isServer() {
			openings = b.plan.openings(n.Name, n.stored.isServer(), b.plan.sendersDuringUpdate())
		}
		step, err := b.addFirewallOpen(n.Name, n.stored, openings)
		if err != nil {
			return err
		}
		b.steps[n.Name].firewall.openFirewall = step
		opened = append(opened, step.Barrier(b.ctx))
	}
	// A leaving server is still an etcd member when its successor joins, so it must let that one in too.
	// Its step stays in the state until the next epoch, so that a second run shows no change.
	for _, name := range b.plan.record.Openings.Leaving {
		stored := b.plan.state.nodes[name]
		step, err := b.addFirewallOpen(name, stored, b.plan.openings(name, stored != nil && stored.isServer(), b.plan.sendersDuringUpdate()))
		if err != nil {
			return err
		}
		opened = append(opened, step.Barrier(b.ctx))
	}
	b.start = allOf(opened...)
	return nil
}

// addFirewallOpen runs on the host where the node is installed now. It does not log in to a host whose firewall is open.
func (b *builder) addFirewallOpen(name string, stored *storedNode, openings host.Openings) (*remote.Step, error) {
	args := remote.StepArgs{Subject: name, Triggers: pulumi.Array{pulumi.String(b.plan.record.Openings.Epoch)}, Once: true, Public: true}
	if stored.hasClosedFirewall() && b.plan.answers(stored) {
		args.Create, args.Host = "open_for_new_nodes", stored.onHost().Login.AsHost()
		args.Script = b.firewallScript(host.FirewallUpdate(), openings).With(values(pulumi.StringMap{"ROLE": pulumi.String(stored.preflight.Values["ROLE"])}))
	}
	return b.addStep(b.stepName(name, "firewall-open"), b.start, args)
}

// addFirewall comes after the configure step, whose commands may be what closes the firewall.
func (b *builder) addFirewall(n *nodePlan, after barrier) barrier {
	steps := b.steps[n.Name]
	return b.later(after, func() (_ barrier, err error) {
		isFound := b.resultOf(steps.prepare, "firewall") != "" || b.resultOf(steps.configure, "firewall") != ""
		if !isFound && steps.firewall.openFirewall == nil {
			return after, nil
		}
		if steps.firewall.openFirewall == nil {
			if steps.firewall.openFirewall, err = b.addFirewallOpen(n.Name, nil, nil); err != nil {
				return after, err
			}
		}
		senders := b.plan.sendersDuringUpdate()
		if !b.plan.state.isInitialized() {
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
		return allOf(steps.firewall.openFirewall.Barrier(b.ctx), steps.firewall.install.Barrier(b.ctx)), nil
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

// closeFirewalls comes after the reconcile step, as a leaving node needs its openings until it has been drained and removed.
func (b *builder) closeFirewalls() error {
	reconciled := b.reconcile.Barrier(b.ctx)
	closed := b.later(reconciled, func() (barrier, error) {
		senders := append(b.listedSenders(), handJoinedSenders(b.resultOf(b.reconcile, "hand-joined"))...)
		done := []barrier{reconciled}
		for _, n := range b.plan.nodes() {
			if b.steps[n.Name].firewall.install == nil {
				continue
			}
			step, err := b.addFirewallClose(n, reconciled, b.plan.openingsOf(n, senders))
			if err != nil {
				return reconciled, err
			}
			done = append(done, step.Barrier(b.ctx))
		}
		return allOf(done...), b.warnOfClosedFirewalls(senders)
	})
	b.cluster.Version = pulumi.All(b.cluster.Version, closed).ApplyT(func(all []any) string { return all[0].(string) }).(pulumi.StringOutput)
	return nil
}

func (b *builder) addFirewallClose(n *nodePlan, after barrier, openings host.Openings) (*remote.Step, error) {
	steps, id := b.steps[n.Name], openingsID(openings)
	args := remote.StepArgs{
		Subject: n.Name, Once: true, Public: true,
		Triggers: pulumi.Array{steps.firewall.openFirewall.InstanceID(), steps.firewall.install.InstanceID(), pulumi.String(id)},
	}
	if b.needsClosing(n, id) {
		args.Create, args.Host = "close_unused_openings", b.serverHost(n)
		args.Script = b.firewallScript(host.FirewallUpdate(), openings).With(b.ownerValues(n))
	}
	return b.addStep(b.stepName(n.Name, "firewall-close"), after, args)
}

// needsClosing saves a login if every firewall step since the last firewall-close has reported exactly the wanted openings.
func (b *builder) needsClosing(n *nodePlan, wantedID string) bool {
	steps := b.steps[n.Name].firewall
	var observed, reports []string
	if n.stored != nil && n.stored.closeFirewall != nil {
		observed = n.stored.closeFirewall.Triggers
	}
	for _, step := range []*remote.Step{steps.openFirewall, steps.install} {
		instance, _ := await[string](b.ctx, step.InstanceID())
		if report := b.resultOf(step, "openings"); report != "" && !slices.Contains(observed, instance) {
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
	hasNewOpenings := b.plan.record.Openings.Epoch != b.plan.state.record.Openings.Epoch
	for _, n := range b.plan.nodes() {
		steps := b.steps[n.Name]
		isReported := b.observed.visitTo(n.Name).Results["foreign-firewall"] != ""
		if (hasNewOpenings || n.changes) && !isReported {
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
