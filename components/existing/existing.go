// Package existing describes machines that are already running. It registers nothing.
package existing

import (
	"cmp"
	"net/netip"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/components/machine"
)

// Host is a running machine.
type Host struct {
	Name string
	// Address is its private address, and its identity: another address is another machine.
	Address netip.Addr
	// PublicAddress is optional.
	PublicAddress netip.Addr
	// SSHHost defaults to the public address, or else to the private one.
	SSHHost string
	// SSHPort defaults to 22.
	SSHPort int
	// User defaults to root.
	User string
	// HostKey defaults to the key that the host presents on first use.
	HostKey string
	// PrivateKey is nil where the operator's agent holds the key.
	PrivateKey pulumi.StringInput
	DataDisks  []machine.DataDisk
}

// Keys holds only the address, because no edit restarts an existing host.
func (h Host) Keys() machine.Keys {
	return machine.Keys{Replace: machine.Key{"address": h.Address.String()}}
}

// Machine converts the host to the type that the bootstrap takes.
func (h Host) Machine() machine.Machine {
	address := pulumi.String(h.Address.String())
	m := machine.Machine{
		Name:      h.Name,
		Provider:  "existing",
		ID:        address,
		Keys:      h.Keys(),
		Borrowed:  true,
		PrivateIP: address,
		DataDisks: h.DataDisks,
		SSH: machine.Endpoint{
			Host:       address,
			Port:       pulumi.Int(cmp.Or(h.SSHPort, 22)),
			User:       pulumi.String(cmp.Or(h.User, "root")),
			PrivateKey: h.PrivateKey,
		},
	}
	if h.PublicAddress.IsValid() {
		m.PublicIP = pulumi.String(h.PublicAddress.String())
		m.SSH.Host = m.PublicIP
	}
	if h.SSHHost != "" {
		m.SSH.Host = pulumi.String(h.SSHHost)
	}
	if h.HostKey != "" {
		m.SSH.HostKey = pulumi.String(h.HostKey)
	}
	return m
}
