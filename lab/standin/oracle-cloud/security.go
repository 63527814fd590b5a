package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/netip"
)

// cidrBlock is the only type of source and destination that the lab has.
const cidrBlock = "CIDR_BLOCK"

type securityRule struct {
	Description     string       `json:"description,omitempty"`
	Protocol        string       `json:"protocol"`
	Source          netip.Prefix `json:"source,omitzero"`
	SourceType      string       `json:"sourceType,omitempty"`
	Destination     netip.Prefix `json:"destination,omitzero"`
	DestinationType string       `json:"destinationType,omitempty"`
	IsStateless     bool         `json:"isStateless"`
	TCP             *portOptions `json:"tcpOptions,omitempty"`
	UDP             *portOptions `json:"udpOptions,omitempty"`
	ICMP            *struct {
		Type int  `json:"type"`
		Code *int `json:"code,omitempty"`
	} `json:"icmpOptions,omitempty"`
}

type portOptions struct {
	Ports struct {
		Min int `json:"min"`
		Max int `json:"max"`
	} `json:"destinationPortRange"`
}

func (p *portOptions) holds(port int) bool {
	return p != nil && p.Ports.Min <= port && port <= p.Ports.Max
}

// complete checks a rule, and fills in its defaults.
func (s *securityRule) complete() error {
	hasOptions := map[string]bool{"all": false, "1": s.ICMP != nil, "6": s.TCP != nil, "17": s.UDP != nil}
	if _, known := hasOptions[s.Protocol]; !known || s.Source.IsValid() == s.Destination.IsValid() {
		return invalid("a rule needs one range and a protocol's number, not %q", s.Protocol)
	}
	for protocol, has := range hasOptions {
		if has && protocol != s.Protocol {
			return invalid("a rule for protocol %s has the options of protocol %s", s.Protocol, protocol)
		}
	}
	if p := cmp.Or(s.TCP, s.UDP); p != nil && (p.Ports.Min < 1 || p.Ports.Min > p.Ports.Max || p.Ports.Max > 65535) {
		return invalid("%d to %d is not a range of ports", p.Ports.Min, p.Ports.Max)
	}
	if s.IsStateless {
		return invalid("the lab has no stateless rules")
	}
	if s.Source.IsValid() {
		s.SourceType = cidrBlock
	} else {
		s.DestinationType = cidrBlock
	}
	return nil
}

// match returns the rule as an nftables match.
func (s securityRule) match() string {
	match := "ip daddr " + s.Destination.String()
	if s.Source.IsValid() {
		match = "ip saddr " + s.Source.String()
	}
	if s.Protocol != "all" {
		match += " ip protocol " + s.Protocol
	}
	if p := cmp.Or(s.TCP, s.UDP); p != nil {
		match += fmt.Sprintf(" th dport >= %d th dport <= %d", p.Ports.Min, p.Ports.Max)
	}
	if s.ICMP != nil {
		match += fmt.Sprintf(" icmp type %d", s.ICMP.Type)
		if s.ICMP.Code != nil {
			match += fmt.Sprintf(" icmp code %d", *s.ICMP.Code)
		}
	}
	return match
}

type securityList struct {
	inVCN
	Ingress []securityRule `json:"ingressSecurityRules"`
	Egress  []securityRule `json:"egressSecurityRules"`
}

var securityLists = kind[securityList]{
	path: coreAPI + "/securityLists", ready: available, ended: terminated,
	updatable: []string{"ingressSecurityRules", "egressSecurityRules"},
	uses:      func(in securityList) []string { return in.ids() },
	save: func(_ *request, _, in *securityList) error {
		for _, rules := range [][]securityRule{in.Ingress, in.Egress} {
			if len(rules) > 200 {
				return invalid("a security list holds 200 rules in each direction, not %d", len(rules))
			}
			for i := range rules {
				if err := rules[i].complete(); err != nil {
					return err
				}
			}
		}
		return nil
	},
}

type networkSecurityGroup struct{ inVCN }

var securityGroups = kind[networkSecurityGroup]{
	path: coreAPI + "/networkSecurityGroups", ready: available, ended: terminated,
	uses: func(in networkSecurityGroup) []string { return in.ids() },
}

type groupRule struct {
	securityRule
	// ID is unique within the group.
	ID        string `json:"id"`
	Direction string `json:"direction"`
}

func groupRuleID(group, rule string) string { return group + "/securityRules/" + rule }

var groupRuleRoutes = routes{
	"GET " + securityGroups.path + "/{id}/securityRules": func(r *request) (any, error) {
		_, err := find[networkSecurityGroup](r, r.id)
		return partsOf[groupRule](r.cloud, r.id), err
	},
	"POST " + securityGroups.path + "/{id}/actions/addSecurityRules":    saveGroupRules,
	"POST " + securityGroups.path + "/{id}/actions/updateSecurityRules": saveGroupRules,
	"POST " + securityGroups.path + "/{id}/actions/removeSecurityRules": removeGroupRules,
}

// saveGroupRules adds the rules that have no ID, and overwrites the others.
func saveGroupRules(r *request) (any, error) {
	var details struct {
		Rules []groupRule `json:"securityRules"`
	}
	_, err := find[networkSecurityGroup](r, r.id)
	if err := cmp.Or(err, r.decode(&details)); err != nil {
		return nil, err
	}
	for i := range details.Rules {
		rule := &details.Rules[i]
		if err := rule.complete(); err != nil {
			return nil, err
		}
		if (rule.Direction == "INGRESS") != rule.Source.IsValid() {
			return nil, invalid("an INGRESS rule has a source, and an EGRESS rule a destination")
		}
		if rule.ID == "" {
			r.Serial++
			rule.ID = fmt.Sprintf("%06X", r.Serial)
		} else if !has[groupRule](r.cloud, groupRuleID(r.id, rule.ID)) {
			return nil, notFound(rule.ID)
		}
		state, _ := json.Marshal(rule)
		r.Objects[groupRuleID(r.id, rule.ID)] = &object{Kind: kindOf[groupRule](), Tenancy: r.tenancyID, State: state}
	}
	if count := len(partsOf[groupRule](r.cloud, r.id)); count > 120 {
		return nil, invalid("a security group holds 120 rules, not %d", count)
	}
	return details, nil
}

func removeGroupRules(r *request) (any, error) {
	var details struct {
		IDs []string `json:"securityRuleIds"`
	}
	_, err := find[networkSecurityGroup](r, r.id)
	if err := cmp.Or(err, r.decode(&details)); err != nil {
		return nil, err
	}
	for _, id := range details.IDs {
		delete(r.Objects, groupRuleID(r.id, id))
	}
	return nil, nil
}

// admitted returns the ingress and egress that any of an interface's security lists and groups allows.
func (c *cloud) admitted(lists, groups []string) (ingress, egress []string) {
	var rules []securityRule
	for _, id := range lists {
		list := get[securityList](c, id)
		rules = append(rules, list.Ingress...)
		rules = append(rules, list.Egress...)
	}
	for _, id := range groups {
		for _, rule := range partsOf[groupRule](c, id) {
			rules = append(rules, rule.securityRule)
		}
	}
	for _, rule := range rules {
		if rule.Source.IsValid() {
			ingress = append(ingress, rule.match())
		} else {
			egress = append(egress, rule.match())
		}
	}
	return ingress, egress
}
