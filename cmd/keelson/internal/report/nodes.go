package report

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/keelson/keelson/internal/sorted"
	"github.com/keelson/keelson/stacks/config"
)

func (r reader) describeNodes() {
	r.describeClusterLoss()
	for _, name := range sorted.Keys(r.nodes) {
		steps := r.nodes[name]
		isCovered := r.describeAdoption(code(name), steps)
		if !isCovered {
			r.describeMachine(code(name), steps[machine], steps[preflight], steps[install])
		}
		address := r.last.Nodes[name].PublicIP
		if steps[machine].isDestroyed() && address != "" {
			add(&r.losses, "the public address %s goes with the machine of %s", code(address), code(name))
		}
		r.describeHostSettings(code(name), steps[configure], steps[install])
		r.describeRestart(code(name), steps)
		if r.last.Nodes[name].Role == string(config.None) {
			r.describePlainMachine(code(name), steps[machine])
		}
		r.describeUpkeep(name, steps)
	}
}

func (r reader) describeMachine(node string, machine, preflight, install step) {
	switch {
	case machine.Op == create:
		add(&r.machines, "%s is **created**%s", node, machine.sizes())
	case machine.Op == replace:
		add(&r.machines, "%s is **replaced**%s; its system disk and the local volumes on it are erased%s", node, machine.reasons(), machine.newSettings())
	case machine.isDestroyed():
		add(&r.machines, "%s is **destroyed**, with its system disk and the local volumes on it", node)
	case install.Op == create:
		r.addUnlessOrdered(&r.machines, "%s **joins** the cluster", node)
	case preflight.Op == replace:
		add(&r.machines, "%s is **reinstalled**; the local-path volumes on it are erased", node)
	case install.Op == remove:
		add(&r.machines, "%s **leaves** the cluster; the machine stays, without K3s; its local-path volumes are erased", node)
	case machine.Op != "":
		add(&r.machines, "%s %s%s", node, machine.verb(), machine.sizes())
	}
}

// describePlainMachine counts its system disk as a loss: unlike a node's, nothing sets it up again.
func (r reader) describePlainMachine(name string, machine step) {
	switch {
	case machine.isDestroyed():
		add(&r.losses, "the system disk of the plain machine %s is erased, with all that was set up there", name)
	case machine.Op == update:
		add(&r.restarts, "%s **reboots** if its hardware or network changes; it is a plain machine, so nothing waits for it", name)
	}
}

// describeHostSettings cannot name the entries that change, as the step is encrypted. It skips a node that joins, leaves or is offline.
func (r reader) describeHostSettings(node string, configure, install step) {
	switch {
	case install.Op == create || install.Op == remove:
	case configure.Op == create:
		add(&r.machines, "%s gets host settings", node)
	case configure.Op == remove:
		add(&r.machines, "%s loses its host settings; their files and sysctls are undone", node)
	case configure.Op == update && configure.NewState.Inputs["create"] != nil:
		add(&r.others, "The host settings of %s are applied again; new and changed commands run there", node)
	}
}

func (r reader) describeRestart(node string, steps map[role]step) {
	drained := ""
	if steps[drain].runs() {
		drained = ", once it is drained"
	}
	switch {
	case steps[install].Op == create || steps[install].Op == remove || steps[preflight].Op == replace:
	case steps[machine].Op == update && steps[drain].runs():
		r.addUnlessOrdered(&r.restarts, "%s **reboots**%s", node, drained)
	case steps[install].runs() || steps[stopK3s].runs():
		r.addUnlessOrdered(&r.restarts, "K3s restarts on %s%s", node, drained)
	case steps[install].Op == update && steps[install].NewState.Inputs["create"] == nil:
		r.addUnlessOrdered(&r.cluster, "%s is marked offline", node)
	case steps[install].Op == update && !hasUpkeep(steps):
		r.addUnlessOrdered(&r.others, "The settings of %s are applied again; K3s restarts there only if it is not running", node)
	}
}

// describeClusterLoss looks for the two ways to lose etcd's data: a restore, and the loss of all servers.
func (r reader) describeClusterLoss() {
	var servers []string
	for _, name := range sorted.Keys(r.last.Nodes) {
		if r.last.Nodes[name].Role == string(config.Server) {
			servers = append(servers, name)
		}
	}
	// Several servers are rebuilt in turn, and each gets the data back from the others.
	keepsData := func(name string) bool {
		steps := r.nodes[name]
		return keepsK3s(steps) || steps[install].Op != remove && (len(servers) > 1 || !steps[preflight].isDestroyed() && !steps[machine].isDestroyed())
	}
	if slices.ContainsFunc(servers, func(name string) bool { return r.nodes[name][stopK3s].runs() }) {
		add(&r.losses, "the cluster goes back to a snapshot, and loses what has happened since")
	} else if len(servers) > 0 && !slices.ContainsFunc(servers, keepsData) {
		add(&r.losses, "no server that holds the cluster's data today remains (%s)", code(strings.Join(servers, ", ")))
	}
}

// runs reports whether an SSH step does anything on a host. Some only record their triggers.
func (s step) runs() bool {
	return (s.Op == create || s.Op == replace) && s.NewState.Inputs["create"] != nil
}

func (s step) reasons() string {
	if len(s.ReplaceReasons) == 0 {
		return ""
	}
	return " (for its " + code(strings.Join(slices.Compact(slices.Sorted(slices.Values(s.ReplaceReasons))), ", ")) + ")"
}

// sizes lists the sizes that are new or that change, and then the machine's other settings.
func (s step) sizes() string {
	var parts []string
	for _, size := range kinds[s.URN.Type().String()].sizes {
		from, to := size.in(s.OldState), size.in(s.NewState)
		switch {
		case to == "" || to == from:
		case from == "":
			parts = append(parts, size.label+" "+to)
		default:
			parts = append(parts, size.label+" "+from+" → "+to)
		}
	}
	parts = append(parts, s.changedSettings()...)
	if parts == nil {
		return ""
	}
	return ": " + strings.Join(parts, ", ")
}

// in returns nothing for an input that is not a number, such as one that is secret or not known yet.
func (s size) in(state *state) string {
	number, err := strconv.ParseFloat(fmt.Sprint(lookUp(state.Inputs, s.path)), 64)
	switch {
	case err != nil:
		return ""
	case s.unit == 0:
		return fmt.Sprint(number)
	}
	return config.Size(number * s.unit).String()
}
