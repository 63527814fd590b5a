package k3s

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/bootstrap/remote"
	"github.com/keelson/keelson/internal/shelltest"
)

// network answers the probes. Its faults are by "FROM KIND TO ADDRESS PORT".
type network struct {
	faults map[string]string
	lock   sync.Mutex
	tried  []string
}

func (n *network) ask(_ context.Context, question remote.Question) (map[string]string, error) {
	n.lock.Lock()
	defer n.lock.Unlock()
	answers := map[string]string{}
	for i, line := range question.Script.Lists["PROBES"].(pulumi.StringArray) {
		probe := fmt.Sprint(question.Subject, " ", line)
		n.tried = append(n.tried, probe)
		answer, isFaulty := n.faults[probe]
		if !isFaulty {
			answer = "passed"
		}
		answers[fmt.Sprint("probe-", i)] = answer
	}
	return answers, nil
}

func (n *network) joins(a *Args) { a.ask, n.tried = n.ask, nil }

func TestANewAgentTriesTheOthersAndTheLeadTriesIt(t *testing.T) {
	args, net := newArgs(1, 1), &network{}
	grown := up(t, initialized(t, args), args.edited(add("a2", 22, false), net.joins))
	assert.Equal(t, []string{
		"s1 port a2 10.0.0.22 10250", "s1 overlay a2 10.0.0.22 10250", "s1 size a2 10.0.0.22 10250",
		"a2 port s1 10.0.0.11 6443", "a2 port s1 10.0.0.11 10250", "a2 overlay s1 10.0.0.11 10250", "a2 size s1 10.0.0.11 10250",
		"a2 port a1 10.0.0.21 10250", "a2 overlay a1 10.0.0.21 10250", "a2 size a1 10.0.0.21 10250",
	}, net.tried)

	for _, change := range []edit{func(*Args) {}, upgrade} {
		up(t, grown, args.edited(add("a2", 22, false), change, net.joins))
		assert.Empty(t, net.tried, "no node is new")
	}
}

func TestAFaultyPathFailsEachUpdateUntilItWorks(t *testing.T) {
	args := newArgs(2, 1)
	running := initialized(t, args)
	for want, fault := range map[string]map[string]string{
		"etcd (2380/tcp) is blocked from s3 (10.0.0.13) to s2 (10.0.0.12). Open that port on s2":  {"s3 port s2 10.0.0.12 2380": "blocked"},
		"the API (6443/tcp) is refused from s1 (10.0.0.11) to s3 (10.0.0.13)":                     {"s1 port s3 10.0.0.13 6443": "refused"},
		"the pod network (8472/udp) is blocked from s3 (10.0.0.13) to a1 (10.0.0.21) or back":     {"s3 overlay a1 10.0.0.21 10250": "blocked"},
		"packets of 8950 bytes from s3 (10.0.0.13) to a1 (10.0.0.21) are lost, while small ones ": {"s3 size a1 10.0.0.21 10250": "8950"},
		"the path from s1 (10.0.0.11) to s3 (10.0.0.13) was not tried":                            {"s1 size s3 10.0.0.13 10250": ""},
	} {
		net := &network{faults: fault}
		grown, world := args.edited(add("s3", 13, true), net.joins), running
		for _, file := range []Args{grown, grown, grown.edited(set("a1", "debug", true))} {
			world = world.Next()
			require.ErrorContains(t, world.Run(program(file)), want)
			assert.NotContains(t, world.Dialled, "k3s-reconcile")
		}
		up(t, world, args.edited(net.joins))
		net.faults = nil
		up(t, world, grown)
	}
}

func TestAnOldNodesLargePacketsDoNotFailAnUpdate(t *testing.T) {
	args, net := newArgs(1, 0), &network{faults: map[string]string{"s1 size a1 10.0.0.21 10250": "8950"}}
	up(t, initialized(t, args), args.edited(add("a1", 21, false), net.joins))
	assert.Contains(t, net.tried, "s1 size a1 10.0.0.21 10250")
}

func TestAHostThatCannotBeAskedFailsTheUpdate(t *testing.T) {
	args := newArgs(1, 0)
	grown := args.edited(add("a1", 21, false))
	grown.ask = func(context.Context, remote.Question) (map[string]string, error) { return nil, errors.New("no route") }
	assert.ErrorContains(t, initialized(t, args).Next().Run(program(grown)), "no route")
}

