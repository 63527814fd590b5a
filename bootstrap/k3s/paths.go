package k3s

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/bootstrap/remote"
	"github.com/keelson/keelson/internal/sorted"
)

// The network paths of new nodes are tested between their apply steps and the reconcile step, so before any pod is drained onto them.
// The test changes nothing, and a reconcile step in the state proves that it has passed.
// So it is not a step: the program runs it over SSH itself, and the state need not store its code.

//go:embed paths.sh
var pathsSource string

// isReconciled reports whether the update that stored this rollout record has finished.
func (s *PreviousState) isReconciled(m rolloutRecord) bool {
	return s.reconcile != nil && len(s.reconcile.Triggers) > 0 && s.reconcile.Triggers[0] == m.Epoch
}

// recordUntested lists the nodes that are installed anew, by this update or by one before it that has failed.
func (p *plan) recordUntested() (names []string) {
	old := p.state.record
	if !p.hasWork() {
		return old.Untested
	}
	for _, n := range p.nodes() {
		isLeftOver := slices.Contains(old.Untested, n.Name) && !p.state.isReconciled(old)
		if !n.stored.hasJoined() || n.rebuilt || isLeftOver {
			names = append(names, n.Name)
		}
	}
	slices.Sort(names)
	return names
}

// asker runs a script on a host, and returns its results.
type asker func(context.Context, remote.Question) (map[string]string, error)

// asker is nil where no host may be dialled.
func (b *builder) asker() asker {
	switch {
	case b.ctx.DryRun():
		return nil
	case b.args.ask != nil || b.ctx.RunningWithMocks():
		return b.args.ask
	}
	return func(ctx context.Context, question remote.Question) (map[string]string, error) {
		return question.Ask(ctx)
	}
}

// testPaths passes once the new nodes have been seen to reach the others, and the lead to reach them.
func (b *builder) testPaths(after barrier) barrier {
	ask := b.asker()
	if ask == nil || b.plan.state.isReconciled(b.plan.record) {
		return after
	}
	return b.later(after, func() (barrier, error) {
		var nodes []*endpoint
		for _, n := range b.plan.nodes() {
			if !n.Offline {
				nodes = append(nodes, &endpoint{Node: n.Node, address: b.addressOf(n), isNew: slices.Contains(b.plan.record.Untested, n.Name)})
			}
		}
		test := pathTest{builder: b, ask: ask, probes: planProbes(nodes, b.plan.lead.Name, b.plan.traffic())}
		return after, test.run()
	})
}

// pathTest runs the probes of one update, and collects what they find.
type pathTest struct {
	*builder
	ask    asker
	probes map[string][]probe
	// subnets are the nodes' pod subnets, as the lead has reported them.
	subnets []string

	lock             sync.Mutex
	faults, warnings []string
}

// run starts with the lead, which can ask the API where each node is in the pod network.
func (t *pathTest) run() error {
	lead := t.plan.lead.Name
	if len(t.probes) == 0 {
		return nil
	}
	t.subnets = strings.Fields(t.testFrom(lead)["subnets"])
	others := slices.DeleteFunc(sorted.Keys(t.probes), func(name string) bool { return name == lead })
	for names := range slices.Chunk(others, loginsAtOnce) {
		var asked sync.WaitGroup
		for _, name := range names {
			asked.Go(func() { t.testFrom(name) })
		}
		asked.Wait()
		// Stop at the first failures: each takes a full timeout, and the other nodes would most likely fail in the same way.
		if len(t.faults) > 0 {
			break
		}
	}
	if len(t.warnings) > 0 {
		if err := t.ctx.Log.Warn(listFindings(t.warnings), nil); err != nil {
			return err
		}
	}
	if len(t.faults) == 0 {
		return nil
	}
	return errors.New("the new nodes have joined, but not all paths between the nodes work. Fix these and run pulumi up again; see docs/firewalls.md:" + listFindings(t.faults))
}

func (t *pathTest) testFrom(name string) map[string]string {
	answers, err := t.ask(t.ctx.Context(), t.question(name))
	t.lock.Lock()
	defer t.lock.Unlock()
	if err != nil {
		t.faults = append(t.faults, err.Error())
		return nil
	}
	for i, p := range t.probes[name] {
		switch answer := answers[fmt.Sprint("probe-", i)]; {
		case answer == "passed":
		case p.isTolerated(answer):
			t.warnings = append(t.warnings, p.fault(answer, t.plan.traffic()))
		default:
			t.faults = append(t.faults, p.fault(answer, t.plan.traffic()))
		}
	}
	return answers
}

func (t *pathTest) question(name string) remote.Question {
	// Seconds in which a failing probe is repeated.
	const patience = 20
	var lines []string
	for _, p := range t.probes[name] {
		lines = append(lines, p.line())
	}
	host := t.steps[name].host
	script := t.onServer(kubeSource, pathsSource).With(remote.Script{
		Values: pulumi.StringMap{
			"PATIENCE":     number(min(patience, int(t.args.Timeout.Seconds()))),
			"FIND_SUBNETS": boolean(name == t.plan.lead.Name && t.plan.traffic().hasOverlay()),
		},
		Lists: pulumi.StringArrayMap{"PROBES": pulumi.ToStringArray(lines), "SUBNETS": pulumi.ToStringArray(t.subnets)},
	})
	return remote.Question{Gate: &t.gate, Host: host, Script: script, Subject: name, Function: "test_paths", Timeout: t.args.Timeout}
}

func listFindings(findings []string) string {
	const mostShown = 10
	slices.Sort(findings)
	if hidden := len(findings) - mostShown; hidden > 0 {
		findings = append(findings[:mostShown], fmt.Sprintf("and %d more.", hidden))
	}
	return "\n  - " + strings.Join(findings, "\n  - ")
}
