package k3s

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/bootstrap/remote"
	"github.com/keelson/keelson/internal/installation"
	"github.com/keelson/keelson/internal/mocks"
	"github.com/keelson/keelson/internal/sorted"
)

const runningToken = "canary-token"

// runningHost is a host with a K3s that Keelson did not install.
type runningHost struct {
	role, address, version, ca string
	arguments, unitLines       string
	// more holds further fields of its report, each as KIND, NAME and VALUE.
	more   []string
	labels map[string]string
}

type runningCluster map[string]*runningHost

// runningAs returns the cluster that the arguments describe.
func runningAs(args Args) runningCluster {
	cluster := runningCluster{}
	for _, n := range args.Nodes {
		cluster[n.Name] = &runningHost{role: n.role(), address: literal(n.PrivateIP), version: args.Version, ca: "ours"}
	}
	return cluster
}

func (c runningCluster) nodeList() string {
	var items []any
	for _, name := range sorted.Keys(c) {
		host := c[name]
		labels := map[string]string{"node-role.kubernetes.io/control-plane": fmt.Sprint(host.role == "server")}
		maps.Copy(labels, host.labels)
		items = append(items, map[string]any{
			"metadata": map[string]any{"name": name, "labels": labels},
			"status": map[string]any{
				"nodeInfo":   map[string]string{"kubeletVersion": host.version},
				"addresses":  []map[string]string{{"type": "InternalIP", "address": host.address}},
				"conditions": []map[string]string{{"type": "Ready", "status": "True"}},
			},
		})
	}
	text, _ := json.Marshal(map[string]any{"items": items})
	return string(text)
}

// ask answers as the hosts would, and lets every path between them pass.
func (c runningCluster) ask(_ context.Context, question remote.Question) (map[string]string, error) {
	results := map[string]string{}
	for i := range 100 {
		results[fmt.Sprint("probe-", i)] = "passed"
	}
	fields := []string{"fact", "data-dir", defaultDataDir, "fact", "complete", "true"}
	if host := c[question.Subject]; host != nil {
		unit := Node{Server: host.role == "server"}.unit()
		fields = append(fields, "unit", unit, "active",
			"unit-file", "/etc/systemd/system/"+unit+".service", "0 "+host.unitLines+"\nExecStart=/usr/local/bin/k3s "+host.role+" "+host.arguments,
			"fact", "hostname", question.Subject, "fact", "version", host.version, "fact", "datastore", "etcd", "fact", "nodes", c.nodeList(),
			"ca", "/ca", "0 "+host.ca, "server-token", "/token", "0 K10::server:"+runningToken, "node-password", "/password", "0 own-"+question.Subject)
		fields = append(fields, host.more...)
	}
	results[installation.ResultName] = base64.StdEncoding.EncodeToString([]byte(strings.Join(fields, "\x00") + "\x00"))
	return results, nil
}

func adoptFrom(cluster runningCluster) edit {
	return func(a *Args) {
		a.Token, a.ask = runningToken, cluster.ask
		for i := range a.Nodes {
			a.Nodes[i].Adopt = cluster[a.Nodes[i].Name] != nil
		}
	}
}

func adopted(servers, agents byte) (Args, runningCluster) {
	args := newArgs(servers, agents)
	cluster := runningAs(args)
	return args.edited(adoptFrom(cluster)), cluster
}

func uninstall(name string) edit { return onNode(name, func(n *Node) { n.Uninstall = true }) }

func dropAdoptKeys(a *Args) {
	a.Token = ""
	for i := range a.Nodes {
		a.Nodes[i].Adopt = false
	}
}

func TestAnAdoptionKeepsTheClustersSecrets(t *testing.T) {
	args, cluster := adopted(1, 1)
	cluster["s1"].more = []string{"agent-token", "/agent-token", "0 K10::node:for-agents"}
	world := initialized(t, args.edited(add("a2", 22, false)))
	for range 2 {
		nodes := stateOf(t, world).nodes
		server, agent, joined := nodes["s1"].apply.Values, nodes["a1"].apply.Values, nodes["a2"].apply.Values
		assert.Equal(t, runningToken, server["TOKEN"])
		assert.Contains(t, server["CONFIG"], `agent-token: "for-agents"`)
		assert.Equal(t, "false", server["MAY_FOUND"])
		assert.Equal(t, []string{"own-s1", "own-a1"}, []string{server["NODE_PASSWORD"], agent["NODE_PASSWORD"]})
		assert.True(t, strings.HasSuffix(joined["TOKEN"], "::node:for-agents"))
		assert.Equal(t, []string{"", "", "prepare"}, []string{nodes["s1"].uninstaller(), nodes["a1"].uninstaller(), nodes["a2"].uninstaller()})

		// All of that outlasts the keys.
		world = up(t, world, args.edited(add("a2", 22, false), dropAdoptKeys))
		assert.Empty(t, world.Changed)
	}
}

func TestAdoptedNodesRollWithoutADrain(t *testing.T) {
	args, _ := adopted(3, 2)
	args = args.edited(add("a0", 20, false), add("s0", 10, true))
	args.fillDefaults()
	p, err := newPlan(args, &PreviousState{})
	require.NoError(t, err)
	p.updateRecord()
	p.order()
	assert.Equal(t, "s1 s2 s3 s0 a1 a2 a0", describePlan(p))
	assert.Equal(t, "s1", p.lead.Name)
	for _, n := range p.nodes() {
		assert.Equal(t, n.Adopt, n.rolls(), n.Name)
	}
}

