package k3s

import (
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/internal/mocks"
	"github.com/keelson/keelson/internal/shell"
	"github.com/keelson/keelson/internal/shelltest"
)

// hostsWithFacts has each preflight that runs report what its host is like at that time. One that does not run keeps its output.
type hostsWithFacts struct {
	unusual  map[string]reported
	triggers map[string]string
	stdout   map[string]string
}

func newHostsWithFacts() (*hostsWithFacts, *mocks.World) {
	h := &hostsWithFacts{unusual: map[string]reported{}, triggers: map[string]string{}, stdout: map[string]string{}}
	return h, &mocks.World{Outputs: h.outputs}
}

func (h *hostsWithFacts) outputs(resource pulumi.MockResourceArgs) map[string]any {
	if resource.TypeToken == "pulumi:index:Stash" && resource.Name == "k3s" {
		return map[string]any{"output": map[string]any{"server": "server-password", "agent": agentPassword}}
	}
	if !strings.HasSuffix(resource.Name, "-preflight") {
		return nil
	}
	triggers := resource.Inputs["triggers"].String()
	if len(resource.RegisterRPC.GetIgnoreChanges()) == 0 || h.triggers[resource.Name] != triggers {
		values := shell.Assignments(resource.Inputs["stdin"].StringValue())
		stdout := "keelson:machine=" + resource.Name
		for name, value := range fitHost(values["PRIVATE_IP"], h.unusual[values["NODE"]]) {
			stdout += "\nkeelson:" + name + "=" + value
		}
		h.triggers[resource.Name], h.stdout[resource.Name] = triggers, stdout
	}
	return map[string]any{"stdout": h.stdout[resource.Name]}
}

func upRefused(t *testing.T, last *mocks.World, args Args) (*mocks.World, string) {
	t.Helper()
	world := last.Next()
	err := world.Run(program(args))
	require.ErrorContains(t, err, "cannot be a node, and was not changed")
	for _, step := range world.Dialled {
		assert.True(t, strings.HasSuffix(step, "-preflight"), "%s has run", step)
	}
	return world, err.Error()
}

var noexec = reported{"data-fs": "/var ext4 rw,noexec 9000000000"}

func TestARefusedHostPassesOnceItIsMended(t *testing.T) {
	hosts, world := newHostsWithFacts()
	args := newArgs(1, 2)
	hosts.unusual = map[string]reported{"s1": noexec, "a2": {"size": "1 1000", "problem-0": "Its disk is missing."}}
	world, failure := upRefused(t, world, args)
	assert.Regexp(t, `(?s)s1: .* noexec.* a2: .* MiB of memory.* Its disk is missing`, failure)

	world, _ = upRefused(t, world, args)
	delete(hosts.unusual, "s1")
	world, failure = upRefused(t, world, args)
	assert.NotContains(t, failure, "s1")
	assert.Len(t, world.Dialled, 3)

	clear(hosts.unusual)
	world = up(t, world, args)
	assert.Contains(t, world.Dialled, "k3s-a2-apply")
	assert.Empty(t, up(t, world, args).Changed)
}

func TestAHostThatHasJoinedIsNotJudgedAgain(t *testing.T) {
	hosts, world := newHostsWithFacts()
	hosts.unusual["s1"] = reported{"addresses": "eth0,198.51.100.21/24,0 eth0,10.0.0.11/24,0"}
	world = up(t, world, newArgs(1, 0))
	// As a new host, s1 would now be refused.
	world = up(t, world, newArgs(1, 1))
	assert.Contains(t, world.Dialled, "k3s-a1-apply")
	assert.NotContains(t, world.Dialled, "k3s-s1-preflight")
}

func TestARefusedRebuildIsRefusedAgainAndCanBeMended(t *testing.T) {
	hosts, world := newHostsWithFacts()
	args := newArgs(1, 1)
	world = up(t, world, args)
	hosts.unusual["a1"] = noexec
	rebuilt := args.edited(rebuild("a1"))
	world, _ = upRefused(t, world, rebuilt)
	world, _ = upRefused(t, world, rebuilt)
	assert.Equal(t, []string{"k3s-a1-preflight"}, world.Dialled)

	clear(hosts.unusual)
	world = up(t, world, rebuilt)
	assert.Contains(t, world.Dialled, "k3s-a1-apply")
	assert.Empty(t, up(t, world, rebuilt).Changed)
}

