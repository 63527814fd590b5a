package stacks

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/keelson/keelson/components/libvirt"
	"github.com/keelson/keelson/components/machine"
	"github.com/keelson/keelson/components/oci"
	"github.com/keelson/keelson/components/proxmox"
	"github.com/keelson/keelson/stacks/config"
)

// pluginRules holds, for each type, the inputs whose change replaces a resource, and those whose change restarts a
// machine or cuts its network. They follow the libvirt plugin and the lab's stand-ins, and know nothing of the keys.
var pluginRules = map[string]struct{ replaces, restarts []string }{
	"keelson-libvirt:index:Volume": {replaces: []string{"generation"}},
	"keelson-libvirt:index:Domain": {
		replaces: []string{"systemDisk"},
		restarts: []string{"cpus", "memoryBytes", "graphics", "systemDiskBytes", "dataDisks"},
	},
	"oci:Core/subnet:Subnet":                     {replaces: []string{"vcnId"}},
	"oci:Core/volume:Volume":                     {replaces: []string{"availabilityDomain"}},
	"oci:Core/volumeAttachment:VolumeAttachment": {replaces: []string{"attachmentType", "instanceId", "volumeId", "device"}},
	"oci:Core/instance:Instance": {
		replaces: []string{"availabilityDomain", "createVnicDetails.subnetId", "createVnicDetails.privateIp", "metadata", "sourceDetails.sourceId"},
		restarts: []string{"shape", "shapeConfig"},
	},
	"proxmoxve:index/vmLegacy:VmLegacy": {
		replaces: []string{"vmId", "nodeName", "clone", "initialization.vendorDataFileId", "efiDisk.type"},
		restarts: []string{
			"agent", "cpu", "memory", "operatingSystem", "vga", "scsiHardware", "bootOrders", "serialDevices", "initialization",
			"networkDevices[*].macAddress", "networkDevices[*].bridge", "networkDevices[*].vlanId", "networkDevices[*].mtu",
			"bios", "machine", "efiDisk", "hostpcis", "usbs",
		},
	},
	"proxmoxve:index/containerLegacy:ContainerLegacy": {
		replaces: []string{
			"vmId", "nodeName", "unprivileged", "disk.datastoreId", "operatingSystem.templateFileId", "mountPoints[*].size", "initialization.userAccount",
			"poolId",
		},
		restarts: []string{"memory", "mountPoints[*].path", "networkInterfaces", "initialization"},
	},
}

// allocatedAddress is the one that an instance or VM gets unless it is given one.
const allocatedAddress = "10.0.0.50"

// plan records a run of the components, and decides each resource's step against the last run as the engine does.
type plan struct {
	last  *plan
	lock  sync.Mutex
	steps map[string]plannedStep
}

type plannedStep struct {
	pulumi.MockResourceArgs
	// isNew marks a resource that is created or replaced.
	isNew, restarts bool
	id              string
}

// planMachines registers the machines of a stack file without their cluster. Last is nil for a new stack.
func planMachines(t *testing.T, cfg *config.Config, last *plan) *plan {
	t.Helper()
	p := &plan{last: last, steps: map[string]plannedStep{}}
	if last == nil {
		p.last = &plan{}
	}
	require.NoError(t, pulumi.RunErr(func(ctx *pulumi.Context) error { return registerFleet(ctx, cfg) }, pulumi.WithMocks("keelson", "test", p)))
	return p
}

func registerFleet(ctx *pulumi.Context, cfg *config.Config) (err error) {
	loginOf := func(i int) machine.Login {
		return machine.Login{User: cfg.Nodes[i].SSH.User, AuthorizedKeys: pulumi.ToStringArray(append([]string{string(cfg.SSH.PrivateKey)}, cfg.SSH.PublicKeys...))}
	}
	switch provider := cfg.Nodes[0].Provider; provider {
	case config.ProviderExisting:
	case config.ProviderLibvirt:
		args := libvirtArgs(cfg, cfg.Nodes)
		for i := range args.Guests {
			args.Guests[i].Login = loginOf(i)
		}
		_, err = libvirt.NewFleet(ctx, "fleet", args)
	case config.ProviderOCI:
		args := ociArgs(cfg, cfg.Nodes)
		for i := range args.Instances {
			args.Instances[i].Login = loginOf(i)
		}
		_, err = oci.NewFleet(ctx, "fleet", args)
	case config.ProviderProxmox:
		args := proxmoxArgs(cfg, cfg.Nodes)
		for i := range args.Guests {
			args.Guests[i].Login = loginOf(i)
		}
		_, err = proxmox.NewFleet(ctx, "fleet", args)
	default:
		err = fmt.Errorf("this test cannot register the machines of %s", provider)
	}
	return err
}

// effectOn tells what the plan does to a node's machine.
func (p *plan) effectOn(node string) (restarts, replaces bool) {
	for _, step := range p.steps {
		if step.Name == "fleet-"+node && pluginRules[step.TypeToken].restarts != nil {
			restarts, replaces = step.restarts, step.isNew
		}
	}
	for name, was := range p.last.steps {
		isAttachment := strings.HasSuffix(was.TypeToken, ":VolumeAttachment") && strings.HasPrefix(was.Name, "fleet-"+node+".")
		if is, stays := p.steps[name]; isAttachment && (!stays || is.isNew) {
			restarts = true
		}
	}
	return restarts, replaces
}

