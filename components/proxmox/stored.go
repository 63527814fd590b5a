package proxmox

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/urn"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/internal/stackstate"
)

// stored is what the state holds of the fleet's guests and stashes, by name. It is empty for a new fleet.
type stored struct {
	guests map[string]storedGuest
	// stashes holds the last input of each, where that is a number.
	stashes map[string]int
}

// storedGuest holds some outputs of a VM or container.
type storedGuest struct {
	NodeName    string
	Description *string
	CPU         struct{ Cores int }
	// Disk is a container's, and Disks are a VM's.
	Disk           struct{ Size int }
	Disks          []struct{ Size int }
	Agent          struct{ Timeout string }
	EFIDisk        *struct{}
	HostPCIs       []Device
	USBs           []struct{ Mapping, Host string }
	Initialization struct {
		IPConfigs []struct {
			IPv4 struct{ Address, Gateway string }
		}
	}
}

// storedOutputs is untyped, as the answer holds every resource of the stack, and any may use these names.
type storedOutputs struct {
	NodeName       any `pulumi:"nodeName"`
	Description    any `pulumi:"description"`
	CPU            any `pulumi:"cpu"`
	Disk           any `pulumi:"disk"`
	Disks          any `pulumi:"disks"`
	Initialization any `pulumi:"initialization"`
	Agent          any `pulumi:"agent"`
	EFIDisk        any `pulumi:"efiDisk"`
	HostPCIs       any `pulumi:"hostpcis"`
	USBs           any `pulumi:"usbs"`
	Input          any `pulumi:"input"`
}

// existedBefore reports whether the stack has a state to read. Reading the state of an empty stack is an error.
func (b *builder) existedBefore() (bool, error) {
	existed, err := stackstate.Existed(b.ctx, b.name+".created", b.child)
	return b.args.StackExists || existed, err
}

// readStored reads the stack's own state, which unlike its outputs is also written by an update that fails.
func (b *builder) readStored(fleet *Fleet) (stored, error) {
	s := stored{guests: map[string]storedGuest{}, stashes: map[string]int{}}
	existed, err := b.existedBefore()
	if err != nil || !existed {
		return s, err
	}
	resources, err := stackstate.Read[storedOutputs](b.ctx)
	if err != nil {
		return s, err
	}

	own, _ := await(b.ctx.Context(), fleet.URN()).(pulumi.URN)
	if own == "" {
		return s, fmt.Errorf("%s could not be registered", b.name)
	}
	for resource, outputs := range resources {
		name := resource.Name()
		switch strings.TrimPrefix(string(resource.QualifiedType()), string(urn.URN(own).QualifiedType())) {
		case "$pulumi:index:Stash":
			number, _ := outputs.Input.(float64)
			s.stashes[name] = int(number)
		case "$proxmoxve:index/vmLegacy:VmLegacy", "$proxmoxve:index/containerLegacy:ContainerLegacy":
			var guest storedGuest
			text, err := json.Marshal(outputs)
			if err == nil {
				err = json.Unmarshal(text, &guest)
			}
			if err != nil {
				return s, fmt.Errorf("reading %s: %w", name, err)
			}
			s.guests[name] = guest
		}
	}
	return s, nil
}
