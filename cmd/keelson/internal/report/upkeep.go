package report

import "github.com/keelson/keelson/stacks/config"

// isDue reports whether a one-time action is carried out. Its step is deleted again in a later update.
func (s step) isDue() bool { return s.Op == create || s.Op == replace }

func hasUpkeep(steps map[role]step) bool {
	return steps[patch].isDue() || steps[reboot].isDue() || steps[reapply].isDue()
}

func (r reader) describeUpkeep(name string, steps map[role]step) {
	node, outage := code(name), ""
	if r.isOnlyServer(name) {
		outage = "; it is the only server, so the API is down while it reboots"
	}
	if r.nodeOrder != "" {
		// The order lists the actions, and only the outage is left to say.
		if outage != "" && (steps[patch].isDue() || steps[reboot].isDue()) {
			add(&r.restarts, "%s is the only server, so the API is down while it reboots", node)
		}
		return
	}
	switch {
	case steps[patch].isDue() && steps[reboot].isDue():
		add(&r.restarts, "%s is drained and patched, and **reboots**%s", node, outage)
	case steps[patch].isDue():
		add(&r.restarts, "%s is drained and patched, and **reboots** if its system asks for that%s", node, outage)
	case steps[reboot].isDue():
		add(&r.restarts, "%s is drained, and **reboots**%s", node, outage)
	}
	if steps[reapply].isDue() {
		add(&r.restarts, "What has drifted on %s is repaired; K3s restarts there if its own settings have, or if it is not running", node)
	}
}

func (r reader) isOnlyServer(name string) bool {
	for other, node := range r.last.Nodes {
		isServer := node.Role == string(config.Server)
		if isServer != (other == name) {
			return false
		}
	}
	return len(r.last.Nodes) > 0
}
