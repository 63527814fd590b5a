package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"regexp"

	"github.com/digitalocean/go-libvirt"
	"github.com/google/uuid"
	"libvirt.org/go/libvirtxml"

	"github.com/keelson/keelson/internal/pluginkit"
)

type domainInputs struct {
	Name            string `json:"name"`
	Arch            string `json:"arch,omitempty"`
	SystemDisk      string `json:"systemDisk"`
	SystemDiskBytes int64  `json:"systemDiskBytes,omitempty"`
	Address         string `json:"address,omitempty"`
	User            string `json:"user,omitempty"`
	Reserve         bool   `json:"reserve,omitempty"`
	hardware
	seed
	drift
}

type domainState struct {
	domainInputs
	IP        string `json:"ip"`
	Pool      string `json:"pool"`
	GuestArch string `json:"guestArch"`
	Engine    string `json:"engine"`
}

func (h *hypervisor) domains() pluginkit.Type {
	return pluginkit.Resource[domainInputs, domainState]{
		Replaces:    []string{"systemDisk"},
		DeleteFirst: true,
		Stable:      []string{"ip", "pool", "guestArch", "engine"},
		Check:       checkDomain,
		Create: func(ctx context.Context, in domainInputs) (string, domainState, error) {
			id, state := uuid.NewString(), domainState{domainInputs: in}
			err := h.withSession(ctx, func(s session) error { return s.createDomain(ctx, id, &state) })
			return id, state, err
		},
		Read: func(ctx context.Context, id string, state domainState) (domainState, error) {
			err := h.withDomain(ctx, id, func(s session, domain libvirt.Domain) error { return s.readDomain(domain, &state) })
			return state, err
		},
		Update: func(ctx context.Context, id string, state domainState, in domainInputs) (domainState, error) {
			err := h.withDomain(ctx, id, func(s session, domain libvirt.Domain) error { return s.updateDomain(ctx, domain, &state, in) })
			return state, err
		},
		Delete: func(ctx context.Context, id string, state domainState) error {
			return h.withSession(ctx, func(s session) error { return s.deleteDomain(ctx, id, state) })
		},
	}
}

// checkDomain refuses to change what cloud-init applies only at first boot, and what K3s identifies the node by.
func checkDomain(old *domainInputs, in domainInputs, known func(string) bool) error {
	if known("network") && known("bridge") && (in.Network == "") == (in.Bridge == "") {
		return errors.New("a domain needs either a network or a bridge")
	}
	// libvirt reports the MAC in this form, so any other spelling would show as a change in every update.
	if mac, _ := net.ParseMAC(in.MAC); known("mac") && (len(mac) != 6 || mac.String() != in.MAC) {
		return fmt.Errorf("the MAC address %q is not six pairs of lower-case hex digits with colons", in.MAC)
	}
	if old == nil || !known("systemDisk") || old.SystemDisk != in.SystemDisk {
		return nil
	}
	const remedy = "raise the node's generation to rebuild it"
	var refusals []error
	for _, input := range []struct{ name, old, wanted string }{
		{"name", old.Name, in.Name},
		{"arch", old.Arch, in.Arch},
		{"user", old.User, in.User},
		{"network", old.Network, in.Network},
		{"bridge", old.Bridge, in.Bridge},
		{"mac", old.MAC, in.MAC},
		{"address", old.Address, in.Address},
	} {
		if known(input.name) {
			refusals = append(refusals, refuseChange("machine's "+input.name, input.old, input.wanted, remedy))
		}
	}
	if err := errors.Join(refusals...); err != nil {
		return err
	}
	if !known("networkConfig") || old.NetworkConfig == in.NetworkConfig {
		return nil
	}
	return errors.New("the machine's range, gateway and name servers were set at its first boot, and cannot change; set them back, or " + remedy)
}

func (s session) findDomain(id string) (libvirt.Domain, error) {
	parsed, err := parseUUID(id)
	if err != nil {
		return libvirt.Domain{}, err
	}
	domain, err := s.DomainLookupByUUID(parsed)
	return domain, lookupError("the domain "+id, err)
}

func (h *hypervisor) withDomain(ctx context.Context, id string, operation func(session, libvirt.Domain) error) error {
	return h.withSession(ctx, func(s session) error {
		domain, err := s.findDomain(id)
		if err != nil {
			return err
		}
		return operation(s, domain)
	})
}

func (s session) createDomain(ctx context.Context, id string, state *domainState) (err error) {
	state.Pool, err = s.poolOf(state.SystemDisk)
	if err != nil {
		return err
	}
	if err := s.deleteOrphanedDomain(ctx, *state); err != nil {
		return err
	}
	platforms, err := s.platforms(state.Arch)
	if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, s.deleteDomain(context.WithoutCancel(ctx), id, *state))
		}
	}()
	if err := s.writeSeed(*state); err != nil {
		return err
	}
	if err := s.reserveGivenAddress(state); err != nil {
		return err
	}
	var domain libvirt.Domain
	err = startWithFallback(ctx, platforms, func(p platform) (err error) {
		state.GuestArch, state.Engine = p.arch, p.engine
		domain, err = s.defineAndStart(domainDefinition(id, *state))
		return err
	})
	if err != nil {
		return err
	}
	return s.awaitAddress(ctx, domain, state)
}

