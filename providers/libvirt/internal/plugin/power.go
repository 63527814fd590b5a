package plugin

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/digitalocean/go-libvirt"

	"github.com/keelson/keelson/internal/pluginkit"
)

// shutdownTimeout allows for systemd, which waits 90 s at each of several stages for what does not stop.
const shutdownTimeout = 5 * time.Minute

func (s session) runState(domain libvirt.Domain) (libvirt.DomainState, error) {
	state, _, err := s.DomainGetState(domain, 0)
	return libvirt.DomainState(state), lookupError("the domain "+domain.Name, err)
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
	// A paused guest cannot answer the button, and a saved one would wake up with its former hardware.
	state, _ := s.runState(domain)
	if saved, _ := s.DomainHasManagedSaveImage(domain, 0); saved != 0 || state == libvirt.DomainPaused {
		if err := s.startDomain(domain); err != nil {
			return err
		}
	}
	err := poll(ctx, shutdownTimeout, func() (bool, error) {
		state, err := s.runState(domain)
		if err == nil && state != libvirt.DomainShutoff {
			// A guest that is still booting misses the button, so it is pressed until it works.
			_ = s.DomainShutdownFlags(domain, libvirt.DomainShutdownAcpiPowerBtn)
		}
		return state == libvirt.DomainShutoff, err
	})
	if errors.Is(err, errTimeout) {
		return fmt.Errorf("the domain %s did not shut down within %s; stop it, at worst with `virsh destroy %[1]s`, and run pulumi up again",
			domain.Name, shutdownTimeout)
	}
	return err
}

func (s session) forceOff(ctx context.Context, domain libvirt.Domain, tryShutdown bool) error {
	if state, _ := s.runState(domain); tryShutdown && state == libvirt.DomainRunning {
		// A guest that does not shut down must still be deleted. Only a cancelled update stops here.
		if err := s.shutDown(ctx, domain); err != nil && ctx.Err() != nil {
			return err
		}
	}
	if err := s.DomainDestroy(domain); !hasCode(err, libvirt.ErrOperationInvalid) {
		return err
	}
	return nil
}
