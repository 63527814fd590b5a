package k3s

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"sync/atomic"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/bootstrap/remote"
	"github.com/keelson/keelson/components/machine"
	"github.com/keelson/keelson/internal/sorted"
	"github.com/keelson/keelson/internal/stash"
)

// builder registers a cluster's steps according to its plan.
//
// The plan differs from run to run. So it may only decide the order of steps, and the inputs of steps that run once.
// Any other input must come from the rollout record, or a second run would show changes.
type builder struct {
	ctx     *pulumi.Context
	name    string
	args    Args
	cluster *Cluster
	options pulumi.ResourceOption

	passwords                     *stash.Secrets
	serverPassword, agentPassword pulumi.StringOutput
	// serverToken and agentToken are the passwords that K3s gets.
	serverToken, agentToken pulumi.StringOutput
	// existedBefore says that the state has the cluster already.
	existedBefore bool
	plan          *plan
	bastion       *machine.Endpoint
	gate          remote.Gate
	observed      observations

	// start passes once the rollout record is stored and the hosts are checked, and serversDone once all servers are Ready.
	start, serversDone barrier
	// leadDone passes once the lead of a new cluster is Ready.
	leadDone barrier
	// peers are the servers that hold the cluster's data, the one that was changed last first.
	peers     []peer
	steps     map[string]*nodeSteps
	reconcile *remote.Step
	// lostHost holds the error of the first host that has not come back from a reboot.
	lostHost atomic.Pointer[error]
}

func (b *builder) addStep(name string, after barrier, args remote.StepArgs, opts ...pulumi.ResourceOption) (*remote.Step, error) {
	args.Timeout = b.args.Timeout
	args.After = after
	args.Gate = &b.gate
	args.ShowsProgress = true
	return remote.NewStep(b.ctx, name, args, append(opts, b.options, aliasOf(name))...)
}

func (b *builder) addPasswords() (err error) {
	offered := map[string]string{"server": rand.Text(), "agent": rand.Text()}
	b.passwords, err = stash.NewSecrets(b.ctx, b.name, offered, pulumi.Parent(b.cluster))
	if err != nil {
		return err
	}
	b.serverPassword = b.passwords.Get("server")
	b.agentPassword = b.passwords.Get("agent")
	b.cluster.Lifetime = b.passwords.Stash

	stored, err := await[string](b.ctx, b.serverPassword)
	b.existedBefore = stored != "" && stored != offered["server"]
	return err
}

func (b *builder) previousState() (*PreviousState, error) {
	switch {
	case b.args.Previous != nil:
		return b.args.Previous, nil
	case b.existedBefore:
		return ReadPreviousState(b.ctx, b.name)
	}
	return &PreviousState{}, nil
}

func (b *builder) authorizedKeys() pulumi.StringArrayOutput {
	if b.args.AuthorizedKeys == nil {
		return pulumi.StringArray{}.ToStringArrayOutput()
	}
	return b.args.AuthorizedKeys.ToStringArrayOutput()
}

func (b *builder) makePlan() error {
	state, err := b.previousState()
	if err != nil {
		return err
	}
	p, err := newPlan(b.args, state)
	if err != nil {
		return err
	}
	if err := p.check(); err != nil {
		return err
	}
	if p.facts.salt, err = await[string](b.ctx, b.agentPassword); err != nil {
		return err
	}
	if err := b.gatherTokenFacts(p); err != nil {
		return err
	}
	if err := p.chooseTokens(); err != nil {
		return err
	}
	if p.facts.authorizedKeys, err = await[[]string](b.ctx, b.authorizedKeys()); err != nil {
		return err
	}
	p.updateRecord()
	p.facts.unreachable = b.probe(p)
	if err := p.checkHostKeys(); err != nil {
		return err
	}
	p.facts.stopped = b.findStoppedServers(p)
	p.order()

	b.plan = p
	b.peers = storedPeers(p)
	b.cluster.Lead = p.lead.Name
	b.cluster.IsAdopted = p.record.IsAdopted
	b.cluster.Restoration = p.restoreRequest
	b.cluster.IsRestored = p.record.Recovery.Restored
	for _, warning := range p.warnings() {
		if err := b.ctx.Log.Warn(warning, nil); err != nil {
			return fmt.Errorf("reporting a warning: %w", err)
		}
	}
	return nil
}

// onceKnown returns the text as an output that is unknown while the plan's facts are, as in the preview of a new stack.
func (b *builder) onceKnown(text string) pulumi.StringOutput {
	known := pulumi.All(b.agentPassword, b.authorizedKeys()).ApplyT(func([]any) string { return text })
	return pulumi.Unsecret(known).(pulumi.StringOutput)
}

// addRecord stores the rollout record. With one server it is protected, so that a destroy is refused from the cluster's first step on.
func (b *builder) addRecord() error {
	text, err := json.MarshalIndent(b.plan.record, "", "")
	if err != nil {
		return err
	}
	name, wanted := b.name+"-rollout", b.onceKnown(string(text))
	stash, err := pulumi.NewStash(b.ctx, name, &pulumi.StashArgs{Input: wanted},
		pulumi.Parent(b.cluster), pulumi.Protect(b.isProtected()))
	if err != nil {
		return fmt.Errorf("registering %s: %w", name, err)
	}
	b.start = remote.NewBarrier(b.ctx, name, stash, []pulumi.Output{stash.Input}, []pulumi.Output{wanted})
	return nil
}

