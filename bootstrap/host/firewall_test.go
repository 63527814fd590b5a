package host

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/keelson/keelson/internal/shell"
	"github.com/keelson/keelson/internal/shelltest"
)

// withFirewall runs the hook's code on a host whose tools list the given rules, and print what they are asked to change.
func withFirewall(t *testing.T, rules, steps string) string {
	t.Helper()
	const stubs = `INTERFACE=eth0 UFW_ETC=$ROOT SAVED_RULES=saved
		comment_of() { echo mark; }
		systemctl() { return 1; }
		iptables() {
			[[ $1 != -V ]] || { echo '(nf_tables)'; return; }
			[[ $2 != -D ]] || { echo "${*:2}"; return; }
			[[ $2 == -S ]] && grep -E "^-[PNA] ${3:-\S+}( |$)" rules
		}
		iptables-restore() { grep -v -e '^*' -e COMMIT; }
		nft() {
			[[ $1 != -f ]] || { cat; return; }
			[[ $* != 'list chains' ]] || { cat rules; return; }
			sed -n "/chain ${*: -1} {/,/^}/p" rules
		}
		ufw() { [[ $* != *vrrp* ]] || { echo "ERROR: Unsupported protocol 'vrrp'"; return 1; }; echo "ufw $*" >&3; }
		exec 3>&1`
	return shelltest.Run(t, "STATE=$ROOT UNITS=$ROOT", firewallFindSource, iptablesSource, ufwSource, nftablesSource, oracleSource, firewallSource,
		stubs, "printf '%s\\n' "+shell.Quote(rules)+" >rules", steps)
}

func TestIptablesIsOpenedJustBeforeItWouldDropThePacket(t *testing.T) {
	const ssh = "-A INPUT -p tcp -m tcp --dport 22 -j ACCEPT\n"
	for rules, want := range map[string]string{
		"-P INPUT DROP\n" + ssh: "-A INPUT -j keelson-input",

		ssh + "-A INPUT -j REJECT --reject-with icmp-host-prohibited":                              "-I INPUT 2 -j keelson-input",
		ssh + `-A INPUT -m comment --comment "all else -j ACCEPT" -j DROP`:                         "-I INPUT 2 -j keelson-input",
		ssh + "-A INPUT -p udp -j REJECT\n-A INPUT -p tcp -j REJECT":                               "-I INPUT 2 -j keelson-input",
		ssh + "-A INPUT -i eth0 -m conntrack --ctstate NEW -j DROP":                                "-I INPUT 2 -j keelson-input",
		ssh + "-A INPUT -j LOG\n-A INPUT -j last\n-A last -j LOG --log-prefix x\n-A last -j DROP":  "-I INPUT 3 -j keelson-input",
		"-A INPUT -s 203.0.113.7/32 -j DROP\n-A INPUT -i eth1 -j DROP\n-A INPUT -j DROP":           "-I INPUT 3 -j keelson-input",
		"-P INPUT ACCEPT\n-A INPUT -j DROP\n-A INPUT -j keelson-input":                             "-D INPUT -j keelson-input\n-I INPUT 1 -j keelson-input",
		"-A INPUT -m conntrack --ctstate INVALID -j DROP\n-A INPUT -p icmp -j DROP":                "",
		"-A INPUT -j KUBE-FIREWALL\n-A KUBE-FIREWALL -j DROP\n-A INPUT -j f2b\n-A f2b -j RETURN\n": "",
	} {
		if want != "" {
			want = ":keelson-input - [0:0]\n-A keelson-input -s 10.0.0.2 -p tcp -m multiport --dports 1,2 -m comment --comment mark -j ACCEPT\n" + want
		}
		assert.Equal(t, want, withFirewall(t, rules, "echo 10.0.0.2 tcp/1,2 >openings; open_firewall"), rules)
	}
}

// nftChain lists a chain as nft does, with each rule's position as its handle.
func nftChain(name, head string, rules ...string) string {
	text := "chain " + name + " { # handle 99\n" + head + "\n"
	for i, rule := range rules {
		text += rule + " # handle " + string(rune('1'+i)) + "\n"
	}
	return text + "}\n"
}

