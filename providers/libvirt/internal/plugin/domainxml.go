package plugin

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/keelson/keelson/internal/sorted"
)

const (
	kvm       = "kvm"
	emulation = "qemu"
	arm64     = "aarch64"
)

// platform is how a hypervisor runs a guest.
type platform struct {
	arch, engine string
}

// platforms returns the ways to run an architecture, the fastest first.
func (s session) platforms(arch string) ([]platform, error) {
	var capabilities libvirtxml.Caps
	text, err := s.ConnectGetCapabilities()
	if err == nil {
		err = capabilities.Unmarshal(text)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the hypervisor's capabilities: %w", err)
	}
	return choosePlatforms(&capabilities, arch)
}

func choosePlatforms(capabilities *libvirtxml.Caps, arch string) (found []platform, err error) {
	if capabilities.Host.CPU != nil {
		arch = cmp.Or(arch, capabilities.Host.CPU.Arch)
	}
	for _, engine := range []string{kvm, emulation} {
		for _, guest := range capabilities.Guests {
			hasEngine := slices.ContainsFunc(guest.Arch.Domains, func(d libvirtxml.CapsGuestDomain) bool { return d.Type == engine })
			if guest.OSType == "hvm" && guest.Arch.Name == arch && hasEngine {
				found = append(found, platform{arch, engine})
			}
		}
	}
	if found == nil {
		return nil, fmt.Errorf("the hypervisor cannot run %s guests; install QEMU for that architecture there, or correct libvirt.arch", arch)
	}
	return found, nil
}

func domainDefinition(id string, state domainState) *libvirtxml.Domain {
	definition := &libvirtxml.Domain{
		Type:     state.Engine,
		Name:     state.Name,
		UUID:     id,
		VCPU:     &libvirtxml.DomainVCPU{Value: uint(state.CPUs)},
		Memory:   &libvirtxml.DomainMemory{Unit: "KiB", Value: uint(state.MemoryBytes >> 10)},
		OS:       &libvirtxml.DomainOS{Type: &libvirtxml.DomainOSType{Type: "hvm", Arch: state.GuestArch, Machine: "q35"}},
		Features: &libvirtxml.DomainFeatureList{ACPI: &libvirtxml.DomainFeature{}},
		CPU:      &libvirtxml.DomainCPU{Mode: "host-passthrough"},
		Clock:    &libvirtxml.DomainClock{Offset: "utc"},
		Devices:  devices(state),
	}
	// QEMU's default CPU is too old for container images that need x86-64-v2.
	emulatedCPU := "Nehalem"
	if state.GuestArch == arm64 {
		emulatedCPU = "cortex-a72"
		definition.OS.Type.Machine, definition.OS.Firmware = "virt", "efi"
	} else {
		definition.Features.APIC = &libvirtxml.DomainFeatureAPIC{}
	}
	if state.Engine == emulation {
		definition.CPU = &libvirtxml.DomainCPU{Mode: "custom", Check: "none", Model: &libvirtxml.DomainCPUModel{Value: emulatedCPU}}
	}
	return definition
}

func devices(state domainState) *libvirtxml.DomainDeviceList {
	list := &libvirtxml.DomainDeviceList{
		Disks: disks(state),
		Interfaces: []libvirtxml.DomainInterface{{
			MAC:    &libvirtxml.DomainInterfaceMAC{Address: state.MAC},
			Model:  &libvirtxml.DomainInterfaceModel{Type: "virtio"},
			Source: &libvirtxml.DomainInterfaceSource{Network: &libvirtxml.DomainInterfaceSourceNetwork{Network: state.Network}},
		}},
		Serials: []libvirtxml.DomainSerial{{Source: &libvirtxml.DomainChardevSource{Pty: &libvirtxml.DomainChardevSourcePty{}}}},
		Channels: []libvirtxml.DomainChannel{{
			Source: &libvirtxml.DomainChardevSource{UNIX: &libvirtxml.DomainChardevSourceUNIX{Mode: "bind"}},
			Target: &libvirtxml.DomainChannelTarget{VirtIO: &libvirtxml.DomainChannelTargetVirtIO{Name: "org.qemu.guest_agent.0"}},
		}},
		RNGs: []libvirtxml.DomainRNG{{
			Model:   "virtio",
			Backend: &libvirtxml.DomainRNGBackend{Random: &libvirtxml.DomainRNGBackendRandom{Device: "/dev/urandom"}},
		}},
	}
	if state.Bridge != "" {
		list.Interfaces[0].Source = &libvirtxml.DomainInterfaceSource{Bridge: &libvirtxml.DomainInterfaceSourceBridge{Bridge: state.Bridge}}
	}
	// The boot loader of Debian's x86 cloud images needs a video device, whether or not anybody watches it.
	if state.GuestArch != arm64 {
		list.Videos = []libvirtxml.DomainVideo{{Model: libvirtxml.DomainVideoModel{Type: "vga"}}}
	}
	const loopback = "127.0.0.1"
	switch state.Graphics {
	case "spice":
		list.Graphics = []libvirtxml.DomainGraphic{{Spice: &libvirtxml.DomainGraphicSpice{AutoPort: "yes", Listen: loopback}}}
	case "vnc":
		list.Graphics = []libvirtxml.DomainGraphic{{VNC: &libvirtxml.DomainGraphicVNC{AutoPort: "yes", Listen: loopback}}}
	}
	return list
}

