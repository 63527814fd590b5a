package k3s

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/keelson/keelson/bootstrap/host"
	"github.com/keelson/keelson/bootstrap/remote"
)

// This file holds the program's waits for a host that reboots. No step can do that: the command plugin might reach the host
// before it goes down, gives up at once through a bastion, and cannot say what to do about a host that stays away.

// k3sPatience bounds the wait for K3s's own start after a boot. The apply step then restarts it, and says what is wrong.
const k3sPatience = 2 * time.Minute

// bootWatch asks a host again and again.
type bootWatch struct {
	node string
	// read keeps trying to log in for about as long as it is told.
	read           func(patience time.Duration) (host.Boot, error)
	timeout, pause time.Duration
}

// until returns the first Boot that is as wanted, or else the last one.
func (w bootWatch) until(patience time.Duration, isWanted func(host.Boot) bool) (host.Boot, error) {
	deadline := time.Now().Add(patience)
	for {
		boot, err := w.read(time.Until(deadline))
		if err != nil || isWanted(boot) || time.Now().After(deadline) {
			return boot, err
		}
		time.Sleep(w.pause)
	}
}

// awaitReturn is for a host that has just been told to reboot.
func (w bootWatch) awaitReturn() error {
	boot, err := w.until(w.timeout, func(b host.Boot) bool { return b.IsIdle && (b.IsSameBoot || b.Unmounted == "") })
	switch {
	case err != nil:
		return w.lost("has not come back from its reboot", err)
	case boot.IsSameBoot || !boot.IsIdle:
		return fmt.Errorf("keelson: %s: was told to reboot and has not done so, so the rollout stops here. See 'journalctl -u keelson-reboot' and "+
			"'systemd-inhibit' on that host, and run pulumi up again; or undo the edit to put the node back in service", w.node)
	case boot.Unmounted != "":
		return fmt.Errorf("keelson: %s: has come back from its reboot without its data disk at %s, so the rollout stops here and the node stays drained. "+
			"Attach or repair the disk, and run pulumi up again", w.node, boot.Unmounted)
	}
	if _, err := w.until(min(w.timeout, k3sPatience), func(b host.Boot) bool { return !b.K3sStarts }); err != nil {
		return w.lost("came back from its reboot, and has gone again", err)
	}
	return nil
}

// awaitIdle is for a host that the last update may have left upgrading or rebooting.
func (w bootWatch) awaitIdle() error {
	boot, err := w.until(w.timeout, func(b host.Boot) bool { return b.IsIdle })
	switch {
	case err != nil:
		return w.lost("was to be patched or rebooted in the last update, and has not come back", err)
	case !boot.IsIdle:
		return fmt.Errorf("keelson: %s: is still being patched or rebooted after %s. See /var/log/apt/term.log on that host, and run pulumi up again", w.node, w.timeout)
	}
	return nil
}

func (w bootWatch) lost(what string, cause error) error {
	if errors.Is(cause, remote.ErrHostKey) {
		return fmt.Errorf("keelson: %s: %s with the SSH host key that it had, so the rollout stops here. "+
			"Find out what answers there. If it has made new keys, put the old ones back, set its ssh.hostKey or raise its generation", w.node, what)
	}
	return fmt.Errorf("keelson: %s: %s within %s (k3s.timeout), so the rollout stops here. Look at its console. "+
		"Once it is up, pulumi up goes on from this node. To go on without it, mark it offline or remove it; to reinstall it, raise its generation. "+
		"The last login: %w", w.node, what, w.timeout, cause)
}

func (b *builder) readBoot(n *nodePlan, login remote.Login, patience time.Duration) (host.Boot, error) {
	// While a host boots, its sshd may deny a login that it takes later.
	args := remote.VisitArgs{Login: login, Patience: patience, IsStarting: true}
	args.Source, args.Values = host.BootVisit(n.Machine, n.unit())
	visit, err := b.gate.Visit(b.ctx.Context(), args)
	return host.ParseBoot(visit.Results), cmp.Or(err, visit.Fault)
}

func (b *builder) watchBoot(n *nodePlan, wait func(bootWatch) error) error {
	login, err := b.steps[n.Name].host.Resolve(b.ctx)
	if err != nil || login.Host == "" {
		return err
	}
	read := func(patience time.Duration) (host.Boot, error) { return b.readBoot(n, login, patience) }
	err = wait(bootWatch{node: n.Name, read: read, timeout: b.args.Timeout, pause: 2 * time.Second})
	if err != nil {
		b.lostHost.CompareAndSwap(nil, &err)
	}
	return err
}

// awaitReboot passes once the step has, and the host is back if that has rebooted it.
func (b *builder) awaitReboot(n *nodePlan, step *remote.Step) barrier {
	done := step.Barrier(b.ctx)
	if !b.dials() || !n.changes {
		return done
	}
	return b.later(done, func() (barrier, error) {
		if b.resultOf(step, "rebooting") == "" {
			return done, nil
		}
		if err := b.ctx.Log.Info(n.Name+" reboots", nil); err != nil {
			return done, err
		}
		return done, b.watchBoot(n, bootWatch.awaitReturn)
	})
}

// wasInUpkeep reports whether the last update has failed before it had finished patching or rebooting the node.
func (p *plan) wasInUpkeep(n *nodePlan) bool {
	return n.unfinished && !n.isInstalledAnew() && p.state.record.Nodes[n.Name].Upkeep.drains()
}

// awaitEarlierUpkeep makes a node's steps wait for a package upgrade or a reboot that an interrupted update has left running.
func (b *builder) awaitEarlierUpkeep(n *nodePlan, after barrier) barrier {
	if !b.dials() || !b.plan.wasInUpkeep(n) {
		return after
	}
	return b.later(after, func() (barrier, error) { return after, b.watchBoot(n, bootWatch.awaitIdle) })
}

// stopIfAHostIsLost stops the rollout when MaxUnavailable is above 1 and another agent has not come back. The engine stops only for a failed step.
func (b *builder) stopIfAHostIsLost(after barrier) barrier {
	return b.later(after, func() (barrier, error) {
		if err := b.lostHost.Load(); err != nil {
			return after, *err
		}
		return after, nil
	})
}

// findStoppedServers finds the servers that must go first: while one is stopped, the quorum rule lets no other restart.
func (b *builder) findStoppedServers(p *plan) map[string]bool {
	stopped := map[string]bool{}
	for _, n := range p.servers {
		if !b.dials() || !n.changes || len(n.record.Upkeep.ids()) == 0 || !p.answers(n.stored) {
			continue
		}
		// A host that does not answer has no results, and its own steps say so.
		boot, _ := b.readBoot(n, n.stored.onHost().Login, knownPatience)
		stopped[n.Name] = boot.K3sIsStopped
	}
	return stopped
}
