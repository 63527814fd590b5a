package host

import (
	_ "embed"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/bootstrap/remote"
	"github.com/keelson/keelson/components/machine"
)

var (
	//go:embed firewall.sh
	firewallSource string
	//go:embed firewall-check.sh
	firewallCheckSource string
	//go:embed firewall-cloud.sh
	firewallCloudSource string
	//go:embed firewall-find.sh
	firewallFindSource string
	//go:embed firewall-iptables.sh
	iptablesSource string
	//go:embed firewall-nftables.sh
	nftablesSource string
	//go:embed firewall-oracle.sh
	oracleSource string
	//go:embed firewall-steps.sh
	firewallStepsSource string
	//go:embed firewall-ufw.sh
	ufwSource string
)

// Opening is traffic that a closed firewall must let through.
type Opening struct {
	From []netip.Prefix
	// FromSubnet adds the host's own subnet.
	FromSubnet bool

	TCP, UDP []int
	VRRP     bool
	// All allows any traffic from the sources to the host. Forward allows forwarded traffic from or to them.
	All, Forward bool
}

// Openings are all that one host's firewall gets.
type Openings []Opening

// sources returns them as ufw stores them: a single address without its prefix length.
func (o Opening) sources() (sources []string) {
	for _, prefix := range slices.Compact(slices.SortedFunc(slices.Values(o.From), netip.Prefix.Compare)) {
		sources = append(sources, strings.TrimSuffix(prefix.String(), "/32"))
	}
	if o.FromSubnet {
		sources = append(sources, "subnet")
	}
	return sources
}

func portList(ports []int) string {
	var texts []string
	for _, port := range slices.Sorted(slices.Values(ports)) {
		texts = append(texts, strconv.Itoa(port))
	}
	return strings.Join(texts, ",")
}

// traffic returns each kind of traffic twice: in the hook's syntax, and as text for a message.
func (o Opening) traffic() (words, phrases []string) {
	add := func(applies bool, word, phrase string) {
		if applies {
			words, phrases = append(words, word), append(phrases, phrase)
		}
	}
	add(len(o.TCP) > 0, "tcp/"+portList(o.TCP), portList(o.TCP)+"/tcp")
	add(len(o.UDP) > 0, "udp/"+portList(o.UDP), portList(o.UDP)+"/udp")
	add(o.VRRP, "vrrp", "VRRP (IP protocol 112)")
	add(o.All, "all", "all traffic")
	add(o.Forward, "from to", "forwarding to and")
	return words, phrases
}

// Lines returns the openings as the hook reads them. Equal openings give equal lines.
func (openings Openings) Lines() (lines []string) {
	for _, o := range openings {
		words, _ := o.traffic()
		if sources := o.sources(); len(sources) > 0 && len(words) > 0 {
			lines = append(lines, strings.Join(sources, ",")+" "+strings.Join(words, " "))
		}
	}
	return lines
}

// String tells the user what to open in a firewall that Keelson cannot manage.
func (openings Openings) String() string {
	const mostShown = 12
	var parts []string
	for _, o := range openings {
		sources := o.sources()
		if hidden := len(sources) - mostShown; hidden > 0 {
			sources = append(sources[:mostShown], fmt.Sprintf("and %d more", hidden))
		}
		if _, phrases := o.traffic(); len(sources) > 0 && len(phrases) > 0 {
			parts = append(parts, strings.Join(phrases, ", ")+" from "+strings.Join(sources, ", "))
		}
	}
	return strings.Join(parts, "; ")
}

// Firewall returns a script that defines install_firewall, which leaves a hook on the host and opens the firewall with it.
// It takes its openings from the list OPENINGS, as do the functions of FirewallUpdate.
func Firewall(m machine.Machine) remote.Script {
	return remote.Script{
		Sources: []string{firewallStepsSource, iptablesSource, ufwSource, nftablesSource, oracleSource, firewallSource},
		Values:  pulumi.StringMap{"PRIVATE_IP": m.PrivateIP},
	}
}

// FirewallUpdate returns a script for a host that has the hook.
// Its function open_for_new_nodes adds openings, and close_unused_openings closes all that are not listed.
func FirewallUpdate() remote.Script { return remote.Script{Sources: []string{firewallStepsSource}} }

// FirewallVisit has a remote.Visit report "firewall" for a host that may have one, and "foreign-firewall" for one that Keelson cannot open.
func FirewallVisit() string { return firewallFindSource + firewallCheckSource }

// firewallSearch is the code that detects a firewall. A host without one needs no other firewall code.
func firewallSearch(m machine.Machine) []string {
	if m.CloudFirewall {
		return []string{firewallFindSource, oracleSource, firewallCloudSource}
	}
	return []string{firewallFindSource}
}
