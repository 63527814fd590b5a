package stacks

import (
	"slices"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/stacks/config"
	"github.com/keelson/keelson/stacks/outputs"
)

const (
	ownNetwork = "image: /image, network: {cidr: 10.0.0.0/24}"
	k3sSection = "  keelson:k3s: {version: v1.36.5+k3s1}\n"
)

func withoutCluster(nodes string) string {
	return strings.Replace(libvirtStack(ownNetwork, nodes), k3sSection, "", 1)
}

func TestNothingRunsOnAPlainMachine(t *testing.T) {
	for name, text := range editedStacks {
		if name == "existing" || name == "libvirt bridge" {
			continue
		}
		cfg, report := loadEdited(t, text, "nodes.z.role=none; nodes.z.dataDisks=null")
		require.NoError(t, report.Err(), name)
		steps := planMachines(t, &config.Config{
			Name: cfg.Name, Nodes: cfg.PlainMachines, Libvirt: cfg.Libvirt, OCI: cfg.OCI, Proxmox: cfg.Proxmox, K3s: cfg.K3s,
		}, nil).steps
		hasMachine := false
		for _, step := range steps {
			hasMachine = hasMachine || step.Name == "fleet-z"
			assert.NotContains(t, step.TypeToken, "command", name)
		}
		assert.True(t, hasMachine, name)
	}

	world := worldOfText(t, libvirtStack(ownNetwork, "a: {role: server}, plain: {role: none}"))
	require.NoError(t, world.Run(func(ctx *pulumi.Context) error {
		stack, err := New(ctx)
		assert.Equal(t, config.None, stack.Nodes["plain"].Role)
		assert.NotNil(t, stack.Nodes["a"].Host.HostKey)
		return err
	}))
	named := slices.DeleteFunc(world.Names(), func(name string) bool { return !strings.Contains(name, "plain") })
	assert.Equal(t, []string{libvirtType + "Domain libvirt-plain", libvirtType + "Volume libvirt-plain"}, named)
}

func TestAStackOfPlainMachinesHasNoCluster(t *testing.T) {
	world := worldOfText(t, withoutCluster("a: {role: none}"))
	require.NoError(t, world.Run(Run))
	assert.Contains(t, world.Resources, libvirtType+"Domain libvirt-a")
	assert.NotContains(t, strings.Join(world.Names(), " "), "k3s")
}

func TestEditsBetweenNodesAndPlainMachines(t *testing.T) {
	const nodes, unprotected = "a: {role: server}, b: {role: agent}, c: {role: none}", "  keelson:protect: false\n"
	finished := outputs.Outputs{SchemaVersion: 1, Nodes: map[string]outputs.Node{"c": {Role: "none"}}}
	for _, c := range []struct {
		// first is added to the first stack file.
		first, next, refusal string
		last                 outputs.Outputs
	}{
		{"", libvirtStack(ownNetwork, "a: {role: server}, b: {role: none}"), "b has the role agent, and cannot get the role none", finished},
		{"", libvirtStack(ownNetwork, "a: {role: server}, b: {role: none}"), "b has the role agent, and cannot get the role none", outputs.Outputs{}},
		{"", libvirtStack(ownNetwork, "a: {role: server}, c: {role: agent}"), "c has the role none, and cannot become agent", finished},
		{"", withoutCluster("c: {role: none}") + unprotected, "this edit deletes the cluster", finished},
		{"", withoutCluster("c: {role: none}"), "this edit deletes the cluster", outputs.Outputs{}},
		{unprotected, withoutCluster("a: {role: none}") + unprotected, "a has the role server, and cannot get the role none", finished},
		{unprotected, withoutCluster("c: {role: none}") + unprotected, "", finished},
	} {
		world := following(t, worldOfText(t, libvirtStack(ownNetwork, nodes)+c.first), c.last, c.next)
		if err := world.Run(Run); c.refusal != "" {
			assert.ErrorContains(t, err, c.refusal)
		} else {
			require.NoError(t, err)
			assert.Contains(t, world.Deletes(), libvirtType+"Domain libvirt-a")
			assert.NotContains(t, world.Deletes(), libvirtType+"Domain libvirt-c")
		}
	}
}

func TestEachImageIsUploadedOnce(t *testing.T) {
	world := worldOfText(t, withoutCluster(
		"a: {role: none}, b: {role: none, count: 2, libvirt: {image: /centos}}, c: {role: none, libvirt: {imageVolume: base}}, d: {role: none, libvirt: {image: /image}}"))
	require.NoError(t, world.Run(Run))
	assert.Len(t, world.Input(libvirtType+"Image libvirt", "others"), 2)
	assert.Equal(t, "/centos", world.Input(libvirtType+"Image libvirt", "others[0].source"))
	for node, base := range map[string]string{"a": "libvirt", "b-1": "second", "b-2": "second", "c": "third", "d": "libvirt"} {
		assert.Equal(t, "/pool/"+base, world.Input(libvirtType+"Volume libvirt-"+node, "base"), node)
	}
}

func TestAGuestGetsOnlyItsPasswordsHash(t *testing.T) {
	userData := func() string {
		world := worldOfText(t, libvirtStack("guestPassword: canary, "+ownNetwork, "a: {role: server}"))
		require.NoError(t, world.Run(Run))
		require.True(t, world.Resources[libvirtType+"Domain libvirt-a"].Inputs["userData"].IsSecret())
		text := world.Input(libvirtType+"Domain libvirt-a", "userData").(string)
		assert.NotContains(t, text, "canary")
		assert.Regexp(t, `(?s)lock_passwd"?: false`, text)
		assert.Regexp(t, `ssh_pwauth"?: false`, text)
		_, hash, _ := strings.Cut(text, "$6$rounds=")
		return strings.Fields(hash)[0]
	}
	assert.Equal(t, userData(), userData(), "each run has the same hash")
}

func TestAPlainProxmoxGuestGetsNothingOfK3s(t *testing.T) {
	const edit = "nodes.z.role=none; proxmox.network.firewallGroup=lan; nodes.z.dataDisks.m.mount=null; nodes.z.dataDisks.m.raw=true"
	cfg, report := loadEdited(t, editedStacks["proxmox vm"], edit)
	require.NoError(t, report.Err())
	cfg.Nodes = cfg.Machines()
	cfg.PlainMachines = nil
	steps := planMachines(t, cfg, nil).steps
	for name, isNode := range map[string]bool{"fleet-a": true, "fleet-z": false} {
		assert.Equal(t, isNode, steps["proxmoxve:index/vmLegacy:VmLegacy "+name].Inputs["stopOnDestroy"].BoolValue(), "a plain one shuts down")
		rules := steps["proxmoxve:firewall/rulesLegacy:RulesLegacy "+name].Inputs["rules"].String()
		assert.Equal(t, isNode, strings.Contains(rules, "6443"), name)
		assert.Contains(t, rules, "lan")
	}
}
