package config

import (
	"slices"

	"github.com/keelson/keelson/internal/sorted"
)

// Provider is where a machine comes from.
type Provider string

// The providers. Where one has a section, in the stack file or in a node, the section has its name.
const (
	ProviderExisting Provider = "existing"
	ProviderLibvirt  Provider = "libvirt"
	ProviderOCI      Provider = "oci"
	ProviderProxmox  Provider = "proxmox"
)

// section is a provider's part of the stack file.
type section interface {
	// check validates the section alone, checkNode one of its nodes, and checkFleet all of them together.
	check(c *checker, getenv func(string) string)
	checkNode(c *checker, n *Node, defaultUser string)
	checkFleet(c *checker, cfg *Config)
	// ranges returns the address ranges that it reserves.
	ranges() []addressRange
}

// providerKeys finds a provider's keys in a stack file. A function is nil where the provider has no such keys.
type providerKeys struct {
	section  func(*Config) (_ section, isGiven bool)
	isInNode func(*Node) bool
}

var providers = map[Provider]providerKeys{
	ProviderExisting: {},
	ProviderLibvirt: {
		section:  func(cfg *Config) (section, bool) { return cfg.Libvirt, cfg.Libvirt != nil },
		isInNode: func(n *Node) bool { return n.Libvirt != nil },
	},
	ProviderOCI: {
		section:  func(cfg *Config) (section, bool) { return cfg.OCI, cfg.OCI != nil },
		isInNode: func(n *Node) bool { return n.OCI != nil },
	},
	ProviderProxmox: {
		section:  func(cfg *Config) (section, bool) { return cfg.Proxmox, cfg.Proxmox != nil },
		isInNode: func(n *Node) bool { return n.Proxmox != nil },
	},
}

// Providers returns all providers, sorted by name.
func Providers() []Provider { return sorted.Keys(providers) }

// UnmarshalText reads a provider's name.
func (p *Provider) UnmarshalText(text []byte) error {
	return parseChoice(p, text, nil, Providers()...)
}

// sections returns the provider sections that the stack file has.
func (cfg *Config) sections() map[Provider]section {
	sections := map[Provider]section{}
	for name, keys := range providers {
		if keys.section == nil {
			continue
		}
		if found, isGiven := keys.section(cfg); isGiven {
			sections[name] = found
		}
	}
	return sections
}

// sortedSections returns them in the order of their names.
func (cfg *Config) sortedSections() (list []section) {
	sections := cfg.sections()
	for _, name := range sorted.Keys(sections) {
		list = append(list, sections[name])
	}
	return list
}

// chooseProvider fills in the node's provider, and reports whether its keys can be checked against it.
func (cfg *Config) chooseProvider(c *checker, n *Node) bool {
	at, sections := n.at("provider"), sorted.Keys(cfg.sections())
	switch {
	case c.IsUnknown(at):
		return false
	case n.Provider == ProviderExisting || slices.Contains(sections, n.Provider):
		return true
	case n.Provider != "":
		if !c.IsUnknown(path(n.Provider)) {
			c.Fault(at, "%q has no section; add %s:%[1]s", n.Provider, Namespace)
		}
		return false
	case len(sections) > 1:
		c.Fault(at, "is missing, and the file has sections for %s and %s; say which one this node uses", sections[0], sections[1])
		return false
	case len(sections) == 1:
		n.Provider = sections[0]
		return true
	}
	n.Provider = ProviderExisting
	// A misspelt provider section is one fault, not a fleet of existing hosts without addresses.
	return !slices.ContainsFunc(Providers(), func(name Provider) bool { return providers[name].section != nil && c.IsUnknown(path(name)) })
}

func (n *Node) refuseOtherProviders(c *checker) {
	for _, name := range Providers() {
		if isInNode := providers[name].isInNode; isInNode != nil && name != n.Provider {
			c.refuse(n.at(string(name)), isInNode(n), "applies only with provider: "+string(name))
		}
	}
}
