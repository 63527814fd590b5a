package report

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/keelson/keelson/internal/sorted"
	"github.com/keelson/keelson/stacks/config"
)

// diskEntry is an entry of the nodes section, or one of its members, as far as it says which disks are raw.
type diskEntry struct {
	DataDisks map[string]struct{ Raw *bool }
	Members   map[string]diskEntry
}

// rawness holds each of a node's data disks, and whether it is raw.
func rawness(entries map[string]diskEntry, node string) map[string]bool {
	entry, isSingle := entries[node]
	if !isSingle {
		entry = entries[node[:max(strings.LastIndex(node, "-"), 0)]]
	}
	disks := map[string]bool{}
	for _, layer := range []diskEntry{entry, entry.Members[node]} {
		for name, disk := range layer.DataDisks {
			disks[name] = *cmp.Or(disk.Raw, new(disks[name]))
		}
	}
	return disks
}

// describeRawDisks reads the stack file, as no resource shows which of its disks are raw. A section that is secret as a whole shows nothing.
func (r reader) describeRawDisks(values map[string]string) {
	var entries map[string]diskEntry
	if json.Unmarshal([]byte(values[config.Namespace+":nodes"]), &entries) != nil || r.Failed() {
		return
	}
	for _, node := range sorted.Keys(r.nodes) {
		if r.nodes[node][install].Op == remove {
			continue
		}
		were := *cmp.Or(r.last.Nodes[node].RawDisks, &map[string]string{})
		disks := rawness(entries, node)
		for _, name := range sorted.Keys(disks) {
			switch _, wasRaw := were[name]; {
			case disks[name] && !wasRaw:
				add(&r.assets, "The data disk %s of %s is raw from now on: it is neither formatted nor mounted", code(name), code(node))
			case wasRaw && !disks[name]:
				add(&r.assets, "The data disk %s of %s is **no longer raw**: the update stops unless it holds a filesystem to mount", code(name), code(node))
			}
		}
	}
}
