package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/keelson/keelson/internal/pluginkit"
	"github.com/keelson/keelson/lab/internal/run"
)

type selector struct {
	NodeName    string `json:"nodeName"`
	VMID        int    `json:"vmId,omitempty"`
	ContainerID int    `json:"containerId,omitempty"`
}

type rule struct {
	SecurityGroup string `json:"securityGroup,omitempty"`
	Type          string `json:"type,omitempty"`
	Action        string `json:"action,omitempty"`
	Proto         string `json:"proto,omitempty"`
	Source        string `json:"source,omitempty"`
	Dest          string `json:"dest,omitempty"`
	Dport         string `json:"dport,omitempty"`
	Comment       string `json:"comment,omitempty"`
}

type options struct {
	Enabled      bool   `json:"enabled,omitempty"`
	DHCP         bool   `json:"dhcp,omitempty"`
	NDP          bool   `json:"ndp,omitempty"`
	RAdv         *bool  `json:"radv,omitempty"`
	IPFilter     *bool  `json:"ipfilter,omitempty"`
	InputPolicy  string `json:"inputPolicy,omitempty"`
	OutputPolicy string `json:"outputPolicy,omitempty"`
}

type rulesState struct {
	selector
	Rules []rule `json:"rules,omitempty"`
}

type optionsState struct {
	selector
	options
}

func (s selector) id() int { return cmp.Or(s.VMID, s.ContainerID) }

// editFirewall changes the firewall of the guest that is selected, and enforces it.
func (c *cluster) editFirewall(ctx context.Context, s selector, edit func(*guest) error) error {
	g, err := c.guest(s.id())
	if err != nil || g.Container != (s.ContainerID != 0) || g.Node != s.NodeName {
		return fmt.Errorf("%s has no such guest: %d", s.NodeName, s.id())
	}
	if err := cmp.Or(c.requireOnGuest(g.ID, "VM.Config.Network"), edit(&g)); err != nil {
		return err
	}
	return cmp.Or(c.enforce(ctx, g), c.save(g))
}

// No input replaces either resource, and a deleted guest reads as one with an empty firewall.
// The plugin keeps the old state for each unset option, so it never detects that the options are gone.

func rulesResource(s settings) pluginkit.Type {
	set := func(c *cluster, ctx context.Context, _, in rulesState) (rulesState, error) {
		return in, c.editFirewall(ctx, in.selector, func(g *guest) error { g.Rules = in.Rules; return nil })
	}
	return operations[rulesState, rulesState]{
		create: func(c *cluster, ctx context.Context, in rulesState) (string, rulesState, error) {
			if g, _ := c.guest(in.id()); len(g.Rules) > 0 {
				return "", in, errors.New("existing rules detected")
			}
			state, err := set(c, ctx, in, in)
			return fmt.Sprint("rule-", in.id()), state, err
		},
		read: func(c *cluster, _ context.Context, old rulesState) (rulesState, error) {
			g, _ := c.guest(old.id())
			return rulesState{old.selector, g.Rules}, nil
		},
		update: set,
		delete: func(c *cluster, ctx context.Context, old rulesState) (err error) {
			if len(old.Rules) > 0 {
				_, err = set(c, ctx, old, rulesState{selector: old.selector})
			}
			return err
		},
	}.on(s, pluginkit.Resource[rulesState, rulesState]{})
}

func optionsResource(s settings) pluginkit.Type {
	set := func(c *cluster, ctx context.Context, _, in optionsState) (optionsState, error) {
		return in, c.editFirewall(ctx, in.selector, func(g *guest) error { g.Options = &in.options; return nil })
	}
	return operations[optionsState, optionsState]{
		create: func(c *cluster, ctx context.Context, in optionsState) (string, optionsState, error) {
			state, err := set(c, ctx, in, in)
			return fmt.Sprint("options-", in.id()), state, err
		},
		read: func(c *cluster, _ context.Context, old optionsState) (optionsState, error) {
			g, _ := c.guest(old.id())
			read := *cmp.Or(g.Options, &old.options)
			if old.IPFilter == nil {
				read.IPFilter = nil
			}
			return optionsState{old.selector, read}, nil
		},
		update: set,
		delete: func(*cluster, context.Context, optionsState) error { return nil },
	}.on(s, pluginkit.Resource[optionsState, optionsState]{Defaults: (*optionsState).fillDefaults})
}

// filterAddresses switches a guest's IP filter on.
func (c *cluster) filterAddresses(ctx context.Context, g guest) error {
	g.Options = cmp.Or(g.Options, &options{})
	g.Options.IPFilter = new(true)
	return cmp.Or(c.enforce(ctx, g), c.save(g))
}

// enforce filters traffic only if both the network card and the guest's options enable the firewall.
func (c *cluster) enforce(ctx context.Context, g guest) error {
	host := c.host(g)
	if !run.Exists("/run/netns/" + host.Namespace()) {
		return nil
	}
	if len(g.Filtered) == 0 || g.Options == nil || !g.Options.Enabled {
		return host.Filter(ctx)
	}
	in, inErr := c.chain(g, "in", "iifname", "68", g.Options.InputPolicy)
	out, outErr := c.chain(g, "out", "oifname", "67", g.Options.OutputPolicy)
	if err := cmp.Or(inErr, outErr); err != nil {
		return err
	}
	return host.Filter(ctx, slices.Concat(in, out)...)
}

// chain translates one direction of a firewall to nftables.
func (c *cluster) chain(g guest, direction, device, dhcpPort, policy string) ([]string, error) {
	lines := []string{
		fmt.Sprintf("chain %sput { type filter hook %[1]sput priority -10;", direction),
		fmt.Sprintf("%s != { %s } accept", device, strings.Join(g.Filtered, ", ")),
	}
	if g.Options.DHCP {
		lines = append(lines, "udp dport "+dhcpPort+" accept")
	}
	// A filtered container may send only from its static address, also in its answers to ARP. A VM has no such address.
	if direction == "out" && *cmp.Or(g.Options.IPFilter, new(false)) {
		lines = append(lines, "ip saddr != "+cmp.Or(g.StaticAddress, "0.0.0.0")+" drop")
	}
	lines = append(lines, "ct state established,related accept")
	for _, r := range g.Rules {
		if r.SecurityGroup != "" {
			if !slices.Contains(c.SecurityGroups, r.SecurityGroup) {
				return nil, fmt.Errorf("security group '%s' does not exist", r.SecurityGroup)
			}
			r = rule{Type: direction, Action: "DROP", Dest: c.CIDR.String()}
		}
		if strings.Contains(r.Source+","+r.Dest+",", "/0,") || r.Dport != "" && r.Proto == "" || max(len(r.Source), len(r.Dest)) > 512 {
			return nil, fmt.Errorf("HTTP 400: parameter verification failed for the rule %q", r.Comment)
		}
		if r.Type == direction {
			lines = append(lines, match("ip saddr", r.Source)+match("ip daddr", r.Dest)+match("meta l4proto", strings.Replace(r.Proto, "vrrp", "112", 1))+
				match("th dport", strings.ReplaceAll(r.Dport, ":", "-"))+strings.ToLower(r.Action))
		}
	}
	return append(lines, strings.ToLower(policy), "}"), nil
}

func match(field, values string) string {
	if values == "" {
		return ""
	}
	return field + " { " + values + " } "
}
