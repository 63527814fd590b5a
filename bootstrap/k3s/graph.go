package k3s

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/bootstrap/remote"
	"github.com/keelson/keelson/components/machine"
	"github.com/keelson/keelson/internal/kept"
	"github.com/keelson/keelson/internal/sorted"
)

// graph registers a cluster's steps and the order among them.
//
// The past decides only that order and the inputs of steps that run once: otherwise a second `up` would show changes.
type graph struct {
	ctx     *pulumi.Context
	name    string
	args    Args
	cluster *Cluster
	options pulumi.ResourceOption
	// servers starts with the lead.
	servers, agents []*node

	identity                      *kept.Secrets
	serverPassword, agentPassword pulumi.StringOutput
	bastion                       *machine.Endpoint
	// hostsAreFit holds every change back until the new hosts have passed their checks.
	hostsAreFit pulumi.ResourceOption
	// onLead gives an errand the dependencies that it has when it runs on the lead.
	onLead pulumi.ResourceOption
}

func (g *graph) lead() *node { return g.servers[0] }

func (g *graph) nodes() []*node { return slices.Concat(g.servers, g.agents) }

func (g *graph) isFounded() bool { return g.args.Past.ID != "" }

func (g *graph) isRestoring() bool { return g.args.Restoration != g.args.Past.Restoration }

func (g *graph) stepName(n *node, step string) string { return g.name + "-" + n.Name + "-" + step }

func after(steps ...*remote.Step) pulumi.ResourceOption {
	resources := make([]pulumi.Resource, len(steps))
	for i, step := range steps {
		resources[i] = step.Command
	}
	return pulumi.DependsOn(resources)
}

func (g *graph) identify() (err error) {
	g.identity, err = kept.NewSecrets(g.ctx, g.name, map[string]string{"server": rand.Text(), "agent": rand.Text()}, pulumi.Parent(g.cluster))
	if err != nil {
		return err
	}
	g.serverPassword, g.agentPassword = g.identity.Get("server"), g.identity.Get("agent")
	g.cluster.Lifetime = g.identity.Stash
	return nil
}

func (g *graph) pinBastion() (err error) {
	if g.args.Bastion != nil {
		g.bastion, err = remote.PinBastion(g.ctx, g.name+"-bastion", *g.args.Bastion, g.options)
	}
	return err
}

func (g *graph) checkNewcomers() error {
	identities := pulumi.StringMap{}
	for _, n := range g.nodes() {
		if n.living {
			continue
		}
		g.args.Turns.give(n.Name, pulumi.NewResourceArrayOutput())
		if err := g.addPreflight(n); err != nil {
			return err
		}
		// A provider may queue a new machine behind living ones, whose turns must then not wait for it.
		if n.Borrowed || !g.isFounded() {
			identities[n.Name] = n.preflight.Result("machine")
		}
	}
	g.hostsAreFit = pulumi.DependsOnInputs(identities.ToStringMapOutput().ApplyT(refuseTwins).(pulumi.ResourceArrayOutput))
	return nil
}

// refuseTwins fails where two nodes turn out to be one machine under two addresses.
func refuseTwins(identities map[string]string) ([]pulumi.Resource, error) {
	owners := map[string]string{}
	for _, name := range sorted.Keys(identities) {
		if twin, taken := owners[identities[name]]; taken {
			return nil, fmt.Errorf("the nodes %s and %s are the same machine; correct the address of one", twin, name)
		}
		owners[identities[name]] = name
	}
	return nil, nil
}

// addServers takes the servers one at a time, new ones too: etcd admits one learner at a time.
func (g *graph) addServers() error {
	turn := g.hostsAreFit
	if g.isRestoring() {
		// A server that still ran on the old data would fight the restored one.
		for _, n := range g.servers {
			if err := g.approach(n); err != nil {
				return err
			}
			if err := g.addHalt(n, turn); err != nil {
				return err
			}
			turn = after(n.halt)
		}
	}
	for _, n := range g.servers {
		if err := g.addServer(n, turn); err != nil {
			return err
		}
		turn = after(n.ready)
	}
	return nil
}

