package verify

import (
	"fmt"
	"strings"
	"time"

	"github.com/keelson/keelson/cmd/keelson/internal/checklist"
	"github.com/keelson/keelson/internal/sorted"
)

// maxClockOffset allows for the time that a host's answer takes.
const maxClockOffset = 30 * time.Second

// checkSystems repeats the preflight checks whose results can change later. It reports only problems and skipped nodes.
func (o *observations) checkSystems() (results checklist.List) {
	byMachineID := map[string][]string{}
	for _, name := range sorted.Keys(o.hosts) {
		h, result := o.hosts[name], checklist.Of("system", name)
		if h.err != nil {
			results = append(results, result.Skip(notReached))
			continue
		}
		if h.machineID != "" {
			byMachineID[h.machineID] = append(byMachineID[h.machineID], name)
		}
		if h.noexecDataDir != "" {
			results = append(results, result.Fail(h.noexecDataDir+" is mounted noexec, and K3s runs its programs from there", "Mount it without that option."))
		}
		if h.clockOffset.Abs() > maxClockOffset {
			results = append(results, result.Warn(fmt.Sprintf("its clock differs from yours by %s", h.clockOffset.Abs()),
				"Turn on time synchronisation on whichever is wrong."))
		}
		if own := o.out.Nodes[name].PrivateIP; h.hasOverlay() && h.overlaySource != "" && h.overlaySource != own && !o.choosesInterface(name) {
			results = append(results, result.Warn(fmt.Sprintf("flannel sends from %s, and not from the node's address %s", h.overlaySource, own),
				"Make the node's address the first of its interface, and restart K3s."))
		}
	}
	for _, id := range sorted.Keys(byMachineID) {
		if names := byMachineID[id]; len(names) > 1 {
			results = append(results, checklist.Of("system", "machine-id").Warn(strings.Join(names, ", ")+" have the same /etc/machine-id, as clones do",
				"On all but one, empty /etc/machine-id and /var/lib/dbus/machine-id, and reboot."))
		}
	}
	return results
}

func (o *observations) choosesInterface(name string) bool {
	node, _ := o.nodeConfig(name)
	shared := o.cfg.K3s.AgentConfig
	if o.isServer(name) {
		shared = o.cfg.K3s.ServerConfig
	}
	return node.K3sConfig["flannel-iface"] != nil || shared["flannel-iface"] != nil
}
