package k3s

import (
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/internal/mocks"
	"github.com/keelson/keelson/internal/shelltest"
)

func withVIP(address string) edit { return func(a *Args) { a.VIP = netip.MustParseAddr(address) } }

func withoutVIP(a *Args) { a.VIP = netip.Addr{} }

// restartedNodes lists those of s1, s2, s3 and a1 whose revision has changed.
func restartedNodes(before, after *mocks.World) []string {
	return slices.DeleteFunc([]string{"s1", "s2", "s3", "a1"}, func(node string) bool {
		return stepValues(before, node+"-apply")["REVISION"] == stepValues(after, node+"-apply")["REVISION"]
	})
}

func joinList(world *mocks.World, agent string) string {
	_, list, _ := strings.Cut(world.Input("command:remote:Command k3s-"+agent+"-apply", "stdin").(string), "\nJOIN=(")
	list, _, _ = strings.Cut(list, ")")
	return strings.ReplaceAll(list, "'", "")
}

func TestAVIPIsCheckedOnEveryServerBeforeAnyChanges(t *testing.T) {
	plain := newArgs(3, 1)
	running := initialized(t, plain)
	assert.NotContains(t, strings.Join(running.Names(), " "), "-vip")
	assert.NotContains(t, stepValues(running, "s1-prepare"), "VIP")

	args := plain.edited(withVIP("10.0.0.9"))
	refused := upFailingAt(t, running, args, "k3s-s3-vip-check")
	assert.Subset(t, []string{"k3s-s1-vip-check", "k3s-s2-vip-check", "k3s-s3-vip-check"}, refused.Dialled)
	assert.Empty(t, restartedNodes(running, up(t, refused, plain)), "undoing a refused address")

	added := up(t, running, args)
	assert.Equal(t, "true", stepValues(added, "s1-vip-check")["VIP_IS_NEW"])
	assert.Equal(t, []string{"s1", "s2", "s3"}, restartedNodes(running, added))
	assert.Contains(t, stepValues(added, "s2-apply")["CONFIG"], "10.0.0.9")
	assert.Equal(t, "10.0.0.9", joinList(added, "a1"))
	assert.Empty(t, up(t, added, args).Changed)
}

func TestAFormerVIPIsReleasedLast(t *testing.T) {
	args := newArgs(3, 1).edited(withVIP("10.0.0.9"))
	running := initialized(t, args)
	releases := []string{"k3s-s1-vip-release", "k3s-s2-vip-release", "k3s-s3-vip-release"}
	for _, test := range []struct {
		change      edit
		vip, joins  string
		certificate string
		restarts    int
	}{
		{withVIP("10.0.0.8"), "10.0.0.8", "10.0.0.8", "10.0.0.8 10.0.0.9", 3},
		{withoutVIP, "", "10.0.0.11", "10.0.0.9", 0},
	} {
		edited := args.edited(test.change)
		changed := up(t, running, edited)
		assert.ElementsMatch(t, releases, changed.Dialled[len(changed.Dialled)-3:])
		assert.Equal(t, test.vip, stepValues(changed, "s2-vip-release")["VIP"])
		assert.Equal(t, test.joins, joinList(changed, "a1"))
		assert.Equal(t, test.certificate, stepValues(changed, "s1-apply")["VIPS"])
		assert.Len(t, restartedNodes(running, changed), test.restarts)
		assert.Empty(t, up(t, changed, edited).Changed)

		for _, step := range []string{"k3s-s2-apply", "k3s-a1-apply", "k3s-reconcile"} {
			stopped := upFailingAt(t, running, edited, step)
			assert.NotRegexp(t, `-vip-release`, strings.Join(stopped.Dialled, " "), step)
			undone := up(t, stopped, args)
			assert.Subset(t, undone.Dialled, append(releases, "k3s-a1-apply"), step)
			assert.Equal(t, "10.0.0.9", stepValues(undone, "s2-vip-release")["VIP"])
			assert.Empty(t, up(t, undone, args).Changed, step)
		}
	}
}

func TestServersComeAndGoWithoutTouchingTheOtherHolders(t *testing.T) {
	args := newArgs(3, 1).edited(withVIP("10.0.0.9"))
	running := initialized(t, args)
	grown := up(t, running, args.edited(add("s4", 14, true), add("s5", 15, true)))
	assert.NotRegexp(t, `k3s-(s[123]|a1)-`, strings.Join(grown.Dialled, " "))
	assert.Equal(t, "false", stepValues(grown, "s4-vip-check")["VIP_IS_NEW"])
	assert.NotRegexp(t, `k3s-(s[123]|a1)-`, strings.Join(up(t, grown, args).Dialled, " "))
}

func TestARebuiltServerForgetsAFormerVIP(t *testing.T) {
	plain := newArgs(3, 1)
	removed := up(t, initialized(t, plain.edited(withVIP("10.0.0.9"))), plain)
	rebuilt := up(t, removed, plain.edited(rebuild("s2")))
	assert.NotContains(t, stepValues(rebuilt, "s2-apply")["CONFIG"], "10.0.0.9")
	assert.NotContains(t, rebuilt.Names(), "command:remote:Command k3s-s2-vip-release")
	assert.Empty(t, up(t, rebuilt, plain.edited(rebuild("s2"))).Changed)
}