func TestNftablesIsOpenedInTheOwnersOwnChain(t *testing.T) {
	const table, accepts, drops = "table inet own {\n", "type filter hook input priority filter; policy accept;", "type filter hook input priority filter; policy drop;"
	const appended, beforeSecond = "add rule inet own in jump keelson_input", "insert rule inet own in position 2 jump keelson_input"
	for rules, want := range map[string]string{
		table + nftChain("in", drops, "ip saddr @banned drop", "ct state invalid drop", `iifname "eth1" drop`):         appended,
		table + nftChain("in", accepts, "tcp dport 22 accept", `log prefix "no: " counter drop`):                       beforeSecond,
		table + nftChain("in", drops, "tcp dport 22 accept", "meta pkttype host limit rate 5/second reject with icmp"): beforeSecond,
		table + nftChain("in", accepts, "counter", `iifname "eth0" jump lan`) + nftChain("lan", "", "drop"):            beforeSecond,
		table + nftChain("in", accepts, "jump keelson_input", "drop"):                                                  "jump is in place",
		table + nftChain("in", accepts, "tcp dport 23 drop"):                                                           "",
		"table inet firewalld {\n" + nftChain("in", drops):                                                             "",
		"table ip6 own {\n" + nftChain("in", drops):                                                                    "",
	} {
		if want != "" {
			want = "add chain inet own keelson_input\nflush chain inet own keelson_input\n" +
				`add rule inet own keelson_input ip saddr 10.0.0.2 ip protocol 112 accept comment "mark"` + strings.TrimSuffix("\n"+want, "\njump is in place")
		}
		assert.Equal(t, want, withFirewall(t, rules, "echo 10.0.0.2 vrrp >openings; open_firewall"), rules)
	}
}

func TestOpeningsStayWhileTheOwnerHasTheFirewallOpen(t *testing.T) {
	const rules = "-P INPUT ACCEPT\n-A INPUT -j keelson-input\n-A keelson-input -s 10.0.0.2/32 -m comment --comment mark -j ACCEPT"
	assert.Empty(t, withFirewall(t, rules, "echo 10.0.0.2 all >openings; open_firewall"))
	assert.Equal(t, "-D INPUT -j keelson-input\n-F keelson-input\n-X keelson-input", withFirewall(t, rules, ": >openings; open_firewall"))
}

func TestTheFirstLoginReportsAFirewall(t *testing.T) {
	const stubs = `sudo() { "${@:2}"; }; iptables() { echo "$RULES"; }; nft() { :; }; export -f iptables nft`
	assert.Equal(t, "foreign-firewall=firewalld", shelltest.Run(t, FirewallVisit(), stubs, "systemctl() { [[ $3 == firewalld ]]; }; hooks visit"))
	assert.Equal(t, "firewall=true", shelltest.Run(t, FirewallVisit(), stubs, "export RULES='-P INPUT DROP'; systemctl() { false; }; hooks visit"))
}

func TestATableThatCannotBeChangedIsReported(t *testing.T) {
	rules := "table inet own {\n" + nftChain("in", "type filter hook input priority 0; policy drop;")
	got := withFirewall(t, rules, "open_nft() { false; }; add_openings id <<<'10.0.0.2 all'")
	assert.Contains(t, got, "foreign-firewall=the nftables table inet own")
}

const ufwIsOn = `echo ENABLED=yes >ufw.conf
	printf '### tuple ### %s\n' >user.rules 'allow tcp 6443 0.0.0.0/0 any 10.0.0.0/24 in' 'allow tcp 22 0.0.0.0/0 any 0.0.0.0/0 in' \
		"allow udp 8472 0.0.0.0/0 any 10.0.0.9 in $UFW_COMMENT" "route:allow any any 10.42.0.0/16 any 0.0.0.0/0 in $UFW_COMMENT"
`

func TestUfwKeepsTheOwnersRuleThatEqualsAnOpening(t *testing.T) {
	got := withFirewall(t, "-P INPUT DROP", ufwIsOn+"open_ufw '10.0.0.0/24 tcp/6443' '10.0.0.2 udp/8472' '10.42.0.0/16 to'")
	assert.Equal(t, "ufw allow proto udp from 10.0.0.2 to 0.0.0.0/0 port 8472 comment keelson\n"+
		"ufw delete allow proto udp from 10.0.0.9 to 0.0.0.0/0 port 8472 comment keelson", got)

	removed := withFirewall(t, "", ufwIsOn+"open_ufw")
	assert.Equal(t, 2, strings.Count(removed, "delete"), removed)
	assert.NotContains(t, removed, "6443")
}

