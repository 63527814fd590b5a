package remote

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/internals"

	"github.com/keelson/keelson/internal/loginfault"
)

// Gate spaces out the logins to the hosts that a Visit has found to limit their rate. Its zero value knows of none.
//
// The command plugin cannot get past such a limit: it retries at least every 5 s, and each refused attempt counts as well.
type Gate struct {
	lock sync.Mutex
	// recent holds, for each limiting host, an entry for every login that is under way or that still counts.
	recent   map[string]chan struct{}
	lookedAt map[string]bool
	// quiet is loginfault.Quiet, except in tests.
	quiet time.Duration
}

// loginsPerQuiet leaves one of the five that `ufw limit` allows to the operator, or to the uninstall that ends an update.
const loginsPerQuiet = 4

func (g *Gate) quietTime() time.Duration { return cmp.Or(g.quiet, loginfault.Quiet) }

func (g *Gate) isFirstLookAt(address string) bool {
	g.lock.Lock()
	defer g.lock.Unlock()
	if g.lookedAt == nil {
		g.lookedAt = map[string]bool{}
	}
	isFirst := !g.lookedAt[address]
	g.lookedAt[address] = true
	return isFirst
}

// noteLimit starts with no login to spare, as it is not known how many the host has just had.
func (g *Gate) noteLimit(address, output string) {
	g.lock.Lock()
	defer g.lock.Unlock()
	if results(output)["counts-logins"] == "" || g.recent[address] != nil {
		return
	}
	if g.recent == nil {
		g.recent = map[string]chan struct{}{}
	}
	recent := make(chan struct{}, loginsPerQuiet)
	for range loginsPerQuiet {
		recent <- struct{}{}
		g.expire(recent)
	}
	g.recent[address] = recent
}

func (g *Gate) expire(recent chan struct{}) { time.AfterFunc(g.quietTime(), func() { <-recent }) }

// queuesOf has the bastion's first, so that no two logins wait for each other.
func (g *Gate) queuesOf(l Login) (queues []chan struct{}) {
	if l.Proxy != nil {
		queues = g.queuesOf(*l.Proxy)
	}
	g.lock.Lock()
	defer g.lock.Unlock()
	if recent := g.recent[l.address()]; recent != nil {
		queues = append(queues, recent)
	}
	return queues
}

// enter waits until the host takes another login. Call leave once that has been made.
func (g *Gate) enter(ctx context.Context, l Login) (leave func()) {
	var entered []chan struct{}
	for _, recent := range g.queuesOf(l) {
		select {
		case recent <- struct{}{}:
			entered = append(entered, recent)
		case <-ctx.Done():
		}
	}
	return func() {
		for _, recent := range entered {
			g.expire(recent)
		}
	}
}

// admit returns what a step waits for last of all. Its login counts until a quiet time after the step has ended.
// Like a Barrier, it is not recorded in the state.
func (g *Gate) admit(ctx *pulumi.Context, host Host, first []pulumi.Output, registered <-chan pulumi.Resource) pulumi.ResourceOption {
	admitted, resolve, _ := ctx.NewOutput()
	go func() {
		// An output that fails also fails the step, which depends on it.
		for _, output := range first {
			_, _ = internals.UnsafeAwaitOutput(ctx.Context(), output)
		}
		login, _ := host.Resolve(ctx)
		defer g.enter(ctx.Context(), login)()
		resolve(true)
		if step := <-registered; step != nil {
			_, _ = internals.UnsafeAwaitOutput(ctx.Context(), step.URN())
		}
	}()
	return pulumi.DependsOnInputs(admitted.ApplyT(func(any) []pulumi.Resource { return nil }).(pulumi.ResourceArrayOutput))
}