func TestTheAPIHostWinsInTheKubeconfigAndTheVIPOnTheNodes(t *testing.T) {
	args := newArgs(1, 1).edited(withVIP("10.0.0.9"))
	for apiHost, wanted := range map[pulumi.StringInput]string{nil: "10.0.0.9", pulumi.String("api.example.com"): "api.example.com"} {
		args.APIHost = apiHost
		world := &mocks.World{}
		require.NoError(t, world.Run(func(ctx *pulumi.Context) error {
			cluster, err := NewCluster(ctx, "k3s", args)
			require.NoError(t, err)
			urls, err := await[string](ctx, pulumi.Sprintf("%s %s", cluster.APIURL, cluster.PrivateAPIURL))
			assert.Equal(t, "https://"+wanted+":6443 https://10.0.0.9:6443", urls)
			return err
		}))
		assert.Equal(t, "10.0.0.9", joinList(world, "a1"))
	}
}

func TestThePreflightDoesNotTakeTheVIPForAHostsOwnAddress(t *testing.T) {
	plain := newArgs(3, 0)
	held := plain.edited(withVIP("10.0.0.9"))
	verdictOn := func(args Args, state *PreviousState) (v findings) {
		p, err := newPlan(args, state)
		require.NoError(t, err)
		p.inspect(p.servers[0], "10.0.0.11", map[string]string{"addresses": "eth0,10.0.0.11/24,1 eth0,10.0.0.9/32,0"}).checkAddress(&v)
		return v
	}
	assert.NotZero(t, verdictOn(plain, &PreviousState{}), "flannel would take any other static address")
	assert.Zero(t, verdictOn(held, &PreviousState{}))
	assert.Zero(t, verdictOn(plain.edited(rebuild("s1")), stateOf(t, initialized(t, held))))
}

func TestAProxyIsBypassedForTheVIP(t *testing.T) {
	args := newArgs(3, 1).edited(onEachNode(withProxy(nil)))
	running := initialized(t, args)
	assert.NotContains(t, restartedNodes(running, up(t, running, args.edited(withVIP("10.0.0.9")))), "a1", "the nodes' /24 covers it")
	assert.Contains(t, stepValues(up(t, running, args.edited(withVIP("10.0.1.9"))), "a1-prepare")["PROXY_BYPASS"], ",10.0.1.9")
}

func TestNoTwoAddressesOfANetworkShareTheirAdverts(t *testing.T) {
	type channel struct {
		group    netip.Addr
		routerID int
	}
	observed := map[channel]bool{}
	network := netip.MustParsePrefix("10.1.64.0/18")
	for address := network.Addr(); network.Contains(address); address = address.Next() {
		identity := vrrpIdentityOf(address)
		require.False(t, observed[channel{identity.group, identity.routerID}], address)
		observed[channel{identity.group, identity.routerID}] = true
		require.True(t, identity.group.IsLinkLocalMulticast() && identity.group.As4()[3] >= 160 && identity.group.As4()[3] <= 250, address)
		require.True(t, identity.routerID >= 1 && identity.routerID <= 255, address)
	}
	// Servers of two releases have to hear each other.
	assert.Equal(t, vrrpIdentity{netip.MustParseAddr("224.0.0.210"), 60, "c0a83209"}, vrrpIdentityOf(netip.MustParseAddr("192.168.50.9")))
}

func TestAServerRefusesAVIPThatItCannotHold(t *testing.T) {
	const host = `STATE=$ROOT PRIVATE_IP=10.0.0.11 VIP=10.0.0.9 VIP_IS_NEW=true SERVERS=(10.0.0.11 10.0.0.12)
		link=10.0.0.11/24 flags=BROADCAST held=''
		declare -A macs=([10.0.0.12]=02:12)
		timeout() { :; }
		ip() {
			case "$*" in
				*"address show to $PRIVATE_IP/32") echo "2: eth0 inet $link brd" ;;
				*"address show to $VIP/32") echo "$held" ;;
				*"link show"*) echo "2: eth0: <$flags,UP>" ;;
				*"route show via 10.0.0.1") echo default ;;
				"neighbour show"*) echo "$4 ${macs[$4]:+lladdr ${macs[$4]} REACHABLE}" ;;
			esac
		}`
	for change, wanted := range map[string]string{
		`:`:                                 "",
		`VIP=10.0.1.9`:                      "that is outside its subnet, 10.0.0.11/24",
		`VIP=10.0.1.9 link=10.0.0.11/23`:    "",
		`link=10.0.0.11`:                    "that is outside its subnet, 10.0.0.11/32",
		`VIP=10.0.0.255`:                    "that is the first or last address",
		`VIP=10.0.0.0`:                      "that is the first or last address",
		`VIP=10.0.0.1`:                      "that is its gateway",
		`flags=POINTOPOINT,NOARP`:           "eth0 is a tunnel",
		`macs[$VIP]=02:99`:                  "it is in use, by the machine with the MAC 02:99",
		`macs[$VIP]=02:12`:                  "",
		`macs[$VIP]=02:99 VIP_IS_NEW=false`: "",
		`held=yes`:                          "something else, such as kube-vip",
		`held=yes; mkdir vip; touch vip/$VIP.conf`: "",
	} {
		printed := shelltest.Run(t, vipCheckSource, host, change, "check_vip")
		if wanted == "" {
			assert.Empty(t, printed, change)
		} else {
			assert.Contains(t, printed, "and was not changed: "+wanted, change)
		}
	}
}

