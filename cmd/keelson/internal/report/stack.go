package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/keelson/keelson/stacks/outputs"
)

// Stack is what one stack's preview says. Its lines are Markdown, and its errors and warnings plain text.
type Stack struct {
	name             string
	errors, warnings []string

	// settings and nodeOrder are the program's own messages, in plain text. Each may be empty.
	settings, nodeOrder string
	// lacksRecord says that the program had no earlier settings to compare with.
	lacksRecord bool

	losses, cautions, machines, restarts, cluster, rules, assets, others []string
	// plan has a line for each resource that changes, whether or not the report mentions it.
	plan []string
}

// Failed reports whether the preview ended in an error.
func (s Stack) Failed() bool { return len(s.errors) > 0 }

// Loses reports whether the change loses data or a public address.
func (s Stack) Loses() bool { return len(s.losses) > 0 }

// Read treats anything but a complete preview as a failed one, so that nothing looks harmless by mistake.
// The name is used if the text does not have the stack's own.
func Read(name string, text []byte) Stack {
	stack := Stack{name: name}
	var d digest
	if err := json.NewDecoder(bytes.NewReader(text)).Decode(&d); err != nil {
		// The parser's own error may quote a secret.
		stack.errors = []string{"`pulumi preview --json` printed no result; its own output says why."}
		return stack
	}
	for _, diagnostic := range d.Diagnostics {
		stack.readDiagnostic(diagnostic)
	}
	if d.ChangeSummary == nil && !stack.Failed() {
		stack.errors = []string{"This is not the result of a `pulumi preview --json` that reached its end."}
	}

	steps := d.changes()
	stack.plan = planOf(steps)
	stack.lacksRecord = lacksRecord(steps)
	r := reader{Stack: &stack, last: lastOutputs(steps), nodes: map[string]map[role]step{}, firewalls: map[firewallID]firewall{}}
	hidesSettings := hidesGuestSettings(d.Config, stack.settings)
	for _, s := range steps {
		s.hidesSettings = hidesSettings
		stack.name = s.URN.Stack().String()
		r.describeStep(s)
	}
	r.describeVersion(d.Config)
	r.describeVIP(d.Config)
	r.describeNodes()
	r.describeFirewalls(newRangeFilter(d.Config, stack.settings, storedOutputs(steps)))
	r.cautionOfRebuilds()
	return stack
}

// reader fills a Stack.
type reader struct {
	*Stack
	last outputs.Outputs
	// nodes holds each node's steps that change something.
	nodes     map[string]map[role]step
	firewalls map[firewallID]firewall
}

func add(lines *[]string, format string, args ...any) {
	*lines = append(*lines, fmt.Sprintf(format, args...))
}

var verbs = map[op]string{create: "is created", update: "changes", replace: "is replaced", remove: "is deleted", adopt: "is imported"}

func (s step) verb() string {
	if s.Op == remove && s.OldState.RetainOnDelete {
		return "stays, but is no longer managed"
	}
	return verbs[s.Op]
}

func (r reader) describeStep(s step) {
	is, name := identify(s)
	r.describeSwap(s, is)
	changesHands := r.describeOwnership(s, is, name)
	losesProtection := s.OldState.Protect && !s.NewState.Protect && (s.Op == same || s.Op == update)
	// An earlier release protected the only server's SSH steps. A stash does that now, so nothing is lost there.
	if losesProtection && is != unlisted && s.URN.Type() != commandType && !changesHands {
		add(&r.assets, "%s is no longer protected against deletion", code(name))
	}
	if s.Op == same {
		return
	}
	if isCovered := r.collectRules(s); isCovered {
		return
	}
	if isCovered := r.describeOCI(s); isCovered {
		return
	}
	switch is {
	case unlisted:
	case machine, preflight, adoption, prepare, install, drain, stopK3s, configure, patch, reboot, reapply:
		if r.nodes[name] == nil {
			r.nodes[name] = map[role]step{}
		}
		r.nodes[name][is] = s
	case snapshot, rotation:
		r.describeRecovery(s, is)
	case dataDisk:
		r.describeDisk(s, name)
	case reservedIP, balancer:
		r.describeBalancer(s, is, name[strings.Index(name, ".")+1:])
	case netboxAddress:
		r.describeAddress(s, code(name))
	case cluster:
		add(&r.cluster, "The K3s cluster %s", s.verb())
	case argoCD:
		add(&r.cluster, "Argo CD %s", s.verb())
	case rootApp:
		add(&r.cluster, "The root app %s %s", code(name), s.verb())
		r.cautionOfPruning(s, name)
	case addon:
		add(&r.cluster, "Among the add-ons, the %s %s %s", code(s.URN.Type().Name().String()), code(name), s.verb())
	case rootManifest:
		add(&r.cluster, "The root %s %s %s", code(s.URN.Type().Name().String()), code(name), s.verb())
	case secret:
		add(&r.cluster, "The secret %s %s", code(name), s.verb())
	default:
		if s.URN.Type() == groupRuleType {
			// The name ends in the rule's source, which may be encrypted in the stack file.
			name, _, _ = strings.Cut(name, "-from-")
		}
		add(&r.others, "%s %s %s", code(s.URN.Type().Name().String()), code(name), s.verb())
	}
}

func (r reader) describeDisk(s step, name string) {
	node, disk, _ := strings.Cut(name, ".")
	subject := fmt.Sprintf("data disk %s of %s", code(disk), code(node))
	switch {
	case s.isDestroyed() && s.Op == replace:
		add(&r.losses, "the %s is replaced by an empty one%s", subject, s.reasons())
	case s.isDestroyed():
		add(&r.losses, "the %s is deleted, with all that is on it", subject)
	case s.Op == update:
		add(&r.assets, "The %s %s%s", subject, s.verb(), s.sizes())
	default:
		add(&r.assets, "The %s %s", subject, s.verb())
	}
}

func (r reader) describeBalancer(s step, is role, name string) {
	switch {
	case is == reservedIP && s.isDestroyed():
		address, _ := s.OldState.Outputs["ipAddress"].(string)
		add(&r.losses, "the reserved IP %s of the balancer %s is released for good", code(address), code(name))
	case is == reservedIP:
		add(&r.assets, "The reserved IP of the balancer %s %s", code(name), s.verb())
	case s.Op == replace:
		add(&r.assets, "The balancer %s is replaced, and passes nothing meanwhile", code(name))
	default:
		add(&r.assets, "The balancer %s %s", code(name), s.verb())
	}
}
