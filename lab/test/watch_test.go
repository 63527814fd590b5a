//go:build lab

package test

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
)

//go:embed testdata/watch.sh
var watchScript string

// maxAPIDowntime is in seconds. It allows for an etcd election and a request that was caught in it, on a busy machine.
const maxAPIDowntime = 40

// observation is what the test saw of a cluster during an update.
type observation struct {
	printed string
	// cordoned lists the nodes in the order in which they were first seen cordoned.
	cordoned []string
	// maxCordoned is the largest number of nodes that were cordoned at once.
	maxCordoned int
}

// upWatched applies the stack file, and checks that the API answers throughout at the kubeconfig's address.
func (l *lab) upWatched() (seen observation) {
	l.t.Helper()
	marker, samples := l.dir+"/watching", make(chan string, 1)
	require.NoError(l.t, os.WriteFile(marker, nil, 0o600))
	defer os.Remove(marker)
	last := time.Now().Unix()
	go func() {
		output, _ := l.tryExec("bash", "-c", watchScript, "watch", marker)
		samples <- output
	}()
	seen.printed = l.up()
	end := time.Now().Unix()
	require.NoError(l.t, os.Remove(marker))

	for line := range strings.Lines(<-samples) {
		stamp, listing, _ := strings.Cut(line, " ")
		at, err := strconv.ParseInt(stamp, 10, 64)
		var nodes struct {
			Items []struct {
				Metadata struct{ Name string }
				Spec     struct{ Unschedulable bool }
			}
		}
		require.NoError(l.t, cmp.Or(err, json.Unmarshal([]byte(listing), &nodes)))
		require.LessOrEqual(l.t, at-last, int64(maxAPIDowntime), "seconds without an answer from the API")
		last = at
		count := 0
		for _, node := range nodes.Items {
			if node.Spec.Unschedulable {
				if count++; !slices.Contains(seen.cordoned, node.Metadata.Name) {
					seen.cordoned = append(seen.cordoned, node.Metadata.Name)
				}
			}
		}
		seen.maxCordoned = max(seen.maxCordoned, count)
	}
	require.LessOrEqual(l.t, end-last, int64(maxAPIDowntime), "seconds without an answer from the API")
	return seen
}

// start is when a node's K3s was last started, on the clock that all of the lab's containers share.
type start struct {
	node       string
	from, till int64
}

func (l *lab) starts() (all []start) {
	l.t.Helper()
	for name, node := range l.outputs().Nodes {
		s, unit := start{node: name}, map[string]string{"server": "k3s", "agent": "k3s-agent"}[node.Role]
		_, err := fmt.Sscan(l.on(node.SSHCommand,
			"for moment in InactiveExit ActiveEnter; do systemctl show -P ${moment}TimestampMonotonic "+unit+"; done | xargs"), &s.from, &s.till)
		require.NoError(l.t, err)
		all = append(all, s)
	}
	slices.SortFunc(all, func(a, b start) int { return cmp.Compare(a.from, b.from) })
	return all
}

// restarts returns the nodes that started K3s during an action, in order, and how many were starting at one time.
func (l *lab) restarts(action func()) (nodes []string, atOnce int) {
	l.t.Helper()
	before := l.starts()
	action()
	after := slices.DeleteFunc(l.starts(), func(s start) bool { return slices.Contains(before, s) })
	for i, s := range after {
		nodes = append(nodes, s.node)
		starting := slices.DeleteFunc(slices.Clone(after[:i+1]), func(earlier start) bool { return earlier.till < s.from })
		atOnce = max(atOnce, len(starting))
	}
	return nodes, atOnce
}

// onNode runs a script as root on a node of the stack.
func (l *lab) onNode(name, script string) string {
	l.t.Helper()
	return l.on(l.outputs().Nodes[name].SSHCommand, script)
}

// dataDeviceSize returns a script that prints the size of a mounted disk. Whether its filesystem follows is tested on a
// real VM: in a container that takes CAP_SYS_RESOURCE, which a CI machine may lack.
func dataDeviceSize(mount string) string {
	return `blockdev --getsize64 "$(findmnt -no SOURCE ` + mount + `)" | numfmt --to=iec`
}

// etcdMembers returns the names of the voting members, sorted.
func (l *lab) etcdMembers() []string {
	l.t.Helper()
	return strings.Fields(l.onNode(l.outputs().LeadServer,
		`/opt/kubernetes/etcdctl member list | awk -F ', ' '{ print $6 == "false" ? $3 : "learner" }' | sed -E 's/-[0-9a-f]{8}$//' | sort`))
}

func (l *lab) uid(object ...string) string {
	l.t.Helper()
	return l.kubectl(append([]string{"get", "-o", "jsonpath={.metadata.uid}"}, object...)...)
}

// requireNoChange checks that the last update left nothing for the next.
func (l *lab) requireNoChange() {
	l.t.Helper()
	l.exec("pulumi", "preview", "--expect-no-changes", "--diff")
}

// urn finds a resource by its name.
func (l *lab) urn(name string) string {
	l.t.Helper()
	var state struct {
		Deployment struct{ Resources []struct{ URN string } }
	}
	require.NoError(l.t, json.Unmarshal([]byte(l.exec("pulumi", "stack", "export")), &state))
	for _, resource := range state.Deployment.Resources {
		if strings.HasSuffix(resource.URN, "::"+name) {
			return resource.URN
		}
	}
	require.FailNow(l.t, "the stack has no resource "+name)
	return ""
}
