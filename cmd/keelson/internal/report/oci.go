package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/keelson/keelson/internal/portrange"
	"github.com/keelson/keelson/internal/sorted"
)

// describeOCI covers who may reach which port, and backups. It reports whether it has said all of a step.
func (r reader) describeOCI(s step) bool {
	switch s.URN.Type() {
	case "oci:NetworkLoadBalancer/listener:Listener":
		return r.describeListener(s)
	case "oci:Core/volumeBackupPolicyAssignment:VolumeBackupPolicyAssignment":
		r.describeBackups(s)
		return true
	case "oci:Core/networkSecurityGroupSecurityRule:NetworkSecurityGroupSecurityRule":
		return r.describeGroupRule(s)
	case "oci:Core/securityList:SecurityList":
		r.describeSecurityList(s)
	}
	return false
}

func (r reader) describeBackups(s step) {
	node, disk, _ := strings.Cut(s.name(), ".")
	subject := "The data disk " + code(disk) + " of " + code(node)
	switch {
	case s.Op == remove:
		add(&r.assets, "%s is **no longer backed up**; its backups stay until they expire", subject)
	case s.Op == create:
		add(&r.assets, "%s gets a backup policy", subject)
	case s.OldState.Inputs["policyId"] != s.NewState.Inputs["policyId"]:
		add(&r.assets, "%s gets another backup policy", subject)
	default:
		add(&r.assets, "%s has its backup policy assigned again", subject)
	}
}

// describeListener goes by the name ACCOUNT.BALANCER.PORT.
func (r reader) describeListener(s step) bool {
	words := strings.Split(s.name(), ".")
	if len(words) != 3 {
		return false
	}
	subject, was, is := "The balancer "+code(words[1]), formatListener(s.OldState.Inputs), formatListener(s.NewState.Inputs)
	switch {
	case s.Op == create && is != "":
		add(&r.assets, "%s listens on %s", subject, is)
	case s.Op == remove && was != "":
		add(&r.assets, "%s **no longer listens** on %s", subject, was)
	case s.Op != replace || was == "" || is == "":
		return false
	case was == is:
		add(&r.assets, "%s gets a new listener on %s, which passes nothing meanwhile", subject, is)
	default:
		add(&r.assets, "%s goes from %s to %s, and that port passes nothing meanwhile", subject, was, is)
	}
	return true
}

// formatListener returns nothing for inputs that do not show the port.
func formatListener(inputs map[string]any) string {
	port, isKnown := inputs["port"].(float64)
	if !isKnown {
		return ""
	}
	text := code(portrange.Range{First: int(port), Last: int(port), TCP: inputs["protocol"] != "UDP", UDP: inputs["protocol"] != "TCP"}.String())
	if inputs["isPpv2enabled"] == true {
		text += " with the PROXY protocol"
	}
	return text
}

// admission is a security rule for TCP or UDP.
type admission struct{ ports, source string }

// admissionOf reads a list's rule, or a group's, which has its ports one level deeper.
func admissionOf(rule map[string]any) (admission, bool) {
	for _, options := range []string{"tcpOptions", "udpOptions"} {
		first, hasFirst := cmp.Or(lookUp(rule, options+".min"), lookUp(rule, options+".destinationPortRange.min")).(float64)
		last, hasLast := cmp.Or(lookUp(rule, options+".max"), lookUp(rule, options+".destinationPortRange.max")).(float64)
		source, hasSource := rule["source"].(string)
		if hasFirst && hasLast && hasSource {
			return admission{portrange.Range{First: int(first), Last: int(last), UDP: options == "udpOptions"}.String(), source}, true
		}
	}
	return admission{}, false
}

// formatSources shows no range, as the stack file may have them encrypted.
func formatSources(sources []string) string {
	switch {
	case len(sources) == 0:
		return "nobody"
	case slices.Contains(sources, "0.0.0.0/0"):
		return "**everyone**"
	case len(sources) == 1:
		return "1 range"
	}
	return fmt.Sprintf("%d ranges", len(sources))
}

// describeGroupRule goes by the name ACCOUNT/RULE or ACCOUNT.BALANCER/RULE, where a dot may stand for the slash.
func (r reader) describeGroupRule(s step) bool {
	inputs, verb := s.NewState.Inputs, "admits"
	if s.Op == remove {
		inputs, verb = s.OldState.Inputs, "no longer admits"
	}
	rule, isForPorts := admissionOf(inputs)
	if !isForPorts || s.Op != create && s.Op != remove {
		return false
	}
	group, _, _ := strings.Cut(s.name(), "/")
	words := strings.Split(group, ".")
	subject := "The network of account " + code(words[0])
	if len(words) > 1 {
		subject = "The balancer " + code(words[1])
	}
	add(&r.assets, "%s %s %s to %s", subject, verb, formatSources([]string{rule.source}), code(rule.ports))
	return true
}

func (r reader) describeSecurityList(s step) {
	if s.Op != update {
		return
	}
	was, is := sourcesByPorts(s.OldState.Inputs), sourcesByPorts(s.NewState.Inputs)
	for _, ports := range slices.Compact(slices.Sorted(slices.Values(append(sorted.Keys(was), sorted.Keys(is)...)))) {
		if slices.Equal(was[ports], is[ports]) {
			continue
		}
		before, after := formatSources(was[ports]), formatSources(is[ports])
		if before == after {
			before = "others"
		}
		add(&r.assets, "The network of account %s admits %s to %s, in place of %s", code(s.name()), after, code(ports), before)
	}
}

func sourcesByPorts(list map[string]any) map[string][]string {
	sources := map[string][]string{}
	rules, _ := list["ingressSecurityRules"].([]any)
	for _, item := range rules {
		fields, _ := item.(map[string]any)
		if rule, isForPorts := admissionOf(fields); isForPorts {
			sources[rule.ports] = slices.Sorted(slices.Values(append(sources[rule.ports], rule.source)))
		}
	}
	return sources
}
