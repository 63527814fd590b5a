package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/digitalocean/go-libvirt"
	"github.com/google/uuid"

	"github.com/keelson/keelson/internal/pluginkit"
)

const shutdownTimeout = 3 * time.Minute

type domainInputs struct {
	Name            string `json:"name"`
	Arch            string `json:"arch,omitempty"`
	SystemDisk      string `json:"systemDisk"`
	SystemDiskBytes int64  `json:"systemDiskBytes,omitempty"`
	Address         string `json:"address,omitempty"`
	Reserve         bool   `json:"reserve,omitempty"`
	hardware
	seed
	drift
}

type domainState struct {
	domainInputs
	IP        string `json:"ip"`
	SeedDisk  string `json:"seedDisk"`
	GuestArch string `json:"guestArch"`
	Engine    string `json:"engine"`
}

func (h *hypervisor) domains() pluginkit.Type {
	return pluginkit.Resource[domainInputs, domainState]{
		Replaces:    []string{"systemDisk"},
		DeleteFirst: true,
		Stable:      []string{"ip", "guestArch", "engine"},
		Check:       checkDomain,
		Create: func(ctx context.Context, in domainInputs) (string, domainState, error) {
			id, state := uuid.NewString(), domainState{domainInputs: in}
			err := h.with(ctx, func(s session) error { return s.createDomain(ctx, id, &state) })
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
			return h.with(ctx, func(s session) error { return s.deleteDomain(id, state) })
		},
	}
}

// checkDomain refuses what cloud-init applied once and for all, and what K3s has built its identity on.
func checkDomain(old *domainInputs, in domainInputs, known func(string) bool) error {
	if known("network") && known("bridge") && (in.Network == "") == (in.Bridge == "") {
		return errors.New("a domain needs either a network or a bridge")
	}
	if old == nil || !known("systemDisk") || old.SystemDisk != in.SystemDisk {
		return nil
	}
	var refusals []error
	for _, input := range []struct{ name, old, wanted string }{
		{"name", old.Name, in.Name},
		{"arch", old.Arch, in.Arch},
		{"network", old.Network, in.Network},
		{"bridge", old.Bridge, in.Bridge},
		{"mac", old.MAC, in.MAC},
		{"address", old.Address, in.Address},
		{"networkConfig", old.NetworkConfig, in.NetworkConfig},
	} {
		// The network config repeats the others, and adds only gateway and DNS.
		if known(input.name) && (input.name != "networkConfig" || errors.Join(refusals...) == nil) {
			refusals = append(refusals, refuseChange("machine's "+input.name, input.old, input.wanted, "raise the node's generation to rebuild it"))
		}
	}
	return errors.Join(refusals...)
}

func (s session) findDomain(id string) (libvirt.Domain, error) {
	parsed, err := parseUUID(id)
	if err != nil {
		return libvirt.Domain{}, err
	}
	domain, err := s.DomainLookupByUUID(parsed)
	return domain, lookedUp("the domain "+id, err)
}

func (h *hypervisor) withDomain(ctx context.Context, id string, operation func(session, libvirt.Domain) error) error {
	return h.with(ctx, func(s session) error {
		domain, err := s.findDomain(id)
		if err != nil {
			return err
		}
		return operation(s, domain)
	})
}

func (s session) createDomain(ctx context.Context, id string, state *domainState) (err error) {
	_, err = s.DomainLookupByName(state.Name)
	if err := ensureNameIsFree("domain", state.Name, err); err != nil {
		return err
	}
	platforms, err := s.platforms(state.Arch)
	if err != nil {
		return err
	}
	if state.SeedDisk, err = s.uploadSeed(state.domainInputs); err != nil {
		return err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, s.deleteDomain(id, *state))
		}
	}()
	if err := s.reserveGivenAddress(state); err != nil {
		return err
	}
	domain, err := s.startOnBest(id, state, platforms)
	if err != nil {
		return err
	}
	if state.Engine == emulation {
		pluginkit.Warn(ctx, "KVM cannot run this guest here, so it is emulated and will be slow")
	}
	return s.awaitAddress(ctx, domain, state)
}

// startOnBest tries each platform in turn: libvirt also offers a KVM that then fails, as inside some VMs.
func (s session) startOnBest(id string, state *domainState, platforms []platform) (domain libvirt.Domain, err error) {
	for _, p := range platforms {
		state.GuestArch, state.Engine = p.arch, p.engine
		if domain, err = s.defineDomain(id, *state); err == nil {
			if err = s.startDomain(domain); err == nil {
				break
			}
		}
	}
	return domain, err
}

