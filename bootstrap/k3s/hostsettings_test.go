package k3s

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/bootstrap/host"
	"github.com/keelson/keelson/internal/mocks"
	"github.com/keelson/keelson/internal/shell"
	"github.com/keelson/keelson/internal/shelltest"
)

func onEachNode(change func(*Node)) edit {
	return func(a *Args) {
		for i := range a.Nodes {
			change(&a.Nodes[i])
		}
	}
}

func withFile(file host.File) func(*Node) {
	return func(n *Node) { n.Host.Files = []host.File{file} }
}

func withProxy(login *url.Userinfo) func(*Node) {
	return func(n *Node) { n.Proxy = &host.Proxy{URL: url.URL{Scheme: "http", User: login, Host: "10.9.0.1:3128"}} }
}

func withDataDirAt(folder string) func(*Node) { return func(n *Node) { n.DataDir = folder } }

func stepValues(world *mocks.World, step string) map[string]string {
	return shell.Assignments(world.Input("command:remote:Command k3s-"+step, "stdin").(string))
}

func TestAHostEditReachesOnlyItsNodesInRollingOrder(t *testing.T) {
	args := newArgs(3, 2)
	running := initialized(t, args)
	motd := withFile(host.File{Path: "/etc/motd"})
	assert.Equal(t, []string{"k3s-a2-prepare", "k3s-a2-configure", "k3s-a2-apply", "k3s-reconcile"}, up(t, running, args.edited(onNode("a2", motd))).Dialled)

	var order []string
	for _, step := range up(t, running, args.edited(onEachNode(motd))).Dialled {
		if strings.HasSuffix(step, "-configure") || strings.HasSuffix(step, "-apply") {
			order = append(order, strings.TrimPrefix(step, "k3s-"))
		}
	}
	assert.Equal(t, "s1-configure s1-apply s2-configure s2-apply s3-configure s3-apply a1-configure a1-apply a2-configure a2-apply", strings.Join(order, " "))

	stopped := upFailingAt(t, running, args.edited(onEachNode(motd)), "k3s-s2-configure")
	assert.Equal(t, []string{"10.0.0.11", "10.0.0.12"}, dialledHosts(stopped))
	undone := up(t, stopped, args)
	assert.Subset(t, undone.Dialled, []string{"k3s-s1-prepare", "k3s-s2-prepare"}, "they take the file back")
	assert.Empty(t, up(t, undone, args).Changed)
}

func TestOnlyWhatK3sReadsRestartsIt(t *testing.T) {
	args := newArgs(1, 1).edited(set("a1", "kubelet-arg", []any{"config-dir=/etc/kubelet.d/", "max-pods=9"}))
	args.Registries = "configs:\n  registry.example.com:\n    tls:\n      ca_file: /etc/ssl/registry.pem\n"
	running := initialized(t, args)
	restarts := func(change func(*Node)) bool {
		edited := args.edited(onNode("a1", change))
		world := up(t, running, edited)
		assert.Empty(t, up(t, world, edited).Changed)
		return stepValues(world, "a1-apply")["REVISION"] != stepValues(running, "a1-apply")["REVISION"]
	}
	for path, want := range map[string]bool{
		"/etc/motd":                                                  false,
		"/etc/kubelet.d.old":                                         false,
		"/etc/default/k3s":                                           false,
		"/etc/default/k3s-agent":                                     true,
		"/etc/kubelet.d/10-limits.conf":                              true,
		"/etc/ssl/registry.pem":                                      true,
		"/etc/rancher/k3s/registry.key":                              true,
		"/etc/systemd/system/k3s-agent.service.d/limits.conf":        true,
		"/var/lib/rancher/k3s/agent/etc/containerd/config.toml.tmpl": true,
		"/var/lib/rancher/k3s/agent/images/list.txt":                 false,
	} {
		assert.Equal(t, want, restarts(withFile(host.File{Path: path})), path)
	}
	assert.True(t, restarts(withFile(host.File{Path: "/etc/motd", RestartsK3s: true})))
	assert.True(t, restarts(withProxy(nil)))
	assert.False(t, restarts(func(n *Node) { n.Host = host.Settings{Packages: []string{"jq"}, Commands: []string{"true"}} }))
	assert.False(t, restarts(func(n *Node) { n.Annotations = map[string]string{"a": "b"} }))
}