// NewResource implements pulumi.MockResourceMonitor.
func (p *plan) NewResource(args pulumi.MockResourceArgs) (string, resource.PropertyMap, error) {
	p.lock.Lock()
	defer p.lock.Unlock()
	name := args.TypeToken + " " + args.Name
	was, exists := p.last.steps[name]
	step := plannedStep{MockResourceArgs: args, isNew: true, id: was.id}
	// Oracle's plugin keeps the address that an instance has unless it is given another.
	if vnic := args.Inputs["createVnicDetails"]; vnic.IsObject() && !vnic.ObjectValue().HasValue("privateIp") {
		vnic.ObjectValue()["privateIp"] = resource.NewProperty(allocatedAddress)
		if exists {
			vnic.ObjectValue()["privateIp"] = was.Inputs["createVnicDetails"].ObjectValue()["privateIp"]
		}
	}
	if exists {
		step.restarts, step.isNew = decideStep(was.MockResourceArgs, args)
	}
	if step.isNew {
		step.id = was.id + "+" + args.Name
	}
	p.steps[name] = step
	outputs := args.Inputs.Copy()
	maps.Copy(outputs, resource.NewPropertyMapFromMap(plannedOutputs(step)))
	return step.id, outputs, nil
}

func decideStep(was, is pulumi.MockResourceArgs) (restarts, replaces bool) {
	rules, options := pluginRules[is.TypeToken], is.RegisterRPC
	replaces = was.Provider != is.Provider || !proto.Equal(was.RegisterRPC.GetReplacementTrigger(), options.GetReplacementTrigger())
	for path, change := range plugin.NewDetailedDiffFromObjectDiff(was.Inputs.Diff(is.Inputs), false) {
		if isUnder(path, options.GetIgnoreChanges()) {
			continue
		}
		detachesDisk := change.Kind == plugin.DiffDelete && isUnder(path, []string{"disks"})
		shrinksContainer := path == "disk.size" &&
			is.Inputs["disk"].ObjectValue()["size"].NumberValue() < was.Inputs["disk"].ObjectValue()["size"].NumberValue()
		restarts = restarts || detachesDisk || isUnder(path, rules.restarts)
		replaces = replaces || shrinksContainer || isUnder(path, rules.replaces) || isUnder(path, options.GetReplaceOnChanges())
	}
	return restarts, replaces
}

func isUnder(path string, patterns []string) bool {
	parsed, _ := resource.ParsePropertyPath(path)
	return slices.ContainsFunc(patterns, func(text string) bool {
		pattern, _ := resource.ParsePropertyPath(text)
		return pattern.Contains(parsed)
	})
}

func plannedOutputs(step plannedStep) map[string]any {
	first := func(list resource.PropertyKey) resource.PropertyMap {
		return step.Inputs[list].ArrayValue()[0].ObjectValue()
	}
	outputs := map[string]any{
		"path": step.id, "otherPaths": []any{step.id + "+other"}, "addresses": map[string]any{"a": allocatedAddress, "z": "10.0.0.51"},
		"stdout": "keelson:host-key=ssh-ed25519 key",
	}
	switch {
	case step.Inputs.HasValue("networkDevices"):
		outputs["macAddresses"] = []any{first("networkDevices")["macAddress"].StringValue()}
		outputs["ipv4Addresses"] = []any{[]any{allocatedAddress}}
	case step.Inputs.HasValue("disks"):
		outputs["disks"] = []any{map[string]any{"datastoreId": "tank", "pathInDatastore": step.id}}
	case step.Inputs.HasValue("mountPoints"):
		// As after the `pct resize` that a larger data disk asks for.
		outputs["mountPoints"] = []any{map[string]any{"pathInDatastore": step.id, "size": first("mountPoints")["size"].StringValue()}}
	}
	return outputs
}

// Call implements pulumi.MockResourceMonitor. An availability domain's name holds its tenancy and its region.
func (p *plan) Call(args pulumi.MockCallArgs) (resource.PropertyMap, error) {
	p.lock.Lock()
	defer p.lock.Unlock()
	var region, tenancy string
	for _, step := range p.steps {
		if step.TypeToken == "pulumi:providers:oci" {
			region = step.Inputs["region"].StringValue()
		}
		if step.TypeToken == "pulumi:providers:oci" && strings.Contains(args.Provider, "::"+step.Name+"::") {
			tenancy = step.Inputs["tenancyOcid"].StringValue()
		}
	}
	prefix := tenancy + ":" + region
	if strings.HasSuffix(args.Token, ":getVolume") {
		return resource.NewPropertyMapFromMap(map[string]any{"state": "AVAILABLE", "sizeInGbs": "50", "availabilityDomain": prefix + "-AD-1"}), nil
	}
	return resource.NewPropertyMapFromMap(map[string]any{
		"state": "AVAILABLE", "cidrBlock": "10.0.0.0/24", "lifetime": "RESERVED",
		"availabilityDomains":  []any{map[string]any{"name": prefix + "-AD-1"}, map[string]any{"name": prefix + "-AD-2"}},
		"volumeBackupPolicies": []any{map[string]any{"id": "policy", "displayName": "gold"}},
		"images":               []any{map[string]any{"id": "newest", "displayName": "Canonical-Ubuntu-24.04-2026.03.31-0"}},
	}), nil
}