func TestIptablesTakesVRRPWhereUfwIsTooOld(t *testing.T) {
	const rules = "-P INPUT DROP\n-A INPUT -j ufw-before-input\n-A INPUT -j ufw-reject-input\n-A ufw-reject-input -j REJECT"
	got := withFirewall(t, rules, ufwIsOn+": >user.rules; printf '10.0.0.2 %s\\n' all vrrp >openings; open_firewall")
	assert.Equal(t, "ufw allow from 10.0.0.2 to 0.0.0.0/0 comment keelson\n:keelson-input - [0:0]\n"+
		"-A keelson-input -s 10.0.0.2 -p 112 -m comment --comment mark -j ACCEPT\n-I INPUT 2 -j keelson-input", got)
}

func TestAddingClosesNothingAndSaysWhetherMoreIsOpen(t *testing.T) {
	const steps = `add_openings first <<<'10.0.0.2,10.0.0.3 all' | tail -n 1; add_openings second <<<'10.0.0.2 all' | tail -n 1; cat openings
		set_openings <<<'10.0.0.2 all'; cat openings`
	assert.Equal(t, "openings=first\nopenings=more\n10.0.0.2 all\n10.0.0.3 all\n10.0.0.2 all", withFirewall(t, "", steps))
}

func TestTheRulesOfAnEarlierReleaseGoLast(t *testing.T) {
	const former = "-A INPUT -s 10.0.0.0/24 -m comment --comment keelson -j ACCEPT"
	added := withFirewall(t, former+"\n-A INPUT -j DROP", "add_openings id <<<'10.0.0.2 all'")
	assert.NotContains(t, added, "-D ")
	assert.Contains(t, added, "openings=more")

	narrowed := withFirewall(t, former+"\n-A INPUT -j DROP", "cp rules saved; set_openings <<<'10.0.0.2 all' | tail -n 2; cat saved")
	assert.Equal(t, "-I INPUT 2 -j keelson-input\n-D"+former[2:]+"\n-A INPUT -j DROP", narrowed)
}

func TestOnlyAHostThatDropsPacketsOfItsOwnAccordHasAFirewall(t *testing.T) {
	for rules, want := range map[string]string{
		"-P INPUT DROP":                                            "firewall=true\nhook",
		"-A INPUT -j REJECT":                                       "firewall=true\nhook",
		"-A InstanceServices -p tcp -j REJECT":                     "firewall=true\nhook",
		"type filter hook input priority 0; policy drop;":          "firewall=true\nhook",
		"\t\tcounter reject":                                       "firewall=true\nhook",
		"-P INPUT ACCEPT\n-A KUBE-FIREWALL -j DROP":                "",
		"-A f2b-sshd -s 203.0.113.7/32 -j REJECT\nip saddr x drop": "",
	} {
		const steps = "nft() { cat rules; }; FIREWALL_HOOK=hook; touch hook; find_firewall; ls hook 2>/dev/null || true"
		assert.Equal(t, want, withFirewall(t, rules, steps), rules)
	}
}

func TestOnlyACloudsImageLosesItsClosingRule(t *testing.T) {
	const stubs = `SAVED_RULES=saved UNIT=k3s UNITS=units STATE=state FIREWALL_HOOK=hook
		printf '%s\n' '-A InstanceServices -j REJECT' '-A INPUT -j REJECT --reject-with icmp-host-prohibited' | tee live >saved
		put() { :; }
		nft() { :; }
		iptables() {
			case $2 in
				-S) cat live ;;
				-D) grep -qxF -- "-A ${*:3}" live && sed -i '$d' live ;;
				-t) [[ $4 == -A ]] && echo "guarded ${*:9:1}" ;;
			esac
		}`
	got := shelltest.Run(t, firewallFindSource, oracleSource, firewallCloudSource, stubs, "hooks prepare; find_firewall; cat live saved")
	assert.Equal(t, "guarded tcp\nguarded udp\n-A InstanceServices -j REJECT\n-A InstanceServices -j REJECT", got)
}

func TestOpeningsAreSpeltOneWay(t *testing.T) {
	one, other := netip.MustParsePrefix("10.0.0.9/32"), netip.MustParsePrefix("10.0.1.0/24")
	openings := Openings{{From: []netip.Prefix{other, one, one}, TCP: []int{10250, 6443}, VRRP: true}, {TCP: []int{1}}, {From: []netip.Prefix{one}}}
	assert.Equal(t, []string{"10.0.0.9,10.0.1.0/24 tcp/6443,10250 vrrp"}, openings.Lines())
	assert.Equal(t, "6443,10250/tcp, VRRP (IP protocol 112) from 10.0.0.9, 10.0.1.0/24", openings.String())
}
