package plugin

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/digitalocean/go-libvirt"
	"github.com/google/uuid"

	"github.com/keelson/keelson/internal/libvirturi"
	"github.com/keelson/keelson/internal/pluginkit"
)

const (
	connectTimeout = time.Minute
	// operationTimeout ends an operation that libvirt has stopped answering. It allows for uploading an image.
	operationTimeout = time.Hour
)

// hypervisor is a libvirt daemon, connected to when first needed.
type hypervisor struct {
	uri  libvirturi.URI
	name string

	connecting sync.Mutex
	client     *libvirt.Libvirt
	transport  net.Conn

	// storage is held for each change to a pool: libvirt refuses to refresh one while it builds a volume.
	storage sync.Mutex
}

// session is the connection for the length of one operation.
type session struct {
	*libvirt.Libvirt
	storage *sync.Mutex
}

// withSession runs an operation on the connection. libvirt's calls have no deadline, so a timeout closes the connection instead.
func (h *hypervisor) withSession(ctx context.Context, operation func(session) error) error {
	client, transport, err := h.connect(ctx)
	if err != nil {
		return err
	}
	watchdog := time.AfterFunc(operationTimeout, func() { _ = transport.Close() })
	err = operation(session{client, &h.storage})
	if !watchdog.Stop() {
		return fmt.Errorf("%s did not answer within %s: %w", h.name, operationTimeout, err)
	}
	return err
}

type connected struct{ net.Conn }

func (c connected) Dial() (net.Conn, error) { return c.Conn, nil }

func (h *hypervisor) connect(ctx context.Context) (*libvirt.Libvirt, net.Conn, error) {
	h.connecting.Lock()
	defer h.connecting.Unlock()
	if h.client != nil && h.client.IsConnected() {
		return h.client, h.transport, nil
	}
	transport, explain, err := h.dial(ctx)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot reach %s: %w", h.name, err)
	}
	watchdog := time.AfterFunc(connectTimeout, func() { _ = transport.Close() })
	defer watchdog.Stop()
	client := libvirt.NewWithDialer(connected{transport})
	if err := client.ConnectToURI(libvirt.QEMUSystem); err != nil {
		_ = transport.Close()
		return nil, nil, fmt.Errorf("cannot reach %s: %w", h.name, explain(err))
	}
	h.client, h.transport = client, transport
	return client, transport, nil
}

// dial also returns a function that adds the likely cause to a failed handshake.
func (h *hypervisor) dial(ctx context.Context) (net.Conn, func(error) error, error) {
	if h.uri.Host != "" {
		return dialSSH(h.uri)
	}
	explain := func(err error) error {
		return fmt.Errorf("%w; check that libvirt is running and that you are in the libvirt group", err)
	}
	transport, err := h.uri.DialLocal(ctx)
	if err != nil {
		return nil, nil, explain(err)
	}
	return transport, explain, nil
}

func hasCode(err error, codes ...libvirt.ErrorNumber) bool {
	var refusal libvirt.Error
	return errors.As(err, &refusal) && slices.Contains(codes, libvirt.ErrorNumber(refusal.Code))
}

func isMissing(err error) bool {
	return hasCode(err, libvirt.ErrNoDomain, libvirt.ErrNoNetwork, libvirt.ErrNoStorageVol, libvirt.ErrNoStoragePool)
}

// lookupError turns libvirt's "no such object" into pluginkit.ErrGone.
func lookupError(what string, err error) error {
	switch {
	case isMissing(err):
		return fmt.Errorf("%s %w; run `pulumi refresh`, then `pulumi up`", what, pluginkit.ErrGone)
	case err != nil:
		return fmt.Errorf("looking up %s: %w", what, err)
	}
	return nil
}

// ensureNameIsFree interprets the error of a look-up by name: only "not found" means that the name is free.
func ensureNameIsFree(kind, name string, err error) error {
	switch {
	case err == nil:
		return fmt.Errorf("the hypervisor already has a %s called %q, which this stack does not own and will not touch; "+
			"remove it, or set keelson:name to something else", kind, name)
	case isMissing(err):
		return nil
	}
	return fmt.Errorf("looking up the %s %s: %w", kind, name, err)
}

func parseUUID(id string) (libvirt.UUID, error) {
	parsed, err := uuid.Parse(id)
	if err != nil {
		return libvirt.UUID{}, fmt.Errorf("the ID %q in the state is not a UUID: %w", id, err)
	}
	return libvirt.UUID(parsed), nil
}

var errTimeout = errors.New("timed out")

// poll calls done every second until it reports true or fails, or the time is up.
func poll(ctx context.Context, limit time.Duration, done func() (bool, error)) error {
	deadline := time.After(limit)
	for {
		if ok, err := done(); ok || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-deadline:
			return errTimeout
		case <-time.After(time.Second):
		}
	}
}
