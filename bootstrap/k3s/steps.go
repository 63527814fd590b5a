package k3s

import (
	"cmp"
	"fmt"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/bootstrap/remote"
)

// nodeSteps are a node's steps, and what they have found.
type nodeSteps struct {
	preflight, prepare, configure, etcd, apply *remote.Step
	firewall                                   firewallSteps
	// vipCheck is nil without a virtual IP.
	vipCheck *remote.Step
	// host has its key pinned.
	host remote.Host
	// machineID is the preflight's trigger. isChecked says that the check of the preflight's facts is already registered.
	machineID pulumi.StringOutput
	isChecked bool
	// installID changes whenever the node is installed anew.
	installID pulumi.StringOutput
	config    pulumi.StringOutput
	// revision changes whenever K3s must restart.
	revision pulumi.StringOutput
	// done passes once the node is Ready.
	done barrier
}

// addNode registers a node's steps, each waiting for the one before. It returns what the next node waits for.
func (b *builder) addNode(n *nodePlan, previous barrier) (barrier, error) {
	if n.Offline {
		return previous, b.pauseNode(n, previous)
	}
	steps := b.steps[n.Name]
	isLead := n == b.plan.lead
	var err error

	// A new node prepares at once, and waits for the others only to join.
	next := b.start
	if n.rolls() || b.plan.isSerial {
		next = previous
	}
	// A node is drained before its machine changes. If the machine stays, the drain comes last, after the release is downloaded.
	// A lead that moves in a restore is uninstalled from its old host only after the snapshot has been restored on the new one.
	drainsFirst := (n.drain.stop || n.drain.uninstall) && (!isLead || !b.plan.restoring || !n.Borrowed)
	drainsFirst = drainsFirst || n.drain.unprepare
	if drainsFirst {
		if next, err = b.addDrain(n, next); err != nil {
			return next, err
		}
	}
	if steps.preflight == nil {
		b.args.Rollout.release(n.Name, next)
		if err := b.addPreflight(n, next); err != nil {
			return next, err
		}
	}
	if !steps.isChecked {
		next = allOf(next, b.checkPreflights(n))
	}
	next = b.awaitEarlierUpkeep(n, next)
	if next, err = b.addVIPCheck(n, steps.host, n.PrivateIP, allOf(next, steps.preflight.Barrier(b.ctx))); err != nil {
		return next, err
	}
	if next, err = b.addAdopt(n, next); err != nil {
		return next, err
	}
	if next, err = b.addUnmount(n, next); err != nil {
		return next, err
	}
	if next, err = b.addPrepare(n, next); err != nil {
		return next, err
	}
	if next, err = b.addConfigure(n, next); err != nil {
		return next, err
	}
	next = b.addFirewall(n, next)
	if isLead {
		if next, err = b.addRestore(n, next); err != nil {
			return next, err
		}
	}
	if !drainsFirst {
		if next, err = b.addDrain(n, next); err != nil {
			return next, err
		}
	}
	if next, err = b.addUpkeep(n, next); err != nil {
		return next, err
	}
	next = allOf(next, previous)
	if n.Server {
		if next, err = b.addEtcd(n, next); err != nil {
			return next, err
		}
		b.addPeer(n)
	}
	err = b.addApply(n, next)
	return steps.done, err
}

// pauseNode keeps an offline node's steps as they are stored, so that it resumes from there when it is back.
func (b *builder) pauseNode(n *nodePlan, previous barrier) error {
	b.args.Rollout.release(n.Name, previous)
	steps := map[string]*remote.Stored{
		"adopt": n.stored.adopt, "unmount": n.stored.unmount, "prepare": n.stored.prepare, "configure": n.stored.configure,
		"firewall-open": n.stored.openFirewall, "firewall": n.stored.firewall, "firewall-close": n.stored.closeFirewall,
		"drain": n.stored.drain, "apply": n.stored.apply,
	}
	for step, stored := range steps {
		if stored == nil {
			continue
		}
		name := b.stepName(n.Name, step)
		if _, err := remote.Pause(b.ctx, name, b.options, aliasOf(name), pulumi.DependsOnInputs(b.start)); err != nil {
			return err
		}
	}
	host := b.hostOf(n)
	if host.HostKey == nil {
		host.HostKey = pulumi.String(n.stored.preflight.Results["host-key"])
	}
	b.cluster.Hosts[n.Name] = host
	_, err := remote.Pause(b.ctx, b.stepName(n.Name, "preflight"), b.options)
	return err
}

func (b *builder) hostOf(n *nodePlan) remote.Host {
	host := remote.Host{Endpoint: n.SSH, Bastion: cmp.Or(b.bastion, n.Bastion)}
	if !n.Borrowed {
		host.Patience = b.args.Timeout
	}
	return host
}

// checkMachine stops an update that has skipped a machine's replacement, as with --target. A later update would replace it without a drain.
func (n *nodePlan) checkMachine(id string) (string, error) {
	if !n.stored.hasJoined() || n.stored.installed().Values["MACHINE"] != fingerprint(id) {
		return id, nil
	}
	if installed := n.stored.installedKey(); installed.hasKeys() && n.EditSince(installed.keys, n.stored.address()).Replaces {
		return "", fmt.Errorf("the machine of %s was to be replaced, and is still the same; run pulumi up again, without --target or --exclude", n.Name)
	}
	return id, nil
}

