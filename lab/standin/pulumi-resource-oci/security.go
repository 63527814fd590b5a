package main

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
)

type securityList struct {
	inVCN
	Ingress []securityRule `json:"ingressSecurityRules,omitempty"`
	Egress  []securityRule `json:"egressSecurityRules,omitempty"`
}

type securityRule struct {
	Description string       `json:"description,omitempty"`
	Protocol    string       `json:"protocol"`
	Source      netip.Prefix `json:"source,omitzero"`
	Destination netip.Prefix `json:"destination,omitzero"`
	TCP         *portRange   `json:"tcpOptions,omitempty"`
	UDP         *portRange   `json:"udpOptions,omitempty"`
	ICMP        *struct {
		Type int `json:"type"`
		Code int `json:"code"`
	} `json:"icmpOptions,omitempty"`
}

type portRange struct {
	Min int `json:"min"`
	Max int `json:"max"`
}

func (p *portRange) holds(port int) bool { return p != nil && p.Min <= port && port <= p.Max }

func (s securityRule) check() error {
	hasOptions := map[string]bool{"all": false, "1": s.ICMP != nil, "6": s.TCP != nil, "17": s.UDP != nil}
	if _, known := hasOptions[s.Protocol]; !known || s.Source.IsValid() == s.Destination.IsValid() {
		return invalid("a rule needs one range and a protocol's number, not %q", s.Protocol)
	}
	for protocol, has := range hasOptions {
		if has && protocol != s.Protocol {
			return invalid("a rule for protocol %s has the options of protocol %s", s.Protocol, protocol)
		}
	}
	if ports := cmp.Or(s.TCP, s.UDP); ports != nil && (ports.Min < 1 || ports.Min > ports.Max || ports.Max > 65535) {
		return invalid("%d to %d is not a range of ports", ports.Min, ports.Max)
	}
	return nil
}

// match spells the rule for nftables.
func (s securityRule) match() string {
	match := "ip daddr " + s.Destination.String()
	if s.Source.IsValid() {
		match = "ip saddr " + s.Source.String()
	}
	if s.Protocol != "all" {
		match += " ip protocol " + s.Protocol
	}
	if ports := cmp.Or(s.TCP, s.UDP); ports != nil {
		match += fmt.Sprintf(" th dport >= %d th dport <= %d", ports.Min, ports.Max)
	}
	if s.ICMP != nil {
		match += fmt.Sprintf(" icmp type %d icmp code %d", s.ICMP.Type, s.ICMP.Code)
	}
	return match
}

var securityLists = kind[securityList, securityList]{
	replaces: []string{"vcnId"},
	uses:     func(in securityList) []string { return in.ids() },
	save: func(_ *request, _ *securityList, in securityList) (securityList, error) {
		if len(in.Ingress) > 200 {
			return in, invalid("a security list holds 200 ingress rules, not %d", len(in.Ingress))
		}
		for _, rule := range slices.Concat(in.Ingress, in.Egress) {
			if err := rule.check(); err != nil {
				return in, err
			}
		}
		return in, nil
	},
}

type securityGroup struct{ inVCN }

var securityGroups = kind[securityGroup, securityGroup]{
	replaces: []string{"vcnId"},
	uses:     func(in securityGroup) []string { return in.ids() },
}

type groupRule struct {
	GroupID    string       `json:"networkSecurityGroupId"`
	Direction  string       `json:"direction"`
	Protocol   string       `json:"protocol"`
	Source     netip.Prefix `json:"source"`
	SourceType string       `json:"sourceType"`
	TCP        struct {
		Ports *portRange `json:"destinationPortRange"`
	} `json:"tcpOptions,omitzero"`
}

func (g groupRule) rule() securityRule {
	return securityRule{Protocol: g.Protocol, Source: g.Source, TCP: g.TCP.Ports}
}

var groupRules = kind[groupRule, groupRule]{
	replaces: []string{"networkSecurityGroupId"},
	uses:     func(in groupRule) []string { return []string{in.GroupID} },
	save: func(_ *request, _ *groupRule, in groupRule) (groupRule, error) {
		if in.Direction != "INGRESS" || in.SourceType != "CIDR_BLOCK" {
			return in, invalid("the lab's security groups take only INGRESS rules with a CIDR_BLOCK")
		}
		return in, in.rule().check()
	},
}

// admitted returns all that any of an interface's lists and groups lets in, and out.
func (c *cloud) admitted(lists, groups []string) (ingress, egress []string) {
	for _, id := range lists {
		list := get[securityList](c, id)
		for _, rule := range list.Ingress {
			ingress = append(ingress, rule.match())
		}
		for _, rule := range list.Egress {
			egress = append(egress, rule.match())
		}
	}
	for _, g := range all[groupRule](c) {
		if slices.Contains(groups, g.GroupID) {
			ingress = append(ingress, g.rule().match())
		}
	}
	return ingress, egress
}
