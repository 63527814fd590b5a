package report

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/keelson/keelson/internal/summary"
)

const (
	upgrade = "Settings that change:\n  k3s.version: v1.36.4+k3s1 → v1.36.5+k3s1"
	order   = "Nodes, in this order:\n  1. server-1: drain, reboot\n  2. worker: drain, restart K3s\n  3. new: join as an agent"
)

func TestTheProgramsSummaryIsShownAndNotRepeated(t *testing.T) {
	stack := fixture{servers: 1, messages: []string{
		order, upgrade, "something else", "warning: a setting is odd", `warning: Caution: The add-on "dns" is uninstalled, with its workloads.`,
	}}.read(t, nodeStep("create", "server-1-reboot"), nodeStep("replace", "worker-drain"), nodeStep("replace", "worker-apply"), nodeStep("create", "new-apply"))
	assert.False(t, stack.Loses())
	assert.Equal(t, strings.ReplaceAll(`<!-- keelson-report -->

> [!WARNING]
> **Check these before you merge.**
> - 'prod': The add-on 'dns' is uninstalled, with its workloads.

### Stack 'prod'

'''text
`+upgrade+`
'''

'''text
`+order+`
'''

**Restarts**

- 'server-1' is the only server, so the API is down while it reboots

<details><summary>Warnings: 1</summary>

'''text
warning: a setting is odd
'''

</details>
`, "'", "`"), Markdown([]Stack{stack}))
}

func TestTheSummaryStaysText(t *testing.T) {
	for text, wanted := range map[string]string{
		`The app "@team [a](b)" prunes.`: "The app `@team [a](b)` prunes.",
		`The app "a\"` + "`" + `" goes.`: "The app `` a\"` `` goes.",
		"Ask @team\n# now":               "`Ask @team # now`",
		"See https://example.com":        "`See https://example.com`",
		`Open "quote <img>`:              "`Open \"quote <img>`",
	} {
		assert.Equal(t, wanted, cautionAsMarkdown(text))
	}
	comment := Markdown([]Stack{fixture{messages: []string{summary.Settings + "\n```\n@team"}}.read(t)})
	assert.Contains(t, comment, "````text\nSettings that change:\n```\n@team\n````")
}

func TestFingerprintsOfSettings(t *testing.T) {
	of := func(f fixture, steps ...object) string { return Fingerprint([]Stack{f.read(t, steps...)}) }
	edited, restart := fixture{messages: []string{upgrade, order}}, nodeStep("replace", "worker-apply")

	assert.Equal(t, of(edited, restart), of(fixture{messages: []string{order, "noise", upgrade}}, restart), "messages come in any order")
	assert.NotEqual(t, of(edited, restart), of(fixture{messages: []string{upgrade + "1", order}}, restart))

	idle := fixture{messages: []string{upgrade}}
	assert.Equal(t, NoChange, of(idle), "a setting that changes no resource")
	assert.Contains(t, Markdown([]Stack{idle.read(t)}), noResourceChanges)
}

func TestRebuildingAllNodesGetsOneCaution(t *testing.T) {
	all := []object{child("replace", "oci", instance, "-worker")}
	for _, server := range []string{"server-1", "server-2", "server-3"} {
		all = append(all, nodeStep("replace", server+"-preflight"))
	}
	caution := summary.RebuildCaution(summary.Rebuilt{Count: 3, Of: 3}, summary.Rebuilt{Count: 1, Of: 1})
	assert.Contains(t, caution, "All nodes are rebuilt")
	assert.Equal(t, []string{caution}, preview(t, 3, all...).cautions)
	assert.Equal(t, []string{caution}, fixture{servers: 3, messages: []string{"warning: Caution: " + caution}}.read(t, all...).cautions)
	assert.Empty(t, preview(t, 3, all[1:]...).cautions)
	assert.Empty(t, preview(t, 3, all[:3]...).cautions)
}

func TestWithoutARecordTheStepsGiveTheCautions(t *testing.T) {
	app := func(revision string, prune bool) object {
		return inputs(object{"spec": object{"source": object{"targetRevision": revision}, "syncPolicy": object{"automated": object{"prune": prune}}}})
	}
	const application = "kubernetes:argoproj.io/v1alpha1:Application"
	steps := []object{
		child("update", "argocd", application, "-root", app("main", false), app("next", true)),
		child("update", "argocd", application, "-calm", app("main", false), app("next", false)),
		child("update", "oci", securityListType, "-a", securityList(), securityList(listRule("0.0.0.0/0", 22), listRule("10.0.0.0/8", 23))),
		child("update", "proxmox", proxmoxRulesType, "-old", proxmoxRules("10.9.0.0/24"), proxmoxRules(nil)),
		child("create", "proxmox", proxmoxRulesType, "-new", object{}, proxmoxRules(nil)),
	}
	stack := fixture{servers: 1, lacksRecord: true}.read(t, steps...)
	assert.Equal(t, []string{
		"The root app `root` starts to prune, and gets another revision: Argo CD deletes each of its objects that the new source lacks.",
		"The Proxmox VE firewall of `old` opens 22,6443/tcp to everyone.",
		"The network of account `a` opens 22/tcp to everyone.",
	}, stack.cautions)
	assert.Contains(t, Markdown([]Stack{stack}), notCompared)

	assert.Empty(t, preview(t, 1, steps...).cautions)
	assert.NotContains(t, Markdown([]Stack{fixture{lacksRecord: true}.read(t)}), notCompared, "nothing changes")
}

func TestTheVersionOfAnEarlierProgramsPreview(t *testing.T) {
	r := reader{Stack: &Stack{}}
	r.last.K3sVersion = "v1.36.4+k3s1"
	values := map[string]string{"keelson:k3s": `{"version": "v1.36.5+k3s1"}`}
	r.describeVersion(values)
	assert.Equal(t, []string{"K3s goes from `v1.36.4+k3s1` to `v1.36.5+k3s1`"}, r.cluster)

	r.cluster, r.settings = nil, upgrade
	r.describeVersion(values)
	assert.Empty(t, r.cluster)
}