func TestANodeCarriesOnlyTheCodeThatItUses(t *testing.T) {
	args := newArgs(1, 2).edited(onNode("a2", withFile(host.File{Path: "/etc/motd"})), onNode("a2", withProxy(nil)), onNode("a2", withDataDirAt("/mnt/k3s")))
	world := initialized(t, args)
	functions := func(node string) string {
		_, code, _ := strings.Cut(world.Input("command:remote:Command k3s-"+node+"-prepare", "stdin").(string), "\ncode=")
		code, _, _ = strings.Cut(code, " && eval")
		return shelltest.Run(t, "code="+code, `grep -o '^on_removal_\w*()' <<<"$code" | sort | xargs || true`)
	}
	assert.Empty(t, functions("a1"))
	assert.Equal(t, "on_removal_data_dir() on_removal_host_settings() on_removal_proxy()", functions("a2"))
	assert.NotContains(t, world.Names(), "command:remote:Command k3s-a1-configure")
}

func TestNoHostSecretIsStoredInTheClear(t *testing.T) {
	args := newArgs(1, 1).edited(
		onEachNode(withProxy(url.UserPassword("ops", "canary-password"))),
		onEachNode(func(n *Node) {
			n.Host.Commands, n.Host.Credentials = []string{"login canary-token"}, []string{"login canary-token"}
		}))
	running := initialized(t, args)
	observed := 0
	for _, world := range []*mocks.World{running, up(t, running, args.edited(upgrade)), up(t, running, args.edited(restore))} {
		for name, resource := range world.Resources {
			for key, value := range resource.Inputs {
				if strings.Contains(fmt.Sprint(mocks.Plain(resource.Inputs)[string(key)]), "canary-") {
					observed++
					assert.True(t, key == "stdin" && value.IsSecret() && !strings.HasSuffix(name, "-preflight"), "%s of %s", key, name)
				}
			}
		}
	}
	assert.Positive(t, observed)
}

func TestAProxyLeavesOutTheClusterAndOutlastsItsGrowth(t *testing.T) {
	args := newArgs(1, 1).edited(onEachNode(withProxy(nil)))
	running := initialized(t, args)
	assert.Equal(t, "localhost,127.0.0.1,127.0.0.0/8,.svc,.cluster.local,10.42.0.0/16,10.43.0.0/16,10.0.0.0/24", stepValues(running, "a1-prepare")["PROXY_BYPASS"])
	grown := up(t, running, args.edited(add("a2", 22, false), onEachNode(withProxy(nil))))
	assert.False(t, slices.Contains(dialledHosts(grown), "10.0.0.21"))
}

func TestADataDirChangesOnlyWithTheInstallation(t *testing.T) {
	args := newArgs(1, 1).edited(onEachNode(withDataDirAt("/mnt/k3s")))
	running := initialized(t, args)
	assert.Contains(t, stepValues(running, "a1-apply")["CONFIG"], `data-dir: "/mnt/k3s"`)
	assert.Equal(t, "/mnt/k3s/server/db/snapshots/daily", args.Nodes[0].SnapshotPath("daily"))

	back := onNode("a1", withDataDirAt(""))
	require.ErrorContains(t, running.Next().Run(program(args.edited(back))), "a1 gets the dataDir /var/lib/rancher/k3s, and K3s cannot move its data from /mnt/k3s; raise its generation too")
	require.ErrorContains(t, running.Next().Run(program(args.edited(onNode("s1", withDataDirAt("")), rebuild("s1"), restore))), "in the update that restores a snapshot there")

	moved := args.edited(back, rebuild("a1"))
	rebuilt := up(t, running, moved)
	assert.Contains(t, stepValues(rebuilt, "a1-apply"), "DATA_DIR", "the old folder is still to be cleared")
	assert.Empty(t, up(t, rebuilt, moved).Changed)
}

func TestOnlyTheStacksOwnAnnotationsAreRemoved(t *testing.T) {
	patch := func(old string, n Node) string {
		return shelltest.Run(t, reconcileSource, `STATE=$ROOT; kubectl_retry() { cat "${*: -1}"; }`,
			"declare -A ANNOTATIONS_OF=([a1]="+shell.Quote(old)+"); annotate_node a1 "+shell.Quote(n.annotationList()))
	}
	assert.Empty(t, patch("", Node{}))
	assert.JSONEq(t, `{"metadata":{"annotations":{"keelson/annotations":null,"gone":null}}}`, patch("gone", Node{}))
	assert.JSONEq(t, `{"metadata":{"annotations":{"keelson/annotations":"kept","gone":null,"kept":"{\"gone\": $(x)}\n"}}}`,
		patch("gone kept", Node{Annotations: map[string]string{"kept": "{\"gone\": $(x)}\n"}}))
}
