package k3s

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/bootstrap/remote"
	"github.com/keelson/keelson/internal/kept"
)

// graph registers a cluster's steps and the order among them.
//
// Whether a node is living decides only that order, and never an input: otherwise a second `up` would show changes.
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
	// hostsAreFit holds every change back until all hosts have passed their checks.
	hostsAreFit pulumi.ResourceOption
}

// node is a Node and the steps registered for it so far.
type node struct {
	Node
	host                     remote.Host
	preflight, apply, member *remote.Step
}

func (g *graph) lead() *node { return g.servers[0] }

// otherServers returns the servers but one, by name.
func (g *graph) otherServers(n *node) []*node {
	others := slices.DeleteFunc(slices.Clone(g.servers), func(other *node) bool { return other == n })
	slices.SortFunc(others, func(a, b *node) int { return cmp.Compare(a.Name, b.Name) })
	return others
}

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

func (g *graph) checkHosts() (err error) {
	bastion := g.args.Bastion
	if bastion != nil {
		if bastion, err = remote.PinBastion(g.ctx, g.name+"-bastion", *bastion, g.options); err != nil {
			return err
		}
	}
	identities := pulumi.StringMap{}
	for _, n := range slices.Concat(g.servers, g.agents) {
		n.preflight, n.host, err = remote.Contact(g.ctx, g.stepName(n, "preflight"), remote.StepArgs{
			Host:     remote.Host{Endpoint: n.SSH, Bastion: cmp.Or(bastion, n.Bastion), Booting: !n.Borrowed},
			Script:   g.preflightScript(n),
			Subject:  n.Name,
			Create:   "preflight",
			Triggers: pulumi.Array{n.ID, pulumi.Int(n.Generation), pulumi.String(n.role())},
			Timeout:  g.args.Timeout,
		}, g.options)
		if err != nil {
			return err
		}
		g.cluster.Hosts[n.Name] = n.host
		identities[n.Name] = n.preflight.Result("machine")
	}
	g.hostsAreFit = pulumi.DependsOnInputs(identities.ToStringMapOutput().ApplyT(refuseTwins).(pulumi.ResourceArrayOutput))
	return nil
}

// refuseTwins fails where two nodes turn out to be one machine under two addresses.
func refuseTwins(identities map[string]string) ([]pulumi.Resource, error) {
	owners := map[string]string{}
	for _, name := range sortedKeys(identities) {
		if twin, taken := owners[identities[name]]; taken {
			return nil, fmt.Errorf("the nodes %s and %s are the same machine; correct the address of one", twin, name)
		}
		owners[identities[name]] = name
	}
	return nil, nil
}

// applyServers takes the servers one at a time, new ones too: etcd admits one learner at a time.
func (g *graph) applyServers() error {
	turn := g.hostsAreFit
	for _, n := range g.servers {
		if err := g.applyNode(n, "apply_server", turn, pulumi.Protect(g.args.Protect && len(g.servers) == 1)); err != nil {
			return err
		}
		turn = after(n.apply)
		if n == g.lead() {
			if err := g.readCredentials(); err != nil {
				return err
			}
		}
	}
	g.cluster.Ready = append(g.cluster.Ready, g.servers[len(g.servers)-1].apply.Command)
	return nil
}

func (g *graph) applyNode(n *node, function string, opts ...pulumi.ResourceOption) (err error) {
	args := remote.StepArgs{
		Host:     n.host,
		Script:   g.applyScript(n),
		Subject:  n.Name,
		Create:   function,
		Triggers: pulumi.Array{n.preflight.Life()},
		Timeout:  g.args.Timeout,
	}
	if n.Borrowed {
		args.Script, args.Delete = args.Script.With(remote.Script{Sources: []string{uninstallSource}}), "uninstall"
	}
	n.apply, err = remote.NewStep(g.ctx, g.stepName(n, "apply"), args, append(opts, g.options)...)
	return err
}

// removableServers gives each server a member step on another. An only server has nobody to take it out,
// but keeps the step: if that left the program with the second server, it would run.
func (g *graph) removableServers() error {
	for _, n := range g.servers {
		witness, leave := g.lead(), "leave"
		if others := g.otherServers(n); len(others) == 0 {
			leave = ""
		} else if n == witness {
			witness = others[0]
		}
		if err := g.addMember(n, witness, "", leave); err != nil {
			return err
		}
	}
	return nil
}

// applyAgents starts once all servers are done, so that no kubelet is newer than the API.
func (g *graph) applyAgents() error {
	for i, n := range g.agents {
		turn := g.servers[len(g.servers)-1].apply
		if n.Living && i >= g.args.MaxUnavailable {
			turn = g.agents[i-g.args.MaxUnavailable].member
		}
		if err := g.applyNode(n, "apply", after(turn)); err != nil {
			return err
		}
		// Deletes run in reverse order, so an agent is gone before the server that takes it out.
		if err := g.addMember(n, g.lead(), "admit", "leave", after(g.lead().member)); err != nil {
			return err
		}
		g.cluster.Ready = append(g.cluster.Ready, n.member.Command)
	}
	return nil
}

func (g *graph) addMember(n, witness *node, admit, leave string, opts ...pulumi.ResourceOption) (err error) {
	script := g.memberScript(n)
	if admit != "" {
		// No script reads it: it has the node checked again whenever its host may have changed.
		script.Values["APPLIED"] = fingerprint(n.apply.Stdin)
	}
	n.member, err = remote.NewStep(g.ctx, g.stepName(n, "member"), remote.StepArgs{
		Host:    witness.host,
		Script:  script,
		Subject: n.Name,
		Create:  admit,
		Delete:  leave,
		// Depending on the ID has the node leave before it is rebuilt. The ID itself, if it
		// changed in some other way, would have it leave with no install to follow.
		Triggers: pulumi.Array{n.apply.Life().ApplyT(func(string) string { return "rebuilt" })},
		Timeout:  g.args.Timeout,
	}, append(opts, g.options, after(witness.apply), pulumi.DeletedWith(g.cluster.Lifetime))...)
	return err
}