func (g *graph) addServer(n *node, turn pulumi.ResourceOption) error {
	if !g.isRestoring() {
		approach := turn
		if n == g.lead() && !n.Borrowed {
			// The new hosts' checks need the address of this very machine.
			approach = after()
		}
		if err := g.approach(n, approach); err != nil {
			return err
		}
		if err := g.addHalt(n); err != nil {
			return err
		}
	}
	vacate, err := g.addVacate(n, turn, after(n.drain))
	if err != nil {
		return err
	}
	if err := g.converge(n, after(vacate), pulumi.Protect(g.args.Protect && len(g.servers) == 1)); err != nil || n != g.lead() {
		return err
	}
	return g.readCredentials()
}

// addAgents starts once the servers are done, so that no kubelet is newer than the API.
//
// A new agent and a living one have the same dependencies in the state, so that a large stack's second run is quick.
func (g *graph) addAgents() error {
	lastToChange := g.lead()
	for _, n := range g.servers {
		if n.takesTurn() {
			lastToChange = n
		}
	}
	for i, n := range g.agents {
		previous := g.servers[len(g.servers)-1]
		if n.takesTurn() {
			if previous = lastToChange; i >= g.args.MaxUnavailable {
				previous = g.agents[i-g.args.MaxUnavailable]
			}
		}
		if err := g.approach(n, pulumi.DependsOnInputs(previous.ready.Turn(g.ctx)), g.onLead); err != nil {
			return err
		}
		if err := g.converge(n, after(n.drain)); err != nil {
			return err
		}
	}
	return nil
}

// approach drains a living node, and only then lets its machine change.
func (g *graph) approach(n *node, turn ...pulumi.ResourceOption) error {
	if err := g.addDrain(n, turn...); err != nil || !n.living {
		return err
	}
	drained := n.drain.Turn(g.ctx)
	g.args.Turns.give(n.Name, drained)
	return g.addPreflight(n, pulumi.DependsOnInputs(drained))
}

func (g *graph) addPreflight(n *node, opts ...pulumi.ResourceOption) (err error) {
	host := remote.Host{Endpoint: n.SSH, Bastion: cmp.Or(g.bastion, n.Bastion)}
	if !n.Borrowed {
		host.Patience = g.args.Timeout
	}
	n.preflight, n.host, err = remote.Contact(g.ctx, g.stepName(n, "preflight"), remote.StepArgs{
		Host:     host,
		Script:   g.preflightScript(n),
		Subject:  n.Name,
		Create:   "preflight",
		Triggers: pulumi.Array{n.ID, pulumi.Int(n.Generation), pulumi.String(n.role())},
		Timeout:  g.args.Timeout,
	}, append(opts, g.options)...)
	if g.cluster.Hosts[n.Name] = n.host; err == nil && n == g.lead() {
		g.onLead = n.host.Dependency()
	}
	return err
}

// converge applies the node's settings, and waits for it to be Ready if that has restarted it.
func (g *graph) converge(n *node, opts ...pulumi.ResourceOption) (err error) {
	config := g.configFile(n)
	n.revision = g.revision(n, config)
	if err := g.addAttempt(n); err != nil {
		return err
	}
	args := remote.StepArgs{
		Host:     n.host,
		Script:   g.applyScript(n, config),
		Subject:  n.Name,
		Create:   "apply",
		Triggers: pulumi.Array{n.preflight.Life()},
		Timeout:  g.args.Timeout,
	}
	switch {
	case n.Offline:
		args.Create = ""
	case n.Borrowed:
		args.Delete = "uninstall"
	}
	if n.apply, err = remote.NewStep(g.ctx, g.stepName(n, "apply"), args, append(opts, g.options)...); err != nil {
		return err
	}
	return g.addReady(n)
}