// disks refers to each disk by its path. AppArmor's helper cannot resolve a pool and a volume name, so QEMU would be denied access.
// The cloud-init disk also uses virtio, which every machine type and every cloud kernel supports.
func disks(state domainState) []libvirtxml.DomainDisk {
	var list []libvirtxml.DomainDisk
	add := func(path, format, serial string) *libvirtxml.DomainDisk {
		list = append(list, libvirtxml.DomainDisk{
			Device: "disk",
			Driver: &libvirtxml.DomainDiskDriver{Name: "qemu", Type: format, Discard: "unmap"},
			Source: &libvirtxml.DomainDiskSource{File: &libvirtxml.DomainDiskSourceFile{File: path}},
			Target: &libvirtxml.DomainDiskTarget{Bus: "virtio", Dev: "vd" + string(rune('a'+len(list)))},
			Serial: serial,
		})
		return &list[len(list)-1]
	}
	add(state.SystemDisk, "qcow2", "").Boot = &libvirtxml.DomainDeviceBoot{Order: 1}
	add(seedPath(state.SystemDisk), "raw", "").ReadOnly = &libvirtxml.DomainDiskReadOnly{}
	for _, serial := range sorted.Keys(state.DataDisks) {
		add(state.DataDisks[serial], "qcow2", serial)
	}
	return list
}

func diskPath(disk libvirtxml.DomainDisk) string {
	if disk.Source == nil || disk.Source.File == nil {
		return ""
	}
	return disk.Source.File.File
}

func usesDisk(definition *libvirtxml.Domain, path string) bool {
	return slices.ContainsFunc(definition.Devices.Disks, func(disk libvirtxml.DomainDisk) bool { return diskPath(disk) == path })
}

// hardware holds the inputs that can be read back from a domain's definition. Changing any of them restarts the guest.
type hardware struct {
	CPUs        int               `json:"cpus"`
	MemoryBytes int64             `json:"memoryBytes"`
	Graphics    string            `json:"graphics,omitempty"`
	DataDisks   map[string]string `json:"dataDisks,omitempty"`
	Network     string            `json:"network,omitempty"`
	Bridge      string            `json:"bridge,omitempty"`
	MAC         string            `json:"mac"`
}

func (h hardware) equals(other hardware) bool {
	sameDisks := maps.Equal(h.DataDisks, other.DataDisks)
	h.DataDisks, other.DataDisks = nil, nil
	return sameDisks && reflect.DeepEqual(h, other)
}

func hardwareOf(definition *libvirtxml.Domain) hardware {
	// libvirt gives memory in KiB, whatever it was defined in.
	found := hardware{
		CPUs:        int(cmp.Or(definition.VCPU.Current, definition.VCPU.Value)),
		MemoryBytes: int64(definition.Memory.Value) << 10,
	}
	for _, disk := range definition.Devices.Disks {
		if disk.Serial != "" {
			if found.DataDisks == nil {
				found.DataDisks = map[string]string{}
			}
			found.DataDisks[disk.Serial] = diskPath(disk)
		}
	}
	for _, graphics := range definition.Devices.Graphics {
		if graphics.Spice != nil {
			found.Graphics = "spice"
		} else if graphics.VNC != nil {
			found.Graphics = "vnc"
		}
	}
	if nics := definition.Devices.Interfaces; len(nics) > 0 && nics[0].MAC != nil && nics[0].Source != nil {
		found.MAC = nics[0].MAC.Address
		if source := nics[0].Source; source.Network != nil {
			found.Network = source.Network.Network
		} else if source.Bridge != nil {
			found.Bridge = source.Bridge.Bridge
		}
	}
	return found
}

// describeDomain returns the definition that the next start will use.
func (s session) describeDomain(domain libvirt.Domain) (*libvirtxml.Domain, error) {
	var definition libvirtxml.Domain
	text, err := s.DomainGetXMLDesc(domain, libvirt.DomainXMLInactive)
	if err == nil {
		err = definition.Unmarshal(text)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the domain %s: %w", domain.Name, err)
	}
	definition.Devices = cmp.Or(definition.Devices, &libvirtxml.DomainDeviceList{})
	return &definition, nil
}

func (s session) eachDomain(visit func(libvirt.Domain, *libvirtxml.Domain) error) error {
	domains, _, err := s.ConnectListAllDomains(1, 0)
	if err != nil {
		return fmt.Errorf("listing the domains: %w", err)
	}
	for _, domain := range domains {
		definition, err := s.describeDomain(domain)
		if err == nil {
			err = visit(domain, definition)
		}
		if err != nil && !isMissing(err) {
			return err
		}
	}
	return nil
}
