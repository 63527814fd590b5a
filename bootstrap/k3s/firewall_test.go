package k3s

import (
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/internal/mocks"
	"github.com/keelson/keelson/internal/shell"
)

// firewalls answers for hosts as the hook does, and keeps the openings of each.
type firewalls struct {
	// closed holds the addresses of the hosts with a closed firewall.
	closed     []string
	open       map[string][]string
	handJoined string
}

var openingsList = regexp.MustCompile(`(?m)^OPENINGS=\((.*)\)$`)

func (f *firewalls) report(name, address, stdin string) string {
	if strings.HasSuffix(name, "-reconcile") {
		return "keelson:hand-joined=" + f.handJoined
	}
	if !slices.Contains(f.closed, address) {
		return ""
	}
	list := openingsList.FindStringSubmatch(stdin)
	if list == nil {
		return "keelson:firewall=true"
	}
	var wanted []string
	for line := range strings.SplitSeq(strings.Trim(list[1], "'"), "' '") {
		words := strings.Fields(line)
		for source := range strings.SplitSeq(words[0], ",") {
			for _, traffic := range words[1:] {
				wanted = append(wanted, source+" "+traffic)
			}
		}
	}
	if strings.HasSuffix(name, "-firewall-close") {
		f.open[address] = nil
	}
	f.open[address] = slices.Compact(slices.Sorted(slices.Values(append(f.open[address], wanted...))))
	if len(f.open[address]) > len(wanted) {
		return "keelson:closed=true\nkeelson:openings=more"
	}
	return "keelson:closed=true\nkeelson:openings=" + shell.Assignments(stdin)["OPENINGS_ID"]
}

// to returns what a host admits from one source.
func (f *firewalls) to(address, source string) (traffic []string) {
	for _, opening := range f.open[address] {
		if kind, matches := strings.CutPrefix(opening, source+" "); matches {
			traffic = append(traffic, kind)
		}
	}
	return traffic
}

func foundedBehindFirewalls(t *testing.T, args Args, closed ...string) (*mocks.World, *firewalls) {
	t.Helper()
	f := &firewalls{closed: closed, open: map[string][]string{}}
	return up(t, &mocks.World{Outputs: fixedPasswords, Reports: f.report}, args), f
}

func withAdmins(ranges ...string) edit {
	return onEachNode(func(n *Node) {
		for _, text := range ranges {
			n.AdminCIDRs = append(n.AdminCIDRs, netip.MustParsePrefix(text))
		}
	})
}

func TestAClosedFirewallGetsWhatItsRoleNeeds(t *testing.T) {
	world, f := foundedBehindFirewalls(t, newArgs(2, 2), "10.0.0.11", "10.0.0.21")
	pods := []string{"10.42.0.0/16 all", "10.42.0.0/16 from", "10.42.0.0/16 to", "10.43.0.0/16 all"}
	assert.Equal(t, append([]string{
		"0.0.0.0/0 tcp/6443", "10.0.0.12 tcp/2379,2380", "10.0.0.12 tcp/6443,10250", "10.0.0.12 udp/8472",
		"10.0.0.21 tcp/6443,10250", "10.0.0.21 udp/8472", "10.0.0.22 tcp/6443,10250", "10.0.0.22 udp/8472",
	}, pods...), f.open["10.0.0.11"])
	assert.Equal(t, append([]string{
		"10.0.0.11 tcp/10250", "10.0.0.11 udp/8472", "10.0.0.12 tcp/10250", "10.0.0.12 udp/8472", "10.0.0.22 tcp/10250", "10.0.0.22 udp/8472",
	}, pods...), f.open["10.0.0.21"])
	assert.Less(t, slices.Index(world.Dialled, "k3s-a1-firewall"), slices.Index(world.Dialled, "k3s-a1-apply"))
	assert.NotContains(t, world.Dialled, "k3s-a1-firewall-close", "there is nothing to close")
	assert.NotContains(t, world.Changed, "k3s-a2-firewall")
}