func TestProbesGrowWithTheNodesAndReachEachBothWays(t *testing.T) {
	for _, count := range []int{100, 400} {
		var nodes []*endpoint
		for i := range count {
			node := Node{Server: i < 3}
			node.Name = fmt.Sprint("n", i)
			nodes = append(nodes, &endpoint{Node: node, address: fmt.Sprintf("10.0.%d.%d", i/200, i%200), isNew: true})
		}
		probes, pairs, reached := planProbes(nodes, "n0", traffic{backend: "vxlan"}), 0, map[string]int{}
		for _, own := range probes {
			for _, p := range slices.DeleteFunc(own, func(p probe) bool { return p.kind != sizeProbe }) {
				pairs++
				reached[p.to.Name]++
			}
		}
		assert.Len(t, probes, count)
		assert.LessOrEqual(t, pairs, 10*count)
		for _, n := range nodes {
			assert.GreaterOrEqual(t, reached[n.Name], leastPeers, n.Name)
		}
	}
}

func TestSettingsThatMoveAPortTakeItsProbeAway(t *testing.T) {
	kinds := func(backend string, settings map[string]any) (kinds []probeKind) {
		for _, p := range probesBetween(&endpoint{}, &endpoint{Node: Node{Settings: settings}}, traffic{backend: backend}) {
			kinds = append(kinds, p.kind)
		}
		return kinds
	}
	assert.Equal(t, []probeKind{portProbe, sizeProbe}, kinds("none", nil))
	assert.Equal(t, []probeKind{overlayProbe, sizeProbe}, kinds("vxlan", map[string]any{"kubelet-arg": []any{"v=2", "--port=10300"}}))
	assert.Equal(t, []probeKind{overlayProbe, sizeProbe}, kinds("vxlan", map[string]any{"node-external-ip": "203.0.113.7"}))
}

func TestALargePacketIsLostOnlyWhereASmallOnePasses(t *testing.T) {
	const stubs = `PATIENCE=0 FIND_SUBNETS=false PROBES=('size a1 10.0.0.21 10250') SUBNETS=(a10=10.42.9.0/24 a1=10.42.1.0/24)
		ip() {
			case $2 in
				route) echo "$4 via $4 dev flannel.1 src 10.42.0.0" ;;
				link) printf '%s\n' '2: eth0@if7: <UP> mtu 9000 qdisc noqueue' '3: flannel.1: <UP> mtu 8950 qdisc noqueue' '4: cni0: <UP> mtu 1400' ;;
			esac
		}
		connect() { echo open; }
		answers_datagram() { [[ $1 == 10.42.1.0 ]] && (($2 <= LARGEST)); }
		stalls() { $STALLS; }`
	for host, want := range map[string]string{
		"LARGEST=8950 STALLS=true":  "passed",
		"LARGEST=1450 STALLS=false": "8950",
		"LARGEST=0 STALLS=false":    "passed",
		"LARGEST=0 STALLS=true":     "8950",
	} {
		got := shelltest.Run(t, pathsSource, stubs, host, "test_paths")
		assert.Equal(t, want, strings.TrimPrefix(got, "probe-0="), host)
	}
}

func TestAPortThatRefusesOnlySomeAttemptsIsRefused(t *testing.T) {
	// Each pause moves on to the next answer, and to the deadline after the last. Unset, SECONDS no longer follows the clock.
	const stubs = `unset SECONDS; SECONDS=0 PATIENCE=2 FIND_SUBNETS=false PROBES=('port a1 10.0.0.21 10250')
		ip() { :; }
		sleep() { SECONDS=$((SECONDS + 1)); }
		connect() { echo "${ANSWERS[SECONDS]}"; }`
	for answers, want := range map[string]string{
		"refused blocked blocked": "refused",
		"blocked refused blocked": "refused",
		"blocked blocked refused": "refused",
		"blocked blocked blocked": "blocked",
		"refused blocked open":    "passed",
	} {
		got := shelltest.Run(t, pathsSource, stubs, "ANSWERS=("+answers+")", "test_paths")
		assert.Equal(t, "probe-0="+want, got, answers)
	}
}

func TestProbesTellAnOpenPortFromAClosedOne(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	connect := fmt.Sprint("connect 127.0.0.1 ", listener.Addr().(*net.TCPAddr).Port)
	assert.Equal(t, "open", shelltest.Run(t, pathsSource, connect))
	require.NoError(t, listener.Close())
	assert.Equal(t, "refused", shelltest.Run(t, pathsSource, connect))

	silent, err := net.ListenPacket("udp", "127.0.0.1:0")
	require.NoError(t, err)
	datagram := fmt.Sprint("CLOSED_PORT=", silent.LocalAddr().(*net.UDPAddr).Port, "; answers_datagram 127.0.0.1 1500 && echo answered || echo lost")
	assert.Equal(t, "lost", shelltest.Run(t, pathsSource, datagram))
	require.NoError(t, silent.Close())
	assert.Equal(t, "answered", shelltest.Run(t, pathsSource, datagram))
}