// deleteOrphanedDomain deletes a domain that a killed update has created but not recorded. The random name of its system disk
// proves that such a domain is the stack's. Any other domain with the same name is an error.
func (s session) deleteOrphanedDomain(ctx context.Context, state domainState) error {
	domain, err := s.DomainLookupByName(state.Name)
	if err == nil {
		definition, err := s.describeDomain(domain)
		if err != nil {
			return err
		}
		if usesDisk(definition, state.SystemDisk) && usesDisk(definition, seedPath(state.SystemDisk)) {
			return s.deleteDomain(ctx, definition.UUID, state)
		}
	}
	return ensureNameIsFree("domain", state.Name, err)
}

// kvmFailure matches the errors of QEMU and libvirt when KVM is advertised but does not work, as inside some VMs.
// Matching just "kvm" would be too broad: on some systems it is part of the name of QEMU's binary.
var kvmFailure = regexp.MustCompile(`(?i)(access|initialize|requires) kvm|/dev/kvm|\bkvm_\w+|failed to set MSR|(virt type|accelerator) '?kvm`)

// startWithFallback falls back to emulation only if KVM itself has failed, because the guest then stays emulated until it is rebuilt.
func startWithFallback(ctx context.Context, platforms []platform, start func(platform) error) error {
	best, whyNotKVM := platforms[0], "the hypervisor offers none for it"
	err := start(best)
	last := platforms[len(platforms)-1]
	if err != nil && last.engine != best.engine && kvmFailure.MatchString(err.Error()) {
		best, whyNotKVM = last, err.Error()
		if err = start(best); err != nil {
			return fmt.Errorf("with KVM: %s; emulated: %w", whyNotKVM, err)
		}
	}
	if err == nil && best.engine == emulation {
		pluginkit.Warn(ctx, "this guest is emulated, and will be slow, as it cannot use KVM: %s", whyNotKVM)
	}
	return err
}

func (s session) defineAndStart(definition *libvirtxml.Domain) (libvirt.Domain, error) {
	text, err := definition.Marshal()
	if err != nil {
		return libvirt.Domain{}, fmt.Errorf("describing the domain %s: %w", definition.Name, err)
	}
	domain, err := s.DomainDefineXMLFlags(text, libvirt.DomainDefineValidate)
	if err != nil {
		return domain, fmt.Errorf("defining the domain %s: %w", definition.Name, err)
	}
	return domain, s.startDomain(domain)
}

func (s session) readDomain(domain libvirt.Domain, state *domainState) error {
	definition, err := s.describeDomain(domain)
	if err != nil {
		return err
	}
	running, stateErr := s.runState(domain)
	autostart, autostartErr := s.DomainGetAutostart(domain)
	state.hardware = hardwareOf(definition)
	state.drift = drift{Stopped: running != libvirt.DomainRunning, NoAutostart: autostart == 0}
	if _, err := s.findVolume(state.Pool, seedPath(state.SystemDisk)); errors.Is(err, pluginkit.ErrGone) {
		state.seed = seed{}
	} else if err != nil {
		return err
	}
	if state.Address == "" {
		state.IP = cmp.Or(s.discoverAddress(domain, *state), state.IP)
	}
	return cmp.Or(stateErr, autostartErr)
}

func (s session) updateDomain(ctx context.Context, domain libvirt.Domain, state *domainState, in domainInputs) error {
	former, err := s.describeDomain(domain)
	if err != nil {
		return err
	}
	old := *state
	state.domainInputs = in
	if old.seed != in.seed {
		if err := s.writeSeed(*state); err != nil {
			return err
		}
	}
	if hardwareOf(former).equals(in.hardware) && old.SystemDiskBytes == in.SystemDiskBytes {
		return s.startDomain(domain)
	}
	// The definition changes only after the guest is down. If the update is interrupted before that, the next one still sees the difference.
	if err := s.shutDown(ctx, domain); err != nil {
		return err
	}
	if _, err = s.defineAndStart(domainDefinition(former.UUID, *state)); err == nil {
		return nil
	}
	// Start the guest with its former hardware. The state still records that hardware, so reverting the edit would cause no update, and the guest would stay off.
	if _, restoreErr := s.defineAndStart(former); restoreErr != nil {
		return fmt.Errorf("%w; it is left shut off, so run `pulumi up --refresh` once that is fixed", err)
	}
	return fmt.Errorf("%w; it runs again as it was", err)
}

// deleteDomain also cleans up after a domain that is gone already, or was never defined.
func (s session) deleteDomain(ctx context.Context, id string, state domainState) error {
	domain, err := s.findDomain(id)
	if err == nil {
		// Data disks outlive the guest, so a guest that may have mounted them gets the chance to flush them.
		mayHaveMountedDisks := len(state.DataDisks) > 0 && state.IP != ""
		err = s.forceOff(ctx, domain, mayHaveMountedDisks)
		if err == nil {
			err = s.DomainUndefineFlags(domain, libvirt.DomainUndefineManagedSave|libvirt.DomainUndefineSnapshotsMetadata|libvirt.DomainUndefineNvram)
		}
	}
	if err != nil && !errors.Is(err, pluginkit.ErrGone) {
		return fmt.Errorf("deleting the domain %s: %w", state.Name, err)
	}
	return errors.Join(s.releaseAddress(state), s.removeSeed(state))
}
