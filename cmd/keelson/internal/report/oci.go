package report

import (
	"strings"

	"github.com/keelson/keelson/internal/portrange"
)

// describeOCI covers listeners and backups. It reports whether the step needs no further line.
func (r reader) describeOCI(s step) bool {
	switch s.URN.Type() {
	case "oci:NetworkLoadBalancer/listener:Listener":
		return r.describeListener(s)
	case "oci:Core/volumeBackupPolicyAssignment:VolumeBackupPolicyAssignment":
		r.describeBackups(s)
		return true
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

// describeListener reads the name ACCOUNT.BALANCER.PORT.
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
