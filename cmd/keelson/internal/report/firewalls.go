package report

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/keelson/keelson/internal/portrange"
	"github.com/keelson/keelson/internal/sorted"
	"github.com/keelson/keelson/internal/summary"
)

const (
	securityListType = "oci:Core/securityList:SecurityList"
	groupRuleType    = "oci:Core/networkSecurityGroupSecurityRule:NetworkSecurityGroupSecurityRule"
	proxmoxRulesType = "proxmoxve:firewall/rulesLegacy:RulesLegacy"

	anySource = "0.0.0.0/0"
)

// admission lets one source reach some ports, such as "443/tcp".
type admission struct{ ports, source string }

// firewall holds the inbound rules of one network, balancer or guest that the update touches.
type firewall struct{ old, next []admission }

// firewallID names a firewall. Its kind is the start of a sentence.
type firewallID struct{ kind, name string }

const (
	accountFirewall  = "The network of account"
	balancerFirewall = "The balancer"
	guestFirewall    = "The Proxmox VE firewall of"
)

// collectRules reports whether the step is no more than a change of rules, which describeFirewalls then covers.
func (r reader) collectRules(s step) bool {
	var id firewallID
	var read func(inputs map[string]any) []admission
	switch s.URN.Type() {
	case securityListType:
		id, read = firewallID{accountFirewall, s.name()}, readSecurityList
	case groupRuleType:
		id, read = groupOf(s.name()), readOCIRule
	case proxmoxRulesType:
		id, read = firewallID{guestFirewall, s.name()}, readProxmoxRules
	default:
		return false
	}
	// A whole set of rules goes with its network or guest, or as the firewall is turned off. Neither closes a port.
	if s.Op == remove && s.URN.Type() != groupRuleType {
		return false
	}
	old, next := read(s.OldState.Inputs), read(s.NewState.Inputs)
	r.firewalls[id] = firewall{old: append(r.firewalls[id].old, old...), next: append(r.firewalls[id].next, next...)}
	return len(without(old, next))+len(without(next, old)) > 0
}

// groupOf reads a rule's name: ACCOUNT/RULE, ACCOUNT.BALANCER/RULE or ACCOUNT.BALANCER.PORT.
func groupOf(ruleName string) firewallID {
	group, _, _ := strings.Cut(ruleName, "/")
	words := strings.Split(group, ".")
	if len(words) > 1 {
		return firewallID{balancerFirewall, words[1]}
	}
	return firewallID{accountFirewall, words[0]}
}

func readSecurityList(inputs map[string]any) (admissions []admission) {
	for _, rule := range objects(inputs["ingressSecurityRules"]) {
		admissions = append(admissions, readOCIRule(rule)...)
	}
	return admissions
}

// readOCIRule reads a list's rule, or a group's, which has its ports one level deeper. It returns nothing for ICMP and egress.
func readOCIRule(rule map[string]any) []admission {
	source, hasSource := rule["source"].(string)
	if !hasSource {
		return nil
	}
	if rule["protocol"] == "all" {
		return []admission{{"all ports", source}}
	}
	for _, options := range []string{"tcpOptions", "udpOptions"} {
		first, hasFirst := cmp.Or(lookUp(rule, options+".min"), lookUp(rule, options+".destinationPortRange.min")).(float64)
		last, hasLast := cmp.Or(lookUp(rule, options+".max"), lookUp(rule, options+".destinationPortRange.max")).(float64)
		if hasFirst && hasLast {
			return []admission{{portrange.Range{First: int(first), Last: int(last), UDP: options == "udpOptions"}.String(), source}}
		}
	}
	return nil
}

