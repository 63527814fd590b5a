package k3s

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/bootstrap/host"
	"github.com/keelson/keelson/bootstrap/remote"
	"github.com/keelson/keelson/internal/loginfault"
	"github.com/keelson/keelson/internal/sorted"
	"github.com/keelson/keelson/internal/stackstate"
)

// This file holds the SSH logins that the program makes itself. They find out which hosts answer, why one does not, which key a new host has,
// and which hosts rate-limit logins. A preview makes none, so that it is the same for every operator.

// How long to keep trying a host that has answered before, and one that is new to the stack.
const knownPatience, newPatience = 8 * time.Second, 20 * time.Second

// A bastion's sshd sheds connections when more than ten are logging in.
const loginsAtOnce = 8

func (b *builder) dials() bool { return !b.ctx.DryRun() && !b.ctx.RunningWithMocks() }

// visit logs in to a node's host, and keeps what it has seen.
func (b *builder) visit(name, address string, args remote.VisitArgs) (remote.Visit, error) {
	if address != "" {
		args.Source, args.Values = host.IdentitySource(), map[string]string{"PRIVATE_IP": address}
	}
	visit, err := b.gate.Visit(b.ctx.Context(), args)
	b.observed.note(name, visit)
	return visit, err
}

// forEach runs an action for all items, a few at a time, and returns each item's error.
func forEach[T any](items map[string]T, action func(string, T) error) map[string]error {
	outcomes := map[string]error{}
	var actions sync.WaitGroup
	var lock sync.Mutex
	slots := make(chan struct{}, loginsAtOnce)
	for name, item := range items {
		actions.Go(func() {
			slots <- struct{}{}
			err := action(name, item)
			<-slots
			lock.Lock()
			defer lock.Unlock()
			outcomes[name] = err
		})
	}
	actions.Wait()
	return outcomes
}

// probe tries the stored logins, and returns the error of each by node name.
func (b *builder) probe(p *plan) map[string]error {
	if !b.dials() {
		return map[string]error{}
	}
	logins := p.toProbe()
	// The lead runs the reconcile step, and new hosts are compared with it.
	if lead := p.lead.stored; p.hasWork() && lead != nil && lead.onHost() != nil {
		logins[lead.name] = lead.onHost().Login
	}
	return forEach(logins, func(name string, login remote.Login) error {
		_, err := b.visit(name, p.state.nodes[name].address(), remote.VisitArgs{Login: login, Patience: knownPatience})
		return err
	})
}

// isVisitedEarly reports whether the node's login is known before any of the cluster's steps has run.
func (n *nodePlan) isVisitedEarly() bool { return n.Borrowed && n.shape() != "" && n.Bastion == nil }

// checkLogins refuses, before any host is changed, the existing hosts that cannot be logged in to.
func (b *builder) checkLogins() error {
	if !b.dials() {
		return nil
	}
	nodes := map[string]*nodePlan{}
	for _, n := range b.plan.nodes() {
		if !n.Offline {
			nodes[n.Name] = n
		}
	}
	outcomes := forEach(nodes, func(_ string, n *nodePlan) error {
		if n.isVisitedEarly() && n.runsPreflight(n.shape()) {
			return b.firstLogin(n, remote.Host{Endpoint: n.SSH, Bastion: b.args.Bastion}, n.shape())
		}
		return b.checkKnownLogin(n)
	})
	var faults []error
	for _, name := range sorted.Keys(outcomes) {
		faults = append(faults, outcomes[name])
	}
	return errors.Join(faults...)
}