func TestTheOpeningsFollowTheSettings(t *testing.T) {
	for want, change := range map[string]edit{
		"tcp/10250":                    set("s1", "flannel-backend", "host-gw"),
		"tcp/10250 udp/51820":          set("s1", "flannel-backend", "wireguard-native"),
		"tcp/10250 udp/8472,51820":     set("s1", "flannel-backend", "none"),
		"tcp/5001,6443,10250 udp/8472": set("s1", "embedded-registry", true),
	} {
		_, f := foundedBehindFirewalls(t, newArgs(1, 1).edited(change), "10.0.0.21")
		assert.Equal(t, want, strings.Join(f.to("10.0.0.21", "10.0.0.11"), " "))
	}
	_, f := foundedBehindFirewalls(t, newArgs(1, 1).edited(set("s1", "node-external-ip", "203.0.113.7,2001:db8::7")), "10.0.0.21")
	assert.NotEmpty(t, f.to("10.0.0.21", "203.0.113.7"))
}

func TestServersAdmitEachOthersVRRPUntilNoneCanHoldAVirtualIP(t *testing.T) {
	args := newArgs(2, 1)
	running, f := foundedBehindFirewalls(t, args, "10.0.0.11", "10.0.0.21")
	held := up(t, running, args.edited(func(a *Args) { a.VIP = netip.MustParseAddr("10.0.0.9") }))
	assert.Contains(t, f.to("10.0.0.11", "10.0.0.12"), "vrrp")
	assert.NotContains(t, append(f.to("10.0.0.11", "10.0.0.21"), f.to("10.0.0.21", "10.0.0.11")...), "vrrp")

	released := up(t, held, args)
	assert.Contains(t, f.to("10.0.0.11", "10.0.0.12"), "vrrp")
	assert.Empty(t, up(t, released, args).Changed)
}

func TestANewHostNeedNotReachAServerThatHasYetToAdmitIt(t *testing.T) {
	args := newArgs(1, 0)
	for closed, want := range map[string]string{"10.0.0.11": "SERVERS=()", "10.0.0.21": "SERVERS=(10.0.0.11/"} {
		running, _ := foundedBehindFirewalls(t, args, closed)
		grown := up(t, running, args.edited(add("a1", 21, false)))
		assert.Contains(t, grown.Input("command:remote:Command k3s-a1-preflight", "stdin"), want)
	}
}

func TestANewNodeDialsOnlyTheClosedFirewallsAndThoseFirst(t *testing.T) {
	args := newArgs(3, 2)
	running, f := foundedBehindFirewalls(t, args, "10.0.0.22")
	grown := up(t, running, args.edited(add("a3", 23, false)))
	assert.Equal(t, []string{"k3s-a3-preflight", "k3s-a2-firewall-open", "k3s-a3-prepare", "k3s-a3-apply", "k3s-reconcile"}, grown.Dialled)
	assert.NotEmpty(t, f.to("10.0.0.22", "10.0.0.23"))

	labelled := up(t, running, args.edited(onNode("a1", func(n *Node) { n.Labels = map[string]string{"a": "b"} })))
	assert.Equal(t, []string{"k3s-reconcile"}, labelled.Dialled)
}

func TestANodeKeepsItsOpeningsUntilItHasBeenRemoved(t *testing.T) {
	args := newArgs(3, 0)
	running, f := foundedBehindFirewalls(t, args, "10.0.0.11", "10.0.0.13", "10.0.0.14")
	replaced := args.edited(remove("s3"), add("s4", 14, true))
	stopped := upFailingAt(t, running, replaced, "k3s-reconcile")
	for _, pair := range [][2]string{{"10.0.0.11", "10.0.0.13"}, {"10.0.0.14", "10.0.0.13"}, {"10.0.0.13", "10.0.0.14"}} {
		assert.Contains(t, f.to(pair[0], pair[1]), "tcp/2379,2380", pair)
	}
	up(t, stopped, replaced)
	assert.Empty(t, f.to("10.0.0.11", "10.0.0.13"))
	assert.Empty(t, f.to("10.0.0.14", "10.0.0.13"))
}

func TestAnUndoneEditTakesItsOpeningsBack(t *testing.T) {
	args := newArgs(1, 1)
	for failsAt, change := range map[string]edit{
		"k3s-a2-apply": add("a2", 22, false), "k3s-a1-prepare": move("a1", 29), "k3s-s1-firewall-close": withAdmins("10.9.0.0/24"), "k3s-s1-firewall-open": remove("a1"),
	} {
		running, f := foundedBehindFirewalls(t, args, "10.0.0.11")
		before := slices.Clone(f.open["10.0.0.11"])
		undone := up(t, upFailingAt(t, running, args.edited(change), failsAt), args)
		assert.Equal(t, before, f.open["10.0.0.11"], failsAt)
		assert.Empty(t, up(t, undone, args).Changed, failsAt)
	}
}

