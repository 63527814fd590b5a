package k3s

import (
	"net/netip"
	"slices"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/components/existing"
	"github.com/keelson/keelson/components/machine"
	"github.com/keelson/keelson/internal/mocks"
)

const (
	version       = "v1.36.5+k3s1"
	laterVersion  = "v1.37.1+k3s1"
	agentPassword = "agent-password"
)

func hostAt(name string, lastByte byte) machine.Machine {
	return existing.Host{Name: name, Address: netip.AddrFrom4([4]byte{10, 0, 0, lastByte})}.Machine()
}

// newArgs describes the servers s1, s2, ... and the agents a1, a2, ..., all on existing hosts.
func newArgs(servers, agents byte) Args {
	args := Args{Version: version}
	for i := range servers {
		args.Nodes = append(args.Nodes, Node{Machine: hostAt("s"+string('1'+i), 11+i), Server: true})
	}
	for i := range agents {
		args.Nodes = append(args.Nodes, Node{Machine: hostAt("a"+string('1'+i), 21+i)})
	}
	return args
}

type edit func(*Args)

func (a Args) edited(edits ...edit) Args {
	a.Nodes = slices.Clone(a.Nodes)
	for _, apply := range edits {
		apply(&a)
	}
	return a
}

func onNode(name string, change func(*Node)) edit {
	return func(a *Args) {
		change(&a.Nodes[slices.IndexFunc(a.Nodes, func(n Node) bool { return n.Name == name })])
	}
}

func upgrade(a *Args) { a.Version = laterVersion }

func restore(a *Args) { a.Snapshot, a.Restoration = "/snapshot", "first" }

func protect(a *Args) { a.Protect = true }

func rebuild(name string) edit { return onNode(name, func(n *Node) { n.Generation++ }) }

func markOffline(name string) edit { return onNode(name, func(n *Node) { n.Offline = true }) }

func rename(name, to string) edit { return onNode(name, func(n *Node) { n.Name = to }) }

func move(name string, lastByte byte) edit {
	return onNode(name, func(n *Node) { n.Machine = hostAt(name, lastByte) })
}

func set(name, flag string, value any) edit {
	return onNode(name, func(n *Node) { n.Settings = map[string]any{flag: value} })
}

func add(name string, lastByte byte, server bool) edit {
	return func(a *Args) { a.Nodes = append(a.Nodes, Node{Machine: hostAt(name, lastByte), Server: server}) }
}

func remove(name string) edit {
	return func(a *Args) { a.Nodes = slices.DeleteFunc(a.Nodes, func(n Node) bool { return n.Name == name }) }
}

func program(args Args) pulumi.RunFunc {
	return func(ctx *pulumi.Context) error {
		_, err := NewCluster(ctx, "k3s", args)
		return err
	}
}

// up runs an update that succeeds, on the state that the last one has left.
func up(t *testing.T, last *mocks.World, args Args) *mocks.World {
	t.Helper()
	world := last.Next()
	require.NoError(t, world.Run(program(args)))
	return world
}

// upFailingAt runs an update in which one step fails.
func upFailingAt(t *testing.T, last *mocks.World, args Args, step string) *mocks.World {
	t.Helper()
	world := last.Next()
	world.Failing = step
	require.ErrorContains(t, world.Run(program(args)), step)
	return world
}

func fixedPasswords(resource pulumi.MockResourceArgs) map[string]any {
	if resource.TypeToken != "pulumi:index:Stash" || resource.Name != "k3s" {
		return nil
	}
	return map[string]any{"output": map[string]any{"server": "server-password", "agent": agentPassword}}
}

func initialized(t *testing.T, args Args) *mocks.World {
	t.Helper()
	return up(t, &mocks.World{Outputs: fixedPasswords}, args)
}

func stateOf(t *testing.T, last *mocks.World) (state *PreviousState) {
	t.Helper()
	require.NoError(t, last.Next().Run(func(ctx *pulumi.Context) (err error) {
		state, err = ReadPreviousState(ctx, "k3s")
		return err
	}))
	return state
}