func readProxmoxRules(inputs map[string]any) (admissions []admission) {
	for _, rule := range objects(inputs["rules"]) {
		if rule["type"] != "in" || rule["action"] != "ACCEPT" {
			continue
		}
		ports, _ := rule["proto"].(string)
		if numbers, _ := rule["dport"].(string); numbers != "" {
			ports = strings.ReplaceAll(numbers, ":", "-") + "/" + ports
		}
		sources, _ := rule["source"].(string)
		for source := range strings.SplitSeq(cmp.Or(sources, anySource), ",") {
			admissions = append(admissions, admission{ports, source})
		}
	}
	return admissions
}

func objects(list any) (all []map[string]any) {
	items, _ := list.([]any)
	for _, item := range items {
		if object, ok := item.(map[string]any); ok {
			all = append(all, object)
		}
	}
	return all
}

func without(admissions, others []admission) []admission {
	return slices.DeleteFunc(slices.Clone(admissions), func(a admission) bool { return slices.Contains(others, a) })
}

// describeFirewalls gives firewalls of one kind that change alike one line, as a pool's guests do.
func (r reader) describeFirewalls(ranges rangeFilter) {
	type change struct{ kind, text string }
	var order []change
	names := map[change][]string{}
	ids := slices.SortedFunc(maps.Keys(r.firewalls), func(a, b firewallID) int { return cmp.Or(cmp.Compare(a.kind, b.kind), cmp.Compare(a.name, b.name)) })
	for _, id := range ids {
		wall := r.firewalls[id]
		added, removed := without(wall.next, wall.old), without(wall.old, wall.next)
		for _, text := range slices.Concat(describeAdmissions("admits", added, ranges.present), describeAdmissions("no longer admits", removed, ranges.former)) {
			key := change{id.kind, text}
			if names[key] == nil {
				order = append(order, key)
			}
			names[key] = append(names[key], code(id.name))
		}
		r.cautionOfOpenPorts(id, wall, added)
	}
	for _, key := range order {
		add(&r.rules, "%s %s %s", key.kind, joinSome(names[key]), key.text)
	}
}

// describeAdmissions returns a phrase for each set of sources, with all the ports that it reaches.
func describeAdmissions(verb string, admissions []admission, formatSource func(string) string) (phrases []string) {
	sourcesByPorts := map[string][]string{}
	var allPorts []string
	for _, a := range admissions {
		if sourcesByPorts[a.ports] == nil {
			allPorts = append(allPorts, a.ports)
		}
		sourcesByPorts[a.ports] = append(sourcesByPorts[a.ports], formatSource(a.source))
	}
	portsBySources := map[string][]string{}
	for _, ports := range allPorts {
		sources := joinSome(slices.Compact(slices.Sorted(slices.Values(sourcesByPorts[ports]))))
		portsBySources[sources] = append(portsBySources[sources], code(ports))
	}
	for _, sources := range sorted.Keys(portsBySources) {
		phrases = append(phrases, fmt.Sprintf("%s %s to %s", verb, sources, strings.Join(portsBySources[sources], ", ")))
	}
	return phrases
}

// joinSome cuts a long list of names or ranges short.
func joinSome(items []string) string {
	const most = 10
	return summary.JoinSome(items, most)
}

// cautionOfOpenPorts stands in for the program's caution where the stack has no record.
func (r reader) cautionOfOpenPorts(id firewallID, wall firewall, added []admission) {
	// A new guest, or a firewall that is turned on, opens nothing that was closed.
	if !r.lacksRecord || id.kind == guestFirewall && len(wall.old) == 0 {
		return
	}
	var opened []string
	for _, a := range added {
		if isEveryone(a.source) {
			opened = append(opened, a.ports)
		}
	}
	if len(opened) > 0 {
		r.addCaution(fmt.Sprintf("%s %q opens %s to everyone.", id.kind, id.name, strings.Join(opened, ", ")))
	}
}

// isEveryone also counts a range that is larger than any one network, as the program does.
func isEveryone(source string) bool {
	const largestNetwork = 8
	prefix, err := netip.ParsePrefix(source)
	return err == nil && prefix.Bits() < largestNetwork
}
