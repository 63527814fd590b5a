package remote

import (
	_ "embed"
	"time"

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
	// Patience is about how long to keep dialling a machine that may be starting. Zero is for one that is running.
	Patience time.Duration
}

// The command plugin counts attempts, not time. It gives each perDialTimeout, and its pauses grow from 0.1 s to 5 s.
const (
	dialSeconds = 5
	dialPause   = 5 * time.Second
	// dialsWhenRunning lasts 20 s where each is refused at once, as while sshd restarts, and 85 s where none is answered.
	dialsWhenRunning = 12
)

func (h Host) connection() remote.ConnectionArgs {
	dials := dialsWhenRunning + int(h.Patience/dialPause)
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

// Contact is the former name of PinHostKey.
//
// Deprecated: use PinHostKey.
func Contact(ctx *pulumi.Context, name string, args StepArgs, opts ...pulumi.ResourceOption) (*Step, Host, error) {
	return PinHostKey(ctx, name, args, opts...)
}

// PinHostKey registers the first step on a host, and returns the host with its key pinned.
// The script must hold no secret, and must call report_host_key.
//
// The step runs once for each value of its triggers and never for an edit: it may be
// trusting an unknown key, and a rerun would let whoever answers next replace the pin.
func PinHostKey(ctx *pulumi.Context, name string, args StepArgs, opts ...pulumi.ResourceOption) (*Step, Host, error) {
	args.Script = args.Script.With(Script{Sources: []string{hostKeySource}})
	args.Once, args.isFirst = true, true
	step, err := NewStep(ctx, name, args, opts...)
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
	_, pinned, err := PinHostKey(ctx, name, StepArgs{
		Host:         Host{Endpoint: bastion},
		Subject:      "the bastion",
		Create:       "report_host_key",
		Triggers:     pulumi.Array{bastion.Host, bastion.Port},
		unprivileged: true,
	}, opts...)
	return &pinned.Endpoint, err
}
