package plugin

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"libvirt.org/go/libvirtxml"
)

func guestOn(arch, engine string) domainState {
	return domainState{GuestArch: arch, Engine: engine, domainInputs: domainInputs{
		Name: "a<b", SystemDisk: "/pool/a-1234.qcow2",
		hardware: hardware{
			CPUs: 2, MemoryBytes: 2 << 30, Network: "net", MAC: "52:54:00:00:00:01",
			DataDisks: map[string]string{"logs": "/pool/logs.qcow2", "data": "/pool/data.qcow2"},
		},
	}}
}

func xmlOf(t *testing.T, state domainState) string {
	t.Helper()
	text, err := domainDefinition("id", state).Marshal()
	require.NoError(t, err)
	return text
}

func TestDomainSuitsItsPlatform(t *testing.T) {
	for p, fragments := range map[platform][]string{
		{"x86_64", kvm}:       {`<domain type="kvm">`, `arch="x86_64" machine="q35"`, `<cpu mode="host-passthrough">`, `<apic>`, `<model type="vga">`},
		{"x86_64", emulation}: {`<domain type="qemu">`, `<model>Nehalem</model>`},
		{arm64, kvm}:          {`<os firmware="efi">`, `arch="aarch64" machine="virt"`, `<cpu mode="host-passthrough">`},
		{arm64, emulation}:    {`<os firmware="efi">`, `<model>cortex-a72</model>`},
	} {
		text := xmlOf(t, guestOn(p.arch, p.engine))
		for _, fragment := range append(fragments, `<name>a&lt;b</name>`, `<acpi>`, `<serial type="pty">`, `org.qemu.guest_agent.0`) {
			assert.Contains(t, text, fragment, p)
		}
		assert.NotContains(t, text, "<graphics", "a display is opt-in")
		if p.arch == arm64 {
			assert.NotRegexp(t, "<apic|<video", text)
		}
	}
}

func TestDisksAreFilesOnVirtio(t *testing.T) {
	var found [][]any
	for _, disk := range disks(guestOn("x86_64", kvm)) {
		assert.Equal(t, "virtio", disk.Target.Bus)
		found = append(found, []any{disk.Target.Dev, disk.Source.File.File, disk.Driver.Type, disk.Serial, disk.Boot != nil, disk.ReadOnly != nil})
	}
	assert.Equal(t, [][]any{
		{"vda", "/pool/a-1234.qcow2", "qcow2", "", true, false},
		{"vdb", "/pool/a-1234-cloud-init.iso", "raw", "", false, true},
		{"vdc", "/pool/data.qcow2", "qcow2", "data", false, false},
		{"vdd", "/pool/logs.qcow2", "qcow2", "logs", false, false},
	}, found)
}

func TestHardwareReadsBackAsItWasDefined(t *testing.T) {
	var earlier []hardware
	for _, edit := range []func(*hardware){
		func(*hardware) {},
		func(h *hardware) { h.CPUs++ },
		func(h *hardware) { h.MemoryBytes += 1 << 20 },
		func(h *hardware) { h.Graphics = "spice" },
		func(h *hardware) { h.Graphics = "vnc" },
		func(h *hardware) { h.Network, h.Bridge = "", "br0" },
		func(h *hardware) { h.DataDisks = map[string]string{} },
	} {
		state := guestOn("x86_64", kvm)
		edit(&state.hardware)
		var definition libvirtxml.Domain
		text := xmlOf(t, state)
		require.NoError(t, definition.Unmarshal(text))
		found := hardwareOf(&definition)
		assert.True(t, found.equals(state.hardware), "%+v", found)
		for _, other := range earlier {
			assert.False(t, found.equals(other), "%+v passes for %+v", found, other)
		}
		earlier = append(earlier, found)
		if state.Graphics != "" {
			assert.Contains(t, text, `listen="127.0.0.1"`)
		}
	}
}

func TestChoosePlatforms(t *testing.T) {
	var capabilities libvirtxml.Caps
	require.NoError(t, capabilities.Unmarshal(`<capabilities><host><cpu><arch>aarch64</arch></cpu></host>
		<guest><os_type>hvm</os_type><arch name="x86_64"><domain type="qemu"/></arch></guest>
		<guest><os_type>hvm</os_type><arch name="aarch64"><domain type="qemu"/><domain type="kvm"/></arch></guest></capabilities>`))
	for arch, wanted := range map[string][]platform{"": {{arm64, kvm}, {arm64, emulation}}, "x86_64": {{"x86_64", emulation}}} {
		found, err := choosePlatforms(&capabilities, arch)
		require.NoError(t, err)
		assert.Equal(t, wanted, found)
	}
	capabilities.Guests = capabilities.Guests[1:]
	_, err := choosePlatforms(&capabilities, "x86_64")
	assert.EqualError(t, err, "the hypervisor cannot run x86_64 guests; install QEMU for that architecture there, or correct libvirt.arch")
}