func TestAdminRangesReplaceEveryoneAndRestartNothing(t *testing.T) {
	args := newArgs(1, 1)
	running, f := foundedBehindFirewalls(t, args, "10.0.0.11")
	limited := up(t, running, args.edited(withAdmins("10.9.0.0/24")))
	assert.Equal(t, []string{"10.0.0.11"}, dialledHosts(limited))
	assert.Equal(t, stepValues(running, "s1-apply")["REVISION"], stepValues(limited, "s1-apply")["REVISION"])
	assert.Empty(t, f.to("10.0.0.11", "0.0.0.0/0"))
	assert.Equal(t, []string{"tcp/6443"}, f.to("10.0.0.11", "10.9.0.0/24"))
}

func TestAFirewallThatIsClosedLaterIsFoundByTheNextEditOfItsNode(t *testing.T) {
	args := newArgs(1, 1)
	running, f := foundedBehindFirewalls(t, args)
	f.closed = []string{"10.0.0.21"}
	up(t, running, args.edited(onNode("a1", func(n *Node) { n.Host.Commands = []string{"true"} })))
	assert.NotEmpty(t, f.to("10.0.0.21", "10.0.0.11"))
}

func TestANodeThatHasJoinedByHandIsAdmitted(t *testing.T) {
	args := newArgs(1, 1)
	running, f := foundedBehindFirewalls(t, args, "10.0.0.11")
	f.handJoined = "agent=10.0.0.77,fd00::77 server=10.0.0.78"
	up(t, running, args.edited(upgrade))
	assert.Equal(t, []string{"tcp/6443,10250", "udp/8472"}, f.to("10.0.0.11", "10.0.0.77"))
	assert.Contains(t, f.to("10.0.0.11", "10.0.0.78"), "tcp/2379,2380")
}

func TestAnAllocatedAddressHasItsNetworkAdmittedOnlyDuringTheUpdate(t *testing.T) {
	allocated := func(name, address string) edit {
		return onNode(name, func(n *Node) { n.Borrowed, n.PrivateIP = false, pulumi.String(address).ToStringOutput() })
	}
	args := newArgs(1, 1).edited(allocated("a1", "10.0.0.21"))
	args.Networks = []netip.Prefix{netip.MustParsePrefix("10.0.0.0/24")}
	running, f := foundedBehindFirewalls(t, args, "10.0.0.11")
	assert.NotContains(t, running.Dialled, "k3s-s1-firewall-close", "a new cluster waits for all its machines")

	grown := args.edited(add("a2", 22, false), allocated("a2", "10.0.0.22"))
	stopped := upFailingAt(t, running, grown, "k3s-a2-apply")
	assert.Equal(t, []string{"tcp/6443,10250", "udp/8472"}, f.to("10.0.0.11", "10.0.0.0/24"))
	up(t, stopped, grown)
	assert.Empty(t, f.to("10.0.0.11", "10.0.0.0/24"))
	assert.NotEmpty(t, f.to("10.0.0.11", "10.0.0.22"))
}

func TestASecondUpdateChangesNoFirewall(t *testing.T) {
	args := newArgs(3, 2)
	for name, change := range map[string]edit{
		"nothing": func(*Args) {}, "upgrade": upgrade, "restore": restore, "new server": add("s4", 14, true), "rebuilt lead": rebuild("s1"),
		"renamed server": rename("s2", "s9"), "moved agent": move("a1", 29), "no lead": remove("s1"), "offline": markOffline("s1"), "admins": withAdmins("10.9.0.0/24"),
	} {
		t.Run(name, func(t *testing.T) {
			running, _ := foundedBehindFirewalls(t, args, "10.0.0.11", "10.0.0.12", "10.0.0.14", "10.0.0.21")
			edited := up(t, running, args.edited(change))
			for _, isPreview := range []bool{true, false} {
				second := edited.Next()
				second.Preview = isPreview
				require.NoError(t, second.Run(program(args.edited(change))))
				assert.Empty(t, second.Changed)
				assert.Empty(t, second.Deletes())
			}
		})
	}
}
