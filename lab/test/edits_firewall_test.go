//go:build lab

package test

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"

	model "github.com/keelson/keelson/lab/internal/edits"
	"github.com/keelson/keelson/stacks/config"
)

var (
	inboundOpening = regexp.MustCompile(`(?m)^-A keelson-input (?:-s (\S+) )?`)
	closingRule    = regexp.MustCompile(`-A INPUT -j (DROP|REJECT)`)
)

// checkOpenings checks that a closed firewall allows only the other nodes, the pods and, on a server, adminCidrs.
func checkOpenings(f model.File, n model.Node, host hostState) error {
	var broken brokenRules
	var wanted, admitted []string
	rules := string(host.Firewall)
	if closing := closingRule.FindString(rules); closing != "" {
		wanted = []string{"10.42.0.0/16", "10.43.0.0/16"}
		for _, other := range f.Without(n.Name).Nodes {
			wanted = append(wanted, f.Address(other)+"/32")
		}
		if n.Role == config.Server {
			wanted = append(wanted, cmp.Or(f.AdminCIDR, "everyone"))
		}
		broken.require(strings.Contains(rules, "-A INPUT -j keelson-input\n"+closing), "the openings of %s are not just before its closing rule", n.Name)
	}
	for _, match := range inboundOpening.FindAllStringSubmatch(rules, -1) {
		admitted = append(admitted, cmp.Or(match[1], "everyone"))
	}
	slices.Sort(wanted)
	slices.Sort(admitted)
	broken.equal("the addresses that the firewall of "+n.Name+" admits", wanted, slices.Compact(admitted))
	return errors.Join(broken...)
}
