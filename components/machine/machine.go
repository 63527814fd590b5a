// Package machine holds the one type that every provider's component returns.
package machine

import "github.com/pulumi/pulumi/sdk/v3/go/pulumi"

// Machine is a Linux host that can be reached over SSH. Whatever differs between providers is data here.
type Machine struct {
	// Name is the node's name.
	Name string
	// Provider names where the machine comes from, for the outputs.
	Provider string
	// ID changes when, and only when, the machine is replaced by one with an empty system disk.
	ID pulumi.StringInput
	// Shape is a text that changes whenever an edit restarts or replaces the machine.
	// Its hash is stored in a label of the Node, so its format must never change.
	Shape string
	// Keys distinguish a restart from a replacement. Without them, a changed Shape is treated as a replacement.
	Keys Keys
	// Compare overrides Keys.Since. A provider sets it when the effect of an edit depends on its direction,
	// as with a disk that grows in place but is replaced when it shrinks.
	Compare func(last, next Keys, lastAddress string) Edit
	// Borrowed marks an existing host: a machine that the stack has not created and never deletes.
	Borrowed bool

	// PrivateIP carries the cluster's traffic.
	PrivateIP pulumi.StringInput
	// PublicIP is nil for a machine without one.
	PublicIP pulumi.StringInput
	// SSH is how the operator logs in, as root or as a user who may use sudo without a password.
	SSH Endpoint
	// Bastion is nil for a machine that is reached directly.
	Bastion *Endpoint

	DataDisks []DataDisk
	// KeepsDisks marks a created machine that has a data disk which the stack never deletes, not even on destroy.
	KeepsDisks bool

	// Container marks a machine that shares its host's kernel.
	Container bool
	// CloudFirewall marks a machine whose image rejects all traffic but SSH, and which the cloud's own firewall protects.
	// The image's final REJECT rule is removed only on such machines.
	CloudFirewall bool
	// K3sSettings are the settings that K3s needs on this kind of machine. The user's settings override them, or extend their lists.
	K3sSettings map[string][]string

	// These are for the outputs, and zero where they do not apply.
	MAC     string
	Account string
	VMID    int
}

// Endpoint is an SSH server and a login there.
type Endpoint struct {
	Host pulumi.StringInput
	Port pulumi.IntInput
	User pulumi.StringInput
	// HostKey has the format of a line in authorized_keys. Nil pins the key that the host presents on first use.
	HostKey pulumi.StringInput
	// PrivateKey is nil where the operator's agent holds the key.
	PrivateKey pulumi.StringInput
	// Password is set only for a hypervisor that uses password authentication.
	Password pulumi.StringInput
}

// DataDisk is a block device beside the system disk.
type DataDisk struct {
	// Name becomes the label of a new filesystem, so it holds at most 16 bytes.
	Name string
	// Device is a path that names the same disk after a reboot.
	Device string
	// Mount is an absolute path, or empty for a raw disk.
	Mount string
}

// IsRaw reports whether the disk is only attached: it is never formatted, mounted or erased.
func (d DataDisk) IsRaw() bool { return d.Mount == "" }

// Login is the account that a component sets up on the machines that it creates.
type Login struct {
	User string
	// AuthorizedKeys are lines as in authorized_keys.
	AuthorizedKeys pulumi.StringArrayInput
	// PrivateKey is nil where the operator's agent holds the key.
	PrivateKey pulumi.StringInput
}

// Endpoint returns the login at a new machine's sshd.
func (l Login) Endpoint(host pulumi.StringInput) Endpoint {
	return Endpoint{Host: host, Port: pulumi.Int(22), User: pulumi.String(l.User), PrivateKey: l.PrivateKey}
}

// Guard returns the options for a resource whose change restarts or replaces a machine:
// it is protected if asked, and waits for after, which may be nil.
func Guard(protect bool, after pulumi.ResourceArrayInput) pulumi.ResourceOption {
	if after == nil {
		return pulumi.Protect(protect)
	}
	return pulumi.Composite(pulumi.Protect(protect), pulumi.DependsOnInputs(after))
}