func (s session) defineDomain(id string, state domainState) (libvirt.Domain, error) {
	text, err := domainDefinition(id, state).Marshal()
	if err != nil {
		return libvirt.Domain{}, fmt.Errorf("describing the domain %s: %w", state.Name, err)
	}
	domain, err := s.DomainDefineXMLFlags(text, libvirt.DomainDefineValidate)
	if err != nil {
		return domain, fmt.Errorf("defining the domain %s: %w", state.Name, err)
	}
	return domain, nil
}

func (s session) runState(domain libvirt.Domain) (libvirt.DomainState, error) {
	state, _, err := s.DomainGetState(domain, 0)
	return libvirt.DomainState(state), lookedUp("the domain "+domain.Name, err)
}

func (s session) startDomain(domain libvirt.Domain) error {
	state, err := s.runState(domain)
	switch {
	case err != nil, state == libvirt.DomainRunning:
	case state == libvirt.DomainPaused:
		err = s.DomainResume(domain)
	default:
		err = s.DomainCreate(domain)
	}
	if err == nil {
		err = s.DomainSetAutostart(domain, 1)
	}
	if err != nil {
		return fmt.Errorf("starting the domain %s: %w", domain.Name, err)
	}
	return nil
}

// shutDown never cuts the power: the guest may be writing to a data disk.
func (s session) shutDown(ctx context.Context, domain libvirt.Domain) error {
	pluginkit.Progress(ctx, "shutting down")
	err := poll(ctx, shutdownTimeout, func() (bool, error) {
		state, err := s.runState(domain)
		if err == nil && state != libvirt.DomainShutoff {
			// A guest that is still booting misses the button, so it is pressed until it works.
			_ = s.DomainShutdownFlags(domain, libvirt.DomainShutdownAcpiPowerBtn)
		}
		return state == libvirt.DomainShutoff, err
	})
	if errors.Is(err, errTimeUp) {
		return fmt.Errorf("the domain %s did not shut down within %s; stop it, at worst with `virsh destroy %[1]s`, and run pulumi up again",
			domain.Name, shutdownTimeout)
	}
	return err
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
	if _, err := s.StorageVolLookupByPath(state.SeedDisk); isMissing(err) {
		state.seed = seed{}
	}
	if state.Address == "" {
		state.IP = cmp.Or(s.discoverAddress(domain, *state), state.IP)
	}
	return cmp.Or(stateErr, autostartErr)
}

func (s session) updateDomain(ctx context.Context, domain libvirt.Domain, state *domainState, in domainInputs) (err error) {
	definition, err := s.describeDomain(domain)
	if err != nil {
		return err
	}
	if len(in.DataDisks) == 0 {
		in.DataDisks = nil
	}
	old := *state
	state.domainInputs = in
	mustRestart := !reflect.DeepEqual(hardwareOf(definition), in.hardware) || old.SystemDiskBytes != in.SystemDiskBytes
	// The definition changes only once the guest is down, so a run that is cut short here restarts it next time.
	if mustRestart {
		if err := s.shutDown(ctx, domain); err != nil {
			return err
		}
	}
	if old.seed != in.seed {
		if state.SeedDisk, err = s.uploadSeed(in); err != nil {
			return err
		}
	}
	if mustRestart || old.seed != in.seed {
		_, err = s.defineDomain(definition.UUID, *state)
	}
	if err == nil {
		err = s.startDomain(domain)
	}
	if old.seed == in.seed {
		return err
	}
	if err != nil {
		// The state will go on naming the old disk.
		old.hardware = hardwareOf(definition)
		_, restoreErr := s.defineDomain(definition.UUID, old)
		return errors.Join(err, restoreErr, s.removeVolume(state.SeedDisk))
	}
	return s.removeVolume(old.SeedDisk)
}

// deleteDomain also clears up after a domain that is gone already, or was never defined.
func (s session) deleteDomain(id string, state domainState) error {
	domain, err := s.findDomain(id)
	if err == nil {
		if err = s.stopForGood(domain, state); err == nil {
			err = s.DomainUndefineFlags(domain, libvirt.DomainUndefineManagedSave|libvirt.DomainUndefineSnapshotsMetadata|libvirt.DomainUndefineNvram)
		}
	}
	if err != nil && !errors.Is(err, pluginkit.ErrGone) {
		return fmt.Errorf("deleting the domain %s: %w", state.Name, err)
	}
	return errors.Join(s.releaseAddress(state), s.removeVolume(state.SeedDisk))
}

// stopForGood first asks a guest with data disks to shut down, as those outlive it.
func (s session) stopForGood(domain libvirt.Domain, state domainState) error {
	if running, _ := s.runState(domain); running == libvirt.DomainRunning && len(state.DataDisks) > 0 && state.IP != "" {
		_ = s.shutDown(context.Background(), domain) // A guest that is dead must go too.
	}
	if err := s.DomainDestroy(domain); !hasCode(err, libvirt.ErrOperationInvalid) {
		return err
	}
	return nil
}
