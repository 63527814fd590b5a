package changes

import (
	"fmt"
	"slices"
	"strings"

	"github.com/keelson/keelson/internal/sorted"
	"github.com/keelson/keelson/internal/summary"
	"github.com/keelson/keelson/stacks/config"
	"github.com/keelson/keelson/stacks/outputs"
)

// maxSettings is how many changed settings a summary lists.
const maxSettings = 30

// Update is the step from the last applied stack file to the present one.
type Update struct {
	cfg  *config.Config
	last outputs.Outputs
	// old is nil for a new stack, and for one that an earlier release has last updated.
	old, next *Record
}

// NewUpdate compares a config and its record with a stack's last outputs.
func NewUpdate(cfg *config.Config, next *Record, last outputs.Outputs) Update {
	return Update{cfg: cfg, last: last, old: ParseRecord(last.AppliedSettings), next: next}
}

func (u Update) isNewStack() bool { return u.last.SchemaVersion == 0 }

// Summary returns the message that says which settings change. It is empty if none does.
func (u Update) Summary() string {
	if u.isNewStack() {
		return summary.NewStack + describeStack(u.cfg)
	}
	lines := u.changedSettings()
	if len(lines) == 0 {
		return ""
	}
	return summary.List(summary.Settings, lines, maxSettings)
}

const versionKey = "k3s.version"

func (u Update) changedSettings() (lines []string) {
	// The outputs have the version even where the record is missing or hides it.
	from, to := u.last.K3sVersion, string(u.cfg.K3s.Version)
	isUpgrade := from != "" && to != "" && from != to
	if isUpgrade {
		lines = append(lines, versionKey+": "+from+" → "+to)
	}
	if u.old == nil {
		if isUpgrade {
			lines = append(lines, "(Other settings are not compared: an earlier Keelson made the last update, and kept no record of them.)")
		}
		return lines
	}
	for _, line := range diffKeys("", u.old.Settings, u.next.Settings) {
		if !isUpgrade || !strings.HasPrefix(line, versionKey+": ") {
			lines = append(lines, line)
		}
	}
	for _, key := range sorted.Keys(u.next.Files) {
		if old, existed := u.old.Files[key]; existed && old != u.next.Files[key] {
			lines = append(lines, key+": the file's content changes")
		}
	}
	return lines
}

// describeStack returns one sentence, such as "K3s v1.36.5+k3s1 on 3 servers and 2 agents, Argo CD."
func describeStack(cfg *config.Config) string {
	var parts []string
	if cfg.HasCluster() {
		servers := len(cfg.Servers())
		cluster := fmt.Sprintf("K3s %s on %s", cfg.K3s.Version, count(servers, "server"))
		if agents := len(cfg.Nodes) - servers; agents > 0 {
			cluster += " and " + count(agents, "agent")
		}
		if slices.ContainsFunc(cfg.Nodes, func(node config.Node) bool { return node.Adopt }) {
			cluster += " (adopted)"
		}
		parts = append(parts, cluster)
	}
	if len(cfg.PlainMachines) > 0 {
		parts = append(parts, count(len(cfg.PlainMachines), "plain machine"))
	}
	if len(cfg.Addons) > 0 {
		parts = append(parts, count(len(cfg.Addons), "add-on"))
	}
	if cfg.ArgoCD != nil {
		parts = append(parts, "Argo CD with "+count(len(cfg.ArgoCD.Apps), "root app"))
	}
	return strings.Join(parts, "; ") + "."
}

func count(number int, noun string) string {
	if number == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", number, noun)
}
