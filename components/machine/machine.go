// Package machine holds the one type that every provider's component returns.
package machine

import "github.com/pulumi/pulumi/sdk/v3/go/pulumi"

// Machine is a Linux host that can be reached over SSH. Whatever differs between providers is data here.
type Machine struct {
	// Name is the node's name.
	Name string
	// Provider names where the machine comes from, for the outputs.
	Provider string
	// ID changes exactly when another machine, with an empty system disk, takes this one's place.
	ID pulumi.StringInput
	// Shape changes whenever an edit restarts or replaces the machine.
	// It is stored in a label of the Node, so its spelling never changes.
	Shape string
	// Keys tell a restart from a replacement. Without them, a new Shape may be either.
	Keys Keys
	// Compare is for a provider on which an edit and its reverse have different effects. Default: Keys.Since.
	Compare func(last, next Keys, lastAddress string) Edit
	// Borrowed marks a machine that was running before the stack and outlives it.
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
	// KeepsDisks marks a created machine with a data disk that stays even when the node is removed or the stack destroyed.
	KeepsDisks bool

	// Container marks a machine that shares its host's kernel.
	Container bool
	// CloudFirewall marks a machine whose image rejects all traffic but SSH, and which its cloud's own firewall guards.
	// Only there is the image's closing REJECT rule removed.
	CloudFirewall bool
	// K3sSettings are what K3s needs on this kind of machine. The user's own override them, or add to their lists.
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
	// HostKey is a line as in authorized_keys. Nil pins the key that the host shows at first contact.
	HostKey pulumi.StringInput
	// PrivateKey is nil where the operator's agent holds the key.
	PrivateKey pulumi.StringInput
	// Password is nil except for a hypervisor that is logged in to with one.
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

// Guard returns the options of each resource whose change restarts or replaces a machine. After may be nil.
func Guard(protect bool, after pulumi.ResourceArrayInput) pulumi.ResourceOption {
	if after == nil {
		return pulumi.Protect(protect)
	}
	return pulumi.Composite(pulumi.Protect(protect), pulumi.DependsOnInputs(after))
}
