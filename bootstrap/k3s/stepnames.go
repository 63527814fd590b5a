package k3s

import (
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

// renamedSteps holds the former name of each step that has had another.
// A step's name must not end in a former one: "a-token-stage" could be a step of the node "a" or of the node "a-token".
// Never rename preflight, prepare or apply: if the alias were ever lost, that would reinstall or uninstall the node.
var renamedSteps = map[string]string{
	"etcd-membership": "etcd",
	"firewall-close":  "narrow",
	"firewall-open":   "admit",
	"revoke-tokens":   "revoke",
	"rotate-tokens":   "rotate",
	"stage-tokens":    "stage",
	"stop-k3s":        "halt",
	"vip-check":       "vipcheck",
	"vip-release":     "vip",
}

func (b *builder) stepName(node, step string) string { return b.name + "-" + node + "-" + step }

// aliasOf lets the engine find a step that the state holds under its former name.
func aliasOf(name string) pulumi.ResourceOption {
	var aliases []pulumi.Alias
	for current, former := range renamedSteps {
		if prefix, matches := strings.CutSuffix(name, "-"+current); matches {
			aliases = append(aliases, pulumi.Alias{Name: pulumi.String(prefix + "-" + former)})
		}
	}
	return pulumi.Aliases(aliases)
}

// currentName returns today's name of a step in the state.
func currentName(stored string) string {
	for current, former := range renamedSteps {
		if prefix, matches := strings.CutSuffix(stored, "-"+former); matches {
			return prefix + "-" + current
		}
	}
	return stored
}