func TestAnAdoptedNodeIsUninstalledOnlyWhenTheFileSaysSo(t *testing.T) {
	args, _ := adopted(1, 2)
	running := initialized(t, args)
	allowed := args.edited(uninstall("a1"))
	for name, c := range map[string]struct {
		last  *mocks.World
		stays bool
	}{
		"by default":                             {running, true},
		"without its key":                        {up(t, running, args.edited(dropAdoptKeys)), true},
		"after a failed adoption":                {upFailingAt(t, &mocks.World{Outputs: fixedPasswords}, args, "k3s-a1-apply"), true},
		"when taking uninstall out has failed":   {upFailingAt(t, up(t, running, allowed), args, "k3s-a1-prepare"), true},
		"with uninstall in the update before it": {up(t, running, allowed), false},
	} {
		t.Run(name, func(t *testing.T) {
			without := args.edited(remove("a1"))
			removed := up(t, c.last, without)
			isDeleted := slices.ContainsFunc(removed.Deletes(), func(name string) bool { return strings.HasSuffix(name, "k3s-a1-prepare") })
			assert.Equal(t, !c.stays, isDeleted && stateOf(t, c.last).nodes["a1"].prepare.HasDelete, "uninstalled")
			assert.Equal(t, c.stays, strings.Contains(removed.Input("command:remote:Command k3s-reconcile", "stdin").(string), "UNMANAGED=(a1)"))
			assert.Empty(t, up(t, removed, without).Changed)
		})
	}
}

func TestUnlistedNodesOfAnAdoptedClusterAreLeftAlone(t *testing.T) {
	args, cluster := adopted(1, 0)
	cluster["s2"] = &runningHost{role: "server", address: "10.0.0.12"}
	cluster["s3"] = &runningHost{role: "server", address: "10.0.0.13"}
	cluster["former"] = &runningHost{role: "agent", address: "10.0.0.29", labels: map[string]string{"keelson/life": "of-another-stack"}}
	running := initialized(t, args)
	assert.Equal(t, map[string]string{"former": "", "s2": "10.0.0.12", "s3": "10.0.0.13"}, stateOf(t, running).record.Unmanaged)

	grown := up(t, running, args.edited(add("s4", 14, true)))
	assert.Contains(t, grown.Input("command:remote:Command k3s-s4-etcd-membership", "stdin"), "STAYING=(10.0.0.11 10.0.0.12 10.0.0.13)")
	assert.Contains(t, grown.Input("command:remote:Command k3s-reconcile", "stdin"), "UNMANAGED=(former s2 s3)")

	// Listed by mistake and taken out again, it is still not the stack's.
	mistaken := upFailingAt(t, running, args.edited(add("former", 29, false)), "k3s-former-preflight")
	assert.Contains(t, stateOf(t, up(t, mistaken, args)).record.Unmanaged, "former")

	taken := up(t, running, args.edited(add("former", 29, false), uninstall("former"), adoptFrom(runningAs(args.edited(add("former", 29, false))))))
	assert.Contains(t, up(t, taken, args).Input("command:remote:Command k3s-reconcile", "stdin"), "UNMANAGED=(s2 s3)")
}

func TestAFailedAdoptionTakesACorrection(t *testing.T) {
	args, cluster := adopted(1, 1)
	failed := upFailingAt(t, &mocks.World{Outputs: fixedPasswords}, args.edited(set("s1", "kubelet-arg", "bad")), "k3s-s1-apply")
	// The server has Keelson's settings by now, and its API is down.
	owner := stateOf(t, failed).nodes["s1"].adopt.Values["CLUSTER"]
	cluster["s1"].more = []string{"owner", "/owner", "0 " + owner + " s1 life", "fact", "nodes", "", "config-file", "/etc/rancher/k3s/config.yaml", "0 kubelet-arg: bad"}
	assert.Contains(t, up(t, failed, args).Dialled, "k3s-a1-apply")
}

func TestAnAdoptionOutlastsAFailedRename(t *testing.T) {
	args, _ := adopted(1, 1)
	running := initialized(t, args)
	args = args.edited(dropAdoptKeys, uninstall("a1"))
	failed := upFailingAt(t, up(t, running, args), args.edited(rename("a1", "a9")), "k3s-a9-prepare")
	assert.Equal(t, "own-a1", stateOf(t, up(t, failed, args)).nodes["a1"].apply.Values["NODE_PASSWORD"])
}

func TestANewGenerationGivesUpAnUnfinishedAdoption(t *testing.T) {
	args, cluster := adopted(1, 1)
	failed := upFailingAt(t, &mocks.World{Outputs: fixedPasswords}, args, "k3s-a1-apply")
	delete(cluster, "a1")
	args = args.edited(dropAdoptKeys)
	require.ErrorContains(t, failed.Next().Run(program(args)), "a1: It has no K3s under systemd to adopt")
	assert.Equal(t, "prepare", stateOf(t, up(t, failed, args.edited(rebuild("a1")))).nodes["a1"].uninstaller())
}

func TestEditsThatAnAdoptionRefuses(t *testing.T) {
	args, cluster := adopted(1, 1)
	running, empty := initialized(t, args), &mocks.World{Outputs: fixedPasswords}
	delete(cluster, "s1")
	for want, c := range map[string]struct {
		last   *mocks.World
		change edit
	}{
		"keelson:k3s.token: is missing, and s1 is to be adopted":              {empty, func(a *Args) { a.Token = "" }},
		"a1 is to be adopted, and the servers would start another cluster":    {empty, adoptFrom(cluster)},
		"keelson:k3s.restore: is set, and s1 is still to be adopted":          {empty, restore},
		"a9 is on the host of a1, which is adopted":                           {running, rename("a1", "a9")},
		"a1 is adopted, and moving it would uninstall K3s at 10.0.0.21; set ": {running, move("a1", 29)},
	} {
		assert.ErrorContains(t, c.last.Next().Run(program(args.edited(c.change))), want)
	}
}