// vipHost is a server on which systemctl only prints what it is asked. A new keepalived takes the address if $takes says so.
const vipHost = `VIP_RUN=$ROOT/run PRIVATE_IP=10.0.0.11 VIP_GROUP=224.0.0.160 VIP_ROUTER_ID=10 VIP_PASSWORD=0a000009 WAIT=true
	IS_LEAD=true STALE=true RESTORATION=''
	VIP=10.0.0.9 takes=false answers=true
	put() { mkdir -p "${1%/*}"; printf '%s\n' "${@:3}" >"$1"; }
	private_link() { echo eth0 10.0.0.11/24; }
	systemctl() { [[ $1 == -q || $1 == daemon-reload ]] || echo "$1 ${*: -1}"; [[ $1 != restart ]] || put "$VIP_RUN-$VIP/bias" 644 0; }
	holds_vip() { $takes; }
	vip_answers() { $answers; }
	lock_own_host() { :; }`

func runOnVIPHost(t *testing.T, script string) string {
	t.Helper()
	return shelltest.Run(t, "STATE=$ROOT/state DATA=$ROOT/data UNITS=$ROOT/units", vipSource, vipHost, script)
}

func TestKeepalivedRestartsOnlyForAChangeOfItsOwn(t *testing.T) {
	const restart = "restart keelson-vip-10.0.0.9.service"
	assert.Equal(t, restart+"\nmoved\n"+restart, runOnVIPHost(t, "on_ready_vip; on_ready_vip; echo moved; PRIVATE_IP=10.0.0.12; on_ready_vip"))
	assert.Equal(t, restart, runOnVIPHost(t, "WAIT=false answers=false; on_ready_vip"), "without a quorum it is started and not waited for")
	assert.Contains(t, runOnVIPHost(t, "answers=false; on_ready_vip"), "FAIL: the API does not answer at k3s.vip 10.0.0.9")
}

func TestAServerThatHearsNoAdvertsGivesTheAddressBack(t *testing.T) {
	printed := runOnVIPHost(t, `takes=true; (on_ready_vip) || echo "left: $(configured_vips)$(find units -type f)."`)
	assert.Contains(t, printed, "stop keelson-vip-10.0.0.9.service\nFAIL: does not hear the server that holds k3s.vip 10.0.0.9")
	assert.Contains(t, printed, "left: .")
}

func TestOnlyTheVIPStepAndAnUninstallReleaseAnAddress(t *testing.T) {
	const changed = "{ on_ready_vip; VIP=10.0.0.8; on_ready_vip; } >/dev/null\n"
	assert.Equal(t, "10.0.0.8\n10.0.0.9", runOnVIPHost(t, changed+"VIP=''; on_mounted_vip; on_ready_vip; on_reconciled_vip; configured_vips"))
	assert.Equal(t, "stop keelson-vip-10.0.0.9.service\n10.0.0.8", runOnVIPHost(t, changed+"release_former_vips; configured_vips"))
	assert.Empty(t, runOnVIPHost(t, changed+"on_removal_vip >/dev/null; find state units -type f"))
}

func TestAnElectionIsTippedOnlyWhereTheAddressHasToMove(t *testing.T) {
	const running = `on_ready_vip >/dev/null; ON_NODE=true SERVER_COUNT=3
		retry() { echo "$(<"$VIP_RUN-$VIP/bias") until $2"; false; }
		trap 'cat "$VIP_RUN-$VIP/bias"' EXIT
		`
	for script, wanted := range map[string]string{
		"takes=true; on_drain_vip":                                                    "-1 until has_released_vip\n0",
		"on_drain_vip":                                                                "0",
		"takes=true SERVER_COUNT=1; on_drain_vip":                                     "0",
		"takes=true ON_NODE=false; on_drain_vip":                                      "0",
		"takes=true RESTORATION=a; retry() { :; }; on_ready_vip":                      "1",
		"takes=true RESTORATION=a; retry() { :; }; on_ready_vip; release_former_vips": "0",
		"takes=true RESTORATION=a IS_LEAD=false; retry() { :; }; on_ready_vip":        "0",
		"on_leave_vip":             "1 until holds_vip\n0",
		"takes=true; on_leave_vip": "0",
	} {
		assert.Equal(t, wanted, runOnVIPHost(t, running+script), script)
	}
}