// addPrepare registers the step whose deletion uninstalls an existing host. It is stored before K3s is installed, so that works after a failed
// install too. It is never replaced: that would log in to the old host, which may be dead or have another key by then.
func (b *builder) addPrepare(n *nodePlan, after barrier) (_ barrier, err error) {
	steps := b.steps[n.Name]
	steps.config = b.configFile(n.Node)
	args := remote.StepArgs{Host: steps.host, Script: b.prepareScript(n), Subject: n.Name, Create: "prepare", Public: !n.Proxy.HasLogin()}
	if n.Borrowed && !n.Outlives {
		args.Delete = "uninstall"
	}
	steps.prepare, err = b.addStep(b.stepName(n.Name, "prepare"), after, args)
	if err != nil {
		return after, err
	}
	return steps.prepare.Barrier(b.ctx), nil
}

// addConfigure is a step of its own, as its files may be secret and the prepare step is stored unencrypted.
// A node without host settings has no such step. Its prepare step reverts any earlier settings.
func (b *builder) addConfigure(n *nodePlan, after barrier) (barrier, error) {
	if n.Host.IsEmpty() {
		return after, nil
	}
	args := remote.StepArgs{Host: b.steps[n.Name].host, Script: b.configureScript(n), Subject: n.Name, Create: "configure"}
	step, err := b.addStep(b.stepName(n.Name, "configure"), after, args)
	if err != nil {
		return after, err
	}
	b.steps[n.Name].configure = step
	return step.Barrier(b.ctx), nil
}

// addDrain runs on the node itself, which spreads the logins of an upgrade and lets it unmount its disks.
// For a node that does not answer it runs on a server.
func (b *builder) addDrain(n *nodePlan, after barrier) (barrier, error) {
	args := remote.StepArgs{Subject: n.Name, Triggers: n.drain.key.triggers(), Once: true}
	origin := n.origin()
	server, hasServer := b.peerServer(n)
	leavesMachine := n.drain.stop || n.drain.uninstall
	function := "drain"
	switch {
	case n.drain.unprepare && b.plan.answers(origin):
		function = "unprepare"
		args.Host, args.Script = origin.onHost().Login.AsHost(), b.libraryOn(n, origin.onHost()).With(b.ownerValues(n))
	case !n.drain.evict:
	case !leavesMachine:
		args.Host, args.Script = b.steps[n.Name].host, b.library(n).FromHost().With(b.drainValues(n, true))
	case b.plan.answers(origin):
		args.Host, args.Script = origin.onHost().Login.AsHost(), b.libraryOn(n, origin.onHost()).With(b.drainValues(n, true))
	case hasServer:
		args.Host, args.Script = *server.host, b.library(n).Inline().With(b.drainValues(n, false))
	}
	if args.Script.Values != nil {
		args.Create = function
		args.Public = !b.plan.restoring && !n.Proxy.HasLogin()
	}
	step, err := b.addStep(b.stepName(n.Name, "drain"), after, args)
	if err != nil {
		return after, err
	}
	return step.Barrier(b.ctx), nil
}

// addEtcd has another server check whether this one is an etcd member. If it is not, that server removes dead members so that it can join.
func (b *builder) addEtcd(n *nodePlan, after barrier) (_ barrier, err error) {
	steps := b.steps[n.Name]
	args := remote.StepArgs{Subject: n.Name, Triggers: pulumi.Array{steps.prepare.Result("run")}, Once: true, Public: true}
	if server, exists := b.peerServer(n); exists {
		args.Create, args.Host, args.Script = "check_membership", *server.host, b.membershipScript(n)
		// A member can ask the others itself.
		if !server.answers && b.plan.state.holdsData(n.stored) && !n.rebuilt {
			args.Host = steps.host
		}
	}
	steps.etcd, err = b.addStep(b.stepName(n.Name, "etcd-membership"), after, args)
	if err != nil {
		return after, err
	}
	return steps.etcd.Barrier(b.ctx), nil
}

// addApply installs K3s, restarts it if need be, waits until the node is Ready, and uncordons it.
func (b *builder) addApply(n *nodePlan, after barrier) (err error) {
	steps := b.steps[n.Name]
	steps.revision = b.revision(n, steps.installID, steps.config)
	// With this, a preview shows a replacement exactly where K3s restarts.
	onRestart := pulumi.ReplacementTrigger(steps.revision)
	steps.apply, err = b.addStep(b.stepName(n.Name, "apply"), after, remote.StepArgs{
		Host:     steps.host,
		Script:   b.applyScript(n),
		Subject:  n.Name,
		Create:   "apply",
		Triggers: pulumi.Array{steps.installID.ApplyT(n.applyTrigger)},
	}, onRestart)
	if err != nil {
		return err
	}
	steps.done = steps.apply.Barrier(b.ctx)
	return nil
}

// applyTrigger is the node's installation ID. But an earlier release's apply step uninstalls its host when it is replaced,
// so that one is updated in place, and keeps its old trigger for as long as the installation lasts.
func (n *nodePlan) applyTrigger(installID string) string {
	if n.stored == nil || n.stored.apply == nil || len(n.stored.apply.Triggers) == 0 {
		return installID
	}
	if apply := n.stored.apply; apply.HasDelete || apply.Values["LIFE_ID"] == installID {
		return apply.Triggers[0]
	}
	return installID
}