func TestOnlyARefusedHostMayShowAnotherKey(t *testing.T) {
	hosts, world := newHostsWithFacts()
	args := newArgs(1, 1)
	hosts.unusual["a1"] = noexec
	world, _ = upRefused(t, world, args)
	args.fillDefaults()
	p, err := newPlan(args, stateOf(t, world))
	require.NoError(t, err)
	assert.Equal(t, "ssh-ed25519 key-of-10.0.0.11", p.pinnedHostKey(p.lead, "10.0.0.11"))
	assert.Empty(t, p.pinnedHostKey(p.lead, "10.0.0.12"))
	assert.Empty(t, p.pinnedHostKey(p.agents[0], "10.0.0.21"))
}

func TestANodesOwnKeyReachesOnlyThatNode(t *testing.T) {
	args := newArgs(1, 1)
	args.AuthorizedKeys = pulumi.ToStringArray([]string{"shared keelson"})
	world := up(t, initialized(t, args), args.edited(onNode("a1", func(n *Node) { n.AuthorizedKeys = []string{"own keelson"} })))
	assert.Contains(t, world.Input("command:remote:Command k3s-a1-prepare", "stdin"), "AUTHORIZED_KEYS=('shared keelson' 'own keelson')")
	assert.NotContains(t, world.Dialled, "k3s-s1-prepare")
}

func TestListenersAreReportedByPortAndProgram(t *testing.T) {
	output := shelltest.Run(t, preflightSource, `
		POD_CIDR=pods SERVICE_CIDR=services
		ip() { [[ $5 == pods ]] || echo '10.43.8.0/22 dev tun0'; }
		ss() {
			echo 'tcp LISTEN 0 128 0.0.0.0:22 0.0.0.0:* users:(("sshd",pid=1,fd=3))'
			echo 'tcp LISTEN 0 511 0.0.0.0:80 0.0.0.0:* users:(("nginx",pid=2,fd=6),("nginx",pid=3,fd=6))'
			echo 'tcp LISTEN 0 511 [::]:80 [::]:* users:(("nginx",pid=2,fd=7))'
			echo 'tcp LISTEN 0 511 *:8080 *:* users:(("java",pid=4,fd=7))'
			echo 'udp UNCONN 0 0 0.0.0.0:8472 0.0.0.0:*'
		}
		report_use`)
	assert.Equal(t, "ports=tcp/80/nginx udp/8472/ \nroutes=10.43.8.0/22", output)
}

const releaseStubs = `
	VERSION=v1 RELEASES_URL=http://mirror SOURCE_URL=http://source
	uname() { echo x86_64; }
	curl() { :; }
	problem() { echo "PROBLEM: $*"; }
`

func TestAFailedDownloadShowsNoLoginOfAProxy(t *testing.T) {
	output := shelltest.Run(t, releaseSource, preflightSource, releaseStubs, `
		fetch() { echo "curl: (5) Unsupported proxy syntax in 'http://me:canary@proxy'" >&2; return 5; }
		report_downloads`)
	assert.Equal(t, "no-download=http://mirror/v1/sha256sum-amd64.txt proxy'", output)
}

func TestTheImageBundleIsLookedForOnTheMirror(t *testing.T) {
	check := func(fetch string) string {
		return shelltest.Run(t, releaseSource, preflightSource, airgapSource, preflightBundleSource, releaseStubs, "fetch() { "+fetch+"; }", "report_downloads")
	}
	assert.Contains(t, check(`[[ $* != *airgap* ]]`), "PROBLEM: It cannot download http://mirror/v1/k3s-airgap-images-amd64.tar")
	assert.NotContains(t, check(`[[ $* != *airgap* || $* == *.gz ]]`), "PROBLEM")

	args := newArgs(1, 0)
	plain := initialized(t, args).Input("command:remote:Command k3s-s1-preflight", "stdin").(string)
	args.AirgapImages = true
	assert.Greater(t, len(initialized(t, args).Input("command:remote:Command k3s-s1-preflight", "stdin").(string)), len(plain)+200)
}
