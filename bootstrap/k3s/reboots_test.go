package k3s

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/keelson/keelson/bootstrap/host"
	"github.com/keelson/keelson/bootstrap/remote"
)

// watching returns a watch that sees each host.Boot or error in turn, and then the last for ever.
func watching(sights ...any) (w bootWatch, left func() int) {
	read := func(time.Duration) (host.Boot, error) {
		sight := sights[0]
		if len(sights) > 1 {
			sights = sights[1:]
		}
		boot, _ := sight.(host.Boot)
		err, _ := sight.(error)
		return boot, err
	}
	return bootWatch{node: "a1", read: read, timeout: 300 * time.Millisecond}, func() int { return len(sights) - 1 }
}

func TestAHostIsBackOnlyInANewBootWithItsDisks(t *testing.T) {
	goingDown, up := host.Boot{IsSameBoot: true}, host.Boot{IsIdle: true}
	withoutDisk := host.Boot{IsIdle: true, Unmounted: "/mnt/data"}
	starting := host.Boot{IsIdle: true, K3sStarts: true}

	w, left := watching(goingDown, host.Boot{}, withoutDisk, starting, starting, starting, up)
	assert.NoError(t, w.awaitReturn())
	assert.Zero(t, left())
	w, _ = watching(goingDown, starting)
	assert.NoError(t, w.awaitReturn(), "a K3s that does not start is for the apply step to explain")

	for want, last := range map[string]any{
		"keelson: a1: has not come back from its reboot within 300ms (k3s.timeout), so the rollout stops here. Look at its console. " +
			"Once it is up, pulumi up goes on from this node. To go on without it, mark it offline or remove it; to reinstall it, raise its generation. " +
			"The last login: no route": errors.New("no route"),
		"has not come back from its reboot with the SSH host key that it had": remote.ErrHostKey,
		"has come back from its reboot without its data disk at /mnt/data":    withoutDisk,
		"was told to reboot and has not done so":                              host.Boot{IsIdle: true, IsSameBoot: true},
		"was told to reboot and has not done so, so":                          goingDown,
	} {
		w, _ := watching(goingDown, last)
		assert.ErrorContains(t, w.awaitReturn(), want)
	}
}

func TestTheNextUpdateWaitsForWhatTheLastHasStarted(t *testing.T) {
	w, left := watching(host.Boot{}, host.Boot{}, host.Boot{IsIdle: true, IsSameBoot: true, Unmounted: "/mnt/data"})
	assert.NoError(t, w.awaitIdle(), "its steps mount the disk, and reboot if that is still asked")
	assert.Zero(t, left())
	w, _ = watching(host.Boot{})
	assert.ErrorContains(t, w.awaitIdle(), "keelson: a1: is still being patched or rebooted after 300ms")
	w, _ = watching(errors.New("no route"))
	assert.ErrorContains(t, w.awaitIdle(), "keelson: a1: was to be patched or rebooted in the last update, and has not come back within 300ms")
}
