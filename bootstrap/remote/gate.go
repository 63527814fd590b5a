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
	// recent holds, for each rate-limiting host, one entry for every login that is under way or that still counts towards the limit.
	recent    map[string]chan struct{}
	inspected map[string]bool
	// quiet is loginfault.Quiet, except in tests.
	quiet time.Duration
}

// loginsPerQuiet leaves one of the five logins that `ufw limit` allows for the operator, or for the uninstall at the end of an update.
const loginsPerQuiet = 4

func (g *Gate) quietTime() time.Duration { return cmp.Or(g.quiet, loginfault.Quiet) }

func (g *Gate) isFirstLoginTo(address string) bool {
	g.lock.Lock()
	defer g.lock.Unlock()
	if g.inspected == nil {
		g.inspected = map[string]bool{}
	}
	isFirst := !g.inspected[address]
	g.inspected[address] = true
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

// queuesOf always lists the bastion's queue first, so that two logins cannot deadlock.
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

// delay makes a step wait, after its other dependencies, until the host accepts another login. The login counts until a
// quiet period after the step ends. Like a Barrier, the dependency is not recorded in the state.
func (g *Gate) delay(ctx *pulumi.Context, host Host, first []pulumi.Output, registered <-chan pulumi.Resource) pulumi.ResourceOption {
	allowed, resolve, _ := ctx.NewOutput()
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
	return pulumi.DependsOnInputs(allowed.ApplyT(func(any) []pulumi.Resource { return nil }).(pulumi.ResourceArrayOutput))
}
