package k3s

import (
	_ "embed"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/bootstrap/host"
	"github.com/keelson/keelson/bootstrap/remote"
)

// A node gets up to three more steps for the requests of its epoch, and loses them in the next:
//
//	reapply   runs nothing. It only shows in a preview why the node's other steps run
//	patch     downloads, drains, upgrades the packages, and reboots if the system asks for it
//	reboot    drains and reboots
//
// They come after the drain of an upgrade or a resize, and before apply, the only step that uncordons. So a node is drained once.

var (
	//go:embed reapply.sh
	reapplySource string
	//go:embed reapply-nodes.sh
	reapplyNodesSource string
	//go:embed requests.sh
	requestsSource string
	//go:embed upkeep.sh
	upkeepSource string
)

// sources is the code that a node carries for these requests.
func (m upkeepRecord) sources() (sources []string) {
	if len(m.ids()) > 0 {
		sources = append(sources, requestsSource)
	}
	if m.drains() {
		sources = slices.Concat(sources, host.UpkeepSources(), []string{upkeepSource})
	}
	if len(m.Reapply) > 0 {
		sources = append(sources, reapplySource)
	}
	return sources
}

// addUpkeep passes once the node's host is up again.
func (b *builder) addUpkeep(n *nodePlan, after barrier) (_ barrier, err error) {
	due := n.record.Upkeep
	if len(due.Reapply) > 0 {
		if after, err = b.addUpkeepStep(n, "reapply", "", after); err != nil {
			return after, err
		}
	}
	if len(due.Patch) > 0 {
		if after, err = b.addUpkeepStep(n, "patch", "patch_host", after); err != nil {
			return after, err
		}
	}
	if len(due.Reboot) > 0 {
		return b.addUpkeepStep(n, "reboot", "reboot_host", after)
	}
	return after, nil
}

// addUpkeepStep runs once in each epoch. After a failed update the node gets a new epoch, and the host's own record says what is left to do.
func (b *builder) addUpkeepStep(n *nodePlan, name, function string, after barrier) (barrier, error) {
	step, err := b.addStep(b.stepName(n.Name, name), b.stopIfAHostIsLost(after), remote.StepArgs{
		Host:     b.steps[n.Name].host,
		Script:   b.upkeepScript(n),
		Subject:  n.Name,
		Create:   function,
		Triggers: pulumi.Array{b.onceKnown(n.record.Epoch)},
		Once:     true,
		Public:   !n.Proxy.HasLogin(),
	})
	if err != nil {
		return after, err
	}
	return b.awaitReboot(n, step), nil
}

func (b *builder) upkeepScript(n *nodePlan) remote.Script {
	script := b.library(n).FromHost().With(b.drainValues(n, true)).With(b.installValues(n)).With(remote.Script{
		Lists: pulumi.StringArrayMap{
			"PATCH_IDS":  pulumi.ToStringArray(n.record.Upkeep.Patch),
			"REBOOT_IDS": pulumi.ToStringArray(n.record.Upkeep.Reboot),
			"PINNED":     pulumi.ToStringArray(n.Host.Pinned()),
		},
	})
	script.Values["ADDRESS"] = n.PrivateIP
	return script
}

// reapplyValues are for the prepare and the apply step.
func (b *builder) reapplyValues(n *nodePlan) remote.Script {
	if len(n.record.Upkeep.Reapply) == 0 {
		return remote.Script{}
	}
	return remote.Script{Lists: pulumi.StringArrayMap{
		"REAPPLY_IDS": pulumi.ToStringArray(n.record.Upkeep.Reapply),
		"START_FILES": pulumi.ToStringArray(b.plan.startFiles(n)),
	}}
}

// reapplyOnLead has the reconcile step set labels and taints again, also for a node that was done when the last update failed.
func (b *builder) reapplyOnLead() remote.Script {
	state := b.plan.state
	var names []string
	for _, n := range b.plan.nodes() {
		if len(n.record.Upkeep.Reapply) > 0 && (n.changes || state.reconciledEpoch() != state.record.Epoch) {
			names = append(names, n.Name)
		}
	}
	if len(names) == 0 {
		return remote.Script{}
	}
	return remote.Script{Sources: []string{reapplyNodesSource}, Lists: pulumi.StringArrayMap{"REAPPLIED": pulumi.ToStringArray(names)}}
}

// isBastion reports whether the node's host is also the bastion. Comparing host keys
// detects that when the bastion is given by name or public address.
func (n *storedNode) isBastion() bool {
	step := n.onHost()
	if step == nil || step.Login.Proxy == nil {
		return false
	}
	login, bastion := step.Login, step.Login.Proxy
	return bastion.HostKey == login.HostKey || bastion.Host == login.Host || bastion.Host == n.address()
}

// mayRebootBastion has all nodes change one at a time, new ones too: the reboot would cut the connection of any other step.
func (p *plan) mayRebootBastion() bool {
	return slices.ContainsFunc(p.nodes(), func(n *nodePlan) bool { return n.changes && n.record.Upkeep.drains() && n.stored.isBastion() })
}