// checkKnownLogin refuses only a login that is denied. A host that does not answer may be back by the time the rollout reaches it.
func (b *builder) checkKnownLogin(n *nodePlan) error {
	err, isProbed := b.plan.facts.unreachable[n.Name]
	if !isProbed || n.rebuilt && !n.Borrowed {
		return nil
	}
	login, visit := n.stored.onHost().Login, b.observed.visitTo(n.Name)
	if n.isVisitedEarly() {
		today, resolveErr := remote.Host{Endpoint: n.SSH, Bastion: b.args.Bastion}.Resolve(b.ctx)
		if resolveErr != nil || today.Host == "" {
			return resolveErr
		}
		today.HostKey = cmp.Or(today.HostKey, n.stored.preflight.Results["host-key"])
		if today.Proxy != nil && login.Proxy != nil && today.Proxy.String() == login.Proxy.String() {
			today.Proxy.HostKey = cmp.Or(today.Proxy.HostKey, login.Proxy.HostKey)
		}
		if !reflect.DeepEqual(today, login) {
			login = today
			visit, err = b.visit(n.Name, n.stored.address(), remote.VisitArgs{Login: login, Patience: knownPatience})
		}
		var fault loginfault.Fault
		if n.changes && errors.As(err, &fault) && (fault.Kind == loginfault.Denied || fault.Kind == loginfault.Local) {
			return loginFailure(n, login, err)
		}
	}
	if failure := cmp.Or(err, visit.Fault); failure != nil {
		return b.ctx.Log.Warn(loginFailure(n, login, failure).Error(), nil)
	}
	return nil
}

// firstLogin logs in to a host whose preflight is about to run.
func (b *builder) firstLogin(n *nodePlan, target remote.Host, machineID string) error {
	login, err := target.Resolve(b.ctx)
	if err != nil || login.Host == "" {
		return err
	}
	login.HostKey = cmp.Or(login.HostKey, b.plan.pinnedHostKey(n, machineID))
	args := remote.VisitArgs{Login: login, Patience: max(target.Patience, newPatience), IsStarting: !n.Borrowed, Source: host.FirewallVisit()}
	visit, err := b.visit(n.Name, "", args)
	if failure := cmp.Or(err, visit.Fault); failure != nil {
		return loginFailure(n, login, failure)
	}
	return b.warnOfForeignFirewall(n, visit.Results["foreign-firewall"], b.plan.sendersDuringUpdate())
}

// pinnedHostKey returns the key that a host must still have although its preflight runs again. A host that the preflight refused needs none:
// it has been sent no secret, and may have been reinstalled to fix the problem.
func (p *plan) pinnedHostKey(n *nodePlan, machineID string) string {
	if !n.keepsPreflight(machineID) {
		return ""
	}
	stored := n.stored.preflight
	if !host.HasFacts(stored.Results) || len(p.inspect(n, stored.Values["PRIVATE_IP"], stored.Results).check().problems) > 0 {
		return ""
	}
	return stored.Results["host-key"]
}

// keysOf returns what is kept authorised on a node, or nil where its authorized_keys are left alone.
func (b *builder) keysOf(n *nodePlan) pulumi.StringArrayInput {
	if len(n.AuthorizedKeys) == 0 {
		return b.args.AuthorizedKeys
	}
	return b.authorizedKeys().ApplyT(func(shared []string) []string { return slices.Concat(shared, n.AuthorizedKeys) }).(pulumi.StringArrayOutput)
}

func loginFailure(n *nodePlan, login remote.Login, err error) error {
	if errors.Is(err, remote.ErrHostKey) {
		remedy := "If its system was reinstalled or its keys were changed, raise its generation"
		if n.SSH.HostKey != nil {
			remedy = "Correct its ssh.hostKey"
		}
		err = fmt.Errorf("%w. %s, or else find out what answers there", err, remedy)
	}
	return fmt.Errorf("keelson: %s: cannot use the login %s: %w", n.Name, login, err)
}

// shownHostKey is the key that the host's sshd has shown to the program, whatever files the host has.
// For a machine that is starting it waits until the login works: through a bastion the command plugin would give up at once.
func (b *builder) shownHostKey(n *nodePlan, target remote.Host, after barrier) pulumi.StringOutput {
	if b.ctx.DryRun() {
		return stackstate.UnknownString()
	}
	machineID := b.steps[n.Name].machineID
	find := func() (string, error) {
		id, err := await[string](b.ctx, machineID)
		switch {
		case err != nil || id == "":
			return "", err
		case !n.runsPreflight(id):
			return n.stored.preflight.Results["host-key"], nil
		case b.dials() && !n.isVisitedEarly():
			if _, err := await[any](b.ctx, after); err != nil {
				return "", err
			}
			if err := b.firstLogin(n, target, id); err != nil {
				return "", err
			}
		}
		return b.observed.visitTo(n.Name).HostKey, nil
	}
	return inBackground(b.ctx, find).ApplyT(func(key any) string { return key.(string) }).(pulumi.StringOutput)
}