func (b *builder) pinBastion() (err error) {
	if b.args.Bastion != nil {
		b.bastion, err = remote.PinBastion(b.ctx, b.name+"-bastion", *b.args.Bastion, b.options)
	}
	return err
}

// checkHosts registers the preflights that need not wait for a drain. All other work waits for them.
func (b *builder) checkHosts() error {
	onceKnown := b.start
	var together []*nodePlan
	machines := pulumi.StringMap{}
	for _, n := range b.plan.nodes() {
		b.steps[n.Name] = &nodeSteps{}
		if n.Offline || !n.Borrowed && n.rolls() {
			continue
		}
		b.args.Rollout.release(n.Name, onceKnown)
		if err := b.addPreflight(n, onceKnown); err != nil {
			return err
		}
		// A provider may create a new machine only after it has changed a rolling one. So the rollout must not wait for that new machine.
		if preflight := b.steps[n.Name].preflight; n.Borrowed || !b.plan.state.isInitialized() {
			together = append(together, n)
			machines[n.Name] = preflight.Fact(b.ctx, "machine")
		}
	}
	checked := allOf(onceKnown, b.checkPreflights(together...))
	if !b.ctx.DryRun() {
		checked = allOf(checked, machines.ToStringMapOutput().ApplyT(refuseDuplicates).(barrier))
	}
	b.start = checked
	return nil
}

// refuseDuplicates fails where two nodes turn out to be one machine under two addresses.
func refuseDuplicates(machines map[string]string) ([]pulumi.Resource, error) {
	owners := map[string]string{}
	for _, name := range sorted.Keys(machines) {
		if other, taken := owners[machines[name]]; taken {
			return nil, fmt.Errorf("the nodes %s and %s are the same machine; correct the address of one", other, name)
		}
		owners[machines[name]] = name
	}
	return nil, nil
}

// addServers registers the servers one after another, new ones too: etcd accepts only one learner at a time.
func (b *builder) addServers() (err error) {
	previous := b.start
	needsID := b.plan.state.id == ""
	for _, n := range b.plan.servers {
		if previous, err = b.addNode(n, previous); err != nil {
			return err
		}
		if needsID && n == b.plan.lead {
			if previous, err = b.addCredentials(previous); err != nil {
				return err
			}
			b.leadDone = previous
		}
	}
	if !needsID {
		previous, err = b.addCredentials(previous)
	}
	b.serversDone = previous
	return err
}

// addAgents starts once the servers are done, so that no kubelet is newer than the API.
func (b *builder) addAgents() error {
	first := b.serversDone
	if b.plan.agentsFollowLead() {
		first = b.leadDone
	}
	var done []barrier
	for i, n := range b.plan.agents {
		previous := first
		if b.plan.isSerial && i > 0 {
			previous = done[i-1]
		} else if n.rolls() && i >= b.args.MaxUnavailable {
			previous = done[i-b.args.MaxUnavailable]
		}
		ready, err := b.addNode(n, previous)
		if err != nil {
			return err
		}
		done = append(done, ready)
	}
	return nil
}

// abandonHosts pauses the steps of a removed host that cannot be reached, so that the engine does not try to uninstall it.
func (b *builder) abandonHosts() error {
	for _, stored := range b.plan.leaving {
		if !b.plan.abandons(stored) {
			continue
		}
		steps := []string{"preflight"}
		if stored.prepare != nil {
			steps = append(steps, "prepare")
		}
		if stored.apply != nil && (stored.apply.HasDelete || stored.uninstaller() == "") {
			steps = append(steps, "apply")
		}
		for _, step := range steps {
			if _, err := remote.Pause(b.ctx, b.stepName(stored.name, step), b.options); err != nil {
				return err
			}
		}
	}
	return nil
}

// addReconcile comes last. Pulumi deletes machines and uninstalls hosts only after it, and only if it has succeeded.
func (b *builder) addReconcile() error {
	done := []barrier{b.serversDone}
	var runs pulumi.StringArray
	for _, n := range b.plan.nodes() {
		if steps := b.steps[n.Name]; !n.Offline {
			done = append(done, steps.done)
			runs = append(runs, pulumi.Sprintf("%s %s", steps.prepare.Result("run"), steps.apply.InstanceID()))
		}
	}
	step, err := b.addStep(b.name+"-reconcile", b.testPaths(allOf(done...)), remote.StepArgs{
		Host:     b.serverHost(b.plan.lead),
		Script:   b.reconcileScript(),
		Subject:  "the cluster",
		Create:   "reconcile",
		Triggers: pulumi.Array{b.onceKnown(b.plan.record.Epoch), runs.ToStringArrayOutput().ApplyT(runsFingerprint)},
		Once:     true,
		Public:   true,
	})
	if err != nil {
		return err
	}
	b.reconcile = step
	b.cluster.Ready = []pulumi.Resource{step.Command}
	b.cluster.Version = step.Barrier(b.ctx).ApplyT(func([]pulumi.Resource) string { return b.args.Version }).(pulumi.StringOutput)
	return nil
}
