package k3s

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/bootstrap/remote"
	"github.com/keelson/keelson/internal/installation"
	"github.com/keelson/keelson/internal/sorted"
)

// An adoption has three parts. First the program reads each host and compares it with the arguments, which changes nothing.
// Then the adopt step marks the host as this stack's. Last, the apply step replaces its settings and restarts K3s once.

var (
	//go:embed adopt.sh
	adoptSource string
	//go:embed adopted.sh
	adoptedSource string
	//go:embed outlives.sh
	outlivesSource string
	//go:embed preflight-adopt.sh
	preflightAdoptSource string
)

// compareNodesToAdopt runs before the rollout record is stored, so a refused adoption leaves nothing in the state.
func (b *builder) compareNodesToAdopt() error {
	if len(b.plan.nodesToAdopt()) == 0 || b.asker() == nil {
		return nil
	}
	running, err := b.readInstallations()
	if err != nil {
		return err
	}
	differences := b.plan.compareRunning(running)
	if err := differences.refusal(); err != nil {
		return err
	}
	b.plan.takeHostFacts(running)
	for _, warning := range differences.warnings.lines() {
		if err := b.ctx.Log.Warn(warning, nil); err != nil {
			return fmt.Errorf("reporting a warning: %w", err)
		}
	}
	return nil
}

// readInstallations reads the hosts to be adopted, and the lead, which the others are compared with.
func (b *builder) readInstallations() (map[string]*installation.Installation, error) {
	nodes := map[string]*nodePlan{b.plan.lead.Name: b.plan.lead}
	for _, n := range b.plan.nodesToAdopt() {
		nodes[n.Name] = n
	}
	var lock sync.Mutex
	running := map[string]*installation.Installation{}
	outcomes := forEach(nodes, func(name string, n *nodePlan) error {
		found, err := installation.Read(func(dataDir string) (*installation.Installation, error) {
			return b.readInstallation(b.ctx.Context(), n, dataDir)
		})
		if err != nil {
			return fmt.Errorf("keelson: %s: cannot read its K3s, and nothing was changed: %w", name, err)
		}
		lock.Lock()
		defer lock.Unlock()
		running[name] = found
		return nil
	})
	var faults []error
	for _, name := range sorted.Keys(outcomes) {
		faults = append(faults, outcomes[name])
	}
	return running, errors.Join(faults...)
}

func (b *builder) readInstallation(ctx context.Context, n *nodePlan, dataDir string) (*installation.Installation, error) {
	results, err := b.asker()(ctx, remote.Question{
		Gate: &b.gate, Host: b.hostBeforeSteps(n), Subject: n.Name, Function: "read_installation", Timeout: b.args.Timeout,
		Script: remote.Script{
			Sources: []string{installation.Source},
			Values:  pulumi.StringMap{"READ_DATA_DIR": pulumi.String(dataDir), "READ_NODES": boolean(n == b.plan.lead)},
		},
	})
	if err != nil {
		return nil, err
	}
	return installation.Decode(results[installation.ResultName])
}

// hostBeforeSteps returns the host with the key that it showed at the program's first login. The preflight pins that key later.
func (b *builder) hostBeforeSteps(n *nodePlan) remote.Host {
	if !n.Borrowed && n.stored != nil && n.stored.onHost() != nil {
		return n.stored.onHost().Login.AsHost()
	}
	host := remote.Host{Endpoint: n.SSH, Bastion: cmp.Or(b.args.Bastion, n.Bastion)}
	key := b.observed.visitTo(n.Name).HostKey
	if n.keepsPreflight(n.shape()) && !n.stored.awaitsPrepare() {
		key = n.stored.preflight.Results["host-key"]
	}
	if host.HostKey == nil && key != "" {
		host.HostKey = pulumi.String(key)
	}
	return host
}

// addAdopt registers a step that runs in each update until the node has joined. After that it stays in the state and runs nothing,
// because a later run could take the host back from another stack that has adopted it since.
func (b *builder) addAdopt(n *nodePlan, after barrier) (barrier, error) {
	if !n.Adopted {
		return after, nil
	}
	args := remote.StepArgs{Subject: n.Name, Once: true, Public: true}
	if n.adopts() {
		args.Create, args.Host, args.Once = "adopt", b.steps[n.Name].host, false
		args.Script = b.ownerValues(n).With(remote.Script{
			Sources: []string{ownerSource, guardSource, adoptSource},
			Values: pulumi.StringMap{
				"LIFE":        b.steps[n.Name].installLabel(),
				"VERSION":     pulumi.String(b.args.Version),
				"RESTORATION": pulumi.String(b.plan.restoration),
				"DATA_DIR":    pulumi.String(n.DataDir),
				"OUTLIVES":    boolean(n.Outlives),
				"CA_DIGEST":   pulumi.String(digest(n.found.ca)),
				// No script reads these. The next plan reads GENERATION, and EPOCH makes the step run again in each attempt.
				"GENERATION": number(n.Generation),
				"EPOCH":      b.onceKnown(n.record.Epoch),
			},
		})
	}
	step, err := b.addStep(b.stepName(n.Name, "adopt"), after, args)
	if err != nil {
		return after, err
	}
	return step.Barrier(b.ctx), nil
}

// adoptedValues tell the apply step of an adopted node what to take out of its host's settings, and what stays.
func (b *builder) adoptedValues(n *nodePlan) remote.Script {
	if !n.Adopted {
		return remote.Script{}
	}
	var hostFiles []string
	for _, file := range n.Host.Files {
		hostFiles = append(hostFiles, file.Path)
	}
	script := remote.Script{Lists: pulumi.StringArrayMap{
		"FLAG_VARIABLES": pulumi.ToStringArray(installation.FlagVariables(n.role())),
		"HOST_FILES":     pulumi.ToStringArray(hostFiles),
	}}
	// The cluster knows the node by the password that K3s once made up for it. From the adoption on, the state has that.
	password := n.found.nodePassword
	if n.stored.hasJoined() {
		password = n.stored.installed().Values["NODE_PASSWORD"]
	}
	if password != "" {
		script.Values = pulumi.StringMap{"NODE_PASSWORD": pulumi.ToSecret(pulumi.String(password)).(pulumi.StringOutput)}
	}
	return script
}
