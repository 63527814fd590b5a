package k3s

import (
	"fmt"
	"slices"
	"strings"

	"github.com/keelson/keelson/internal/summary"
)

// This file describes the plan in a preview: what happens to which node, in the order of the update.

// restart says whether an update restarts K3s on a node that has joined.
type restart int

const (
	noRestart restart = iota
	restarts
	upgrades
	// mayRestart is for settings that the preview does not know, such as an address that a provider is yet to allocate.
	mayRestart
)

// logSummary says nothing during the update itself, whose steps show what happens, nor for a stack that does not change.
func (b *builder) logSummary() error {
	if !b.ctx.DryRun() {
		return nil
	}
	// The revisions wait for the machines, so do not block the rest of the program. The SDK waits for this output before it exits.
	inBackground(b.ctx, func() (bool, error) {
		text := b.plan.summary(b.restartOf)
		if text == "" {
			return false, nil
		}
		return true, b.ctx.Log.Info(text, nil)
	})
	return nil
}

func (b *builder) restartOf(n *nodePlan) restart {
	revision, _ := await[string](b.ctx, b.steps[n.Name].revision) // An error also fails the apply step.
	switch revision {
	case "":
		return mayRestart
	case n.stored.installed().Values["REVISION"]:
		return noRestart
	}
	return restarts
}

// summaryLine is one thing that happens to one or more nodes.
type summaryLine struct {
	names   []string
	actions string
	// pace says how many of the nodes change at once, where that is limited.
	pace string
}

func (p *plan) summary(restartOf func(*nodePlan) restart) string {
	var lines []summaryLine
	add := func(name, pace string, actions ...string) {
		line := summaryLine{names: []string{name}, actions: strings.Join(actions, ", "), pace: pace}
		last := len(lines) - 1
		switch {
		case line.actions == "":
		case last >= 0 && lines[last].actions == line.actions && lines[last].pace == line.pace:
			lines[last].names = append(lines[last].names, name)
		default:
			lines = append(lines, line)
		}
	}
	for _, n := range p.nodes() {
		add(n.Name, p.paceOf(n), p.actionsOf(n, restartOf)...)
	}
	// The reconcile step removes the agents first.
	for _, servers := range []bool{false, true} {
		for _, stored := range p.leaving {
			if stored.isServer() == servers {
				add(stored.name, "", p.actionsOfLeaving(stored)...)
			}
		}
	}
	return formatSummary(lines)
}

func formatSummary(lines []summaryLine) string {
	const mostLines = 20
	if len(lines) == 0 {
		return ""
	}
	text := summary.NodeOrder
	for i, line := range lines {
		if i == mostLines {
			return text + fmt.Sprintf("\n  and %d more lines", len(lines)-i)
		}
		subject := someNames(line.names)
		if len(line.names) > 1 && line.pace != "" {
			subject += " (" + line.pace + ")"
		}
		text += fmt.Sprintf("\n  %d. %s: %s", i+1, subject, line.actions)
	}
	return text
}

func (p *plan) paceOf(n *nodePlan) string {
	switch {
	case n.Offline:
		return ""
	case n.Server || p.isSerial || n.rolls() && p.args.MaxUnavailable == 1:
		return "one at a time"
	case n.rolls():
		return fmt.Sprintf("%d at a time", p.args.MaxUnavailable)
	}
	return ""
}

// actionsOf lists what happens to a listed node. It is empty for one that stays as it is.
func (p *plan) actionsOf(n *nodePlan, restartOf func(*nodePlan) restart) (actions []string) {
	if n.Offline {
		if n.changes {
			return []string{"offline, so left as it is"}
		}
		return nil
	}
	if n.adopts() {
		return []string{"adopt", "restart K3s"}
	}
	upkeep := upkeepRecord{}
	if n.changes {
		upkeep = n.record.Upkeep
	}
	// A server that a restore stops is not drained first.
	isRestored := n.Server && p.restoring
	if (n.drain.evict || upkeep.drains()) && !isRestored {
		actions = append(actions, "drain")
	}
	if n.drain.leave && !p.restoring {
		actions = append(actions, "leave etcd")
	}
	if n.isInstalledAnew() {
		return append(actions, p.installActions(n)...)
	}
	if isRestored {
		return append(actions, p.joinAction(n))
	}
	k3s := restartOf(n)
	if from := n.stored.installed().Values["VERSION"]; from != "" && from != p.args.Version {
		k3s = upgrades
	}
	return append(actions, n.actionsInPlace(upkeep, k3s)...)
}

// installActions are those of a node that starts a new installation.
func (p *plan) installActions(n *nodePlan) (actions []string) {
	switch {
	case n.drain.uninstall:
		actions = append(actions, "move to another host")
	case n.stored.hasJoined() && !n.Borrowed:
		actions = append(actions, "replace the machine")
	case n.stored.hasJoined():
		actions = append(actions, "reinstall K3s")
	case len(n.formerly) > 0:
		actions = append(actions, "reinstall K3s on the host of "+strings.Join(n.formerNames(), ", "))
	}
	return append(actions, p.joinAction(n))
}

func (p *plan) joinAction(n *nodePlan) string {
	switch {
	case n == p.lead && p.restoring:
		return "stop all servers, restore the snapshot"
	case n == p.lead && !p.state.isInitialized():
		return "start a new cluster"
	case n.stored.hasJoined():
		return "rejoin"
	case n.Server:
		return "join as server"
	}
	return "join as agent"
}

// actionsInPlace are those of a node that keeps its installation.
func (n *nodePlan) actionsInPlace(upkeep upkeepRecord, k3s restart) (actions []string) {
	reboots := n.drain.stop || len(upkeep.Reboot) > 0
	if len(upkeep.Patch) > 0 {
		actions = append(actions, "upgrade packages")
		if !reboots {
			actions = append(actions, "reboot if needed")
		}
	}
	switch {
	case reboots && k3s == upgrades:
		return append(actions, "reboot", "upgrade K3s")
	case k3s == upgrades:
		return append(actions, "upgrade and restart K3s")
	case reboots:
		return append(actions, "reboot")
	case k3s == restarts:
		return append(actions, "restart K3s")
	case k3s == mayRestart:
		return append(actions, "restart K3s if its settings change")
	case n.unfinished:
		return append(actions, "finish the last update, restart K3s if needed")
	case len(upkeep.Reapply) > 0:
		return append(actions, "repair drift, restart K3s if needed")
	case n.changes && len(actions) == 0:
		return []string{"update without a restart"}
	}
	return actions
}

// actionsOfLeaving lists what happens to a node that is in the state and not in the file.
func (p *plan) actionsOfLeaving(stored *storedNode) []string {
	_, wasListed := p.state.record.Nodes[stored.name]
	isSucceeded := slices.ContainsFunc(p.nodes(), func(n *nodePlan) bool { return slices.Contains(n.formerly, stored) })
	switch {
	case isSucceeded, !wasListed && stored.drain == nil:
		// Its successor's line names it, or an earlier update has removed it and kept its steps.
		return nil
	case p.isUnmanaged(stored.name):
		return []string{"keep running, no longer managed"}
	case !stored.hasJoined():
		return []string{"remove; it has not joined"}
	}
	actions := []string{"drain", "leave the cluster"}
	if !stored.isExistingHost() {
		return append(actions, "delete the machine")
	}
	if stored.uninstaller() != "" {
		return append(actions, "uninstall K3s")
	}
	return actions
}
