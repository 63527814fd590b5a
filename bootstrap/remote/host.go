package remote

import (
	_ "embed"
	"slices"

	"github.com/pulumi/pulumi-command/sdk/go/command/remote"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/components/machine"
)

//go:embed hostkey.sh
var hostKeySource string

// Host is where a step runs.
type Host struct {
	machine.Endpoint
	Bastion *machine.Endpoint
	// Booting keeps dialling for as long as a machine may take to start.
	Booting bool
}

// The command plugin pauses up to 5 s between attempts, and gives each perDialTimeout.
const (
	dialSeconds       = 10
	dialsWhileBooting = 120
	dialsWhenRunning  = 5
)

func (h Host) connection() remote.ConnectionArgs {
	dials := dialsWhenRunning
	if h.Booting {
		dials = dialsWhileBooting
	}
	connection := remote.ConnectionArgs{
		Host:           h.Host,
		Port:           portNumber(h.Port),
		User:           optional(h.User),
		HostKey:        optional(h.HostKey),
		PrivateKey:     optional(h.PrivateKey),
		Password:       optional(h.Password),
		DialErrorLimit: pulumi.Int(dials),
		PerDialTimeout: pulumi.Int(dialSeconds),
	}
	if bastion := h.Bastion; bastion != nil {
		connection.Proxy = remote.ProxyConnectionArgs{
			Host:           bastion.Host,
			Port:           portNumber(bastion.Port),
			User:           optional(bastion.User),
			HostKey:        optional(bastion.HostKey),
			PrivateKey:     optional(bastion.PrivateKey),
			DialErrorLimit: pulumi.Int(2 * dialsWhenRunning), // sshd sheds connections when many come at once.
			PerDialTimeout: pulumi.Int(dialSeconds),
		}
	}
	return connection
}

// optional keeps nil as nil: to the plugin an empty key is a broken one.
func optional(value pulumi.StringInput) pulumi.StringPtrInput {
	if value == nil {
		return nil
	}
	return value.ToStringOutput()
}

func portNumber(port pulumi.IntInput) pulumi.Float64Output {
	return port.ToIntOutput().ApplyT(func(port int) float64 { return float64(port) }).(pulumi.Float64Output)
}

// Contact registers the first step on a host, and returns the host with its key pinned.
// The script must hold no secret, and must call report_host_key.
//
// The step runs once for each value of its triggers and never for an edit: it may be
// trusting an unknown key, and a rerun would let whoever answers next replace the pin.
func Contact(ctx *pulumi.Context, name string, args StepArgs, opts ...pulumi.ResourceOption) (*Step, Host, error) {
	args.Script = args.Script.With(Script{Sources: []string{hostKeySource}})
	step, err := NewStep(ctx, name, args,
		append(slices.Clip(opts), pulumi.IgnoreChanges([]string{"connection", "create", "stdin"}))...)
	if err != nil {
		return nil, Host{}, err
	}
	pinned := args.Host
	if pinned.HostKey == nil {
		pinned.HostKey = step.Result("host-key")
	}
	return step, pinned, nil
}

// PinBastion returns a jump host with its key pinned. It needs no privileges there.
func PinBastion(ctx *pulumi.Context, name string, bastion machine.Endpoint, opts ...pulumi.ResourceOption) (*machine.Endpoint, error) {
	if bastion.HostKey != nil {
		return &bastion, nil
	}
	_, pinned, err := Contact(ctx, name, StepArgs{
		Host:         Host{Endpoint: bastion},
		Subject:      "the bastion",
		Create:       "report_host_key",
		Triggers:     pulumi.Array{bastion.Host, bastion.Port},
		unprivileged: true,
	}, opts...)
	return &pinned.Endpoint, err
}
