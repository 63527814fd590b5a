package k3s

import (
	_ "embed"
	"fmt"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/bootstrap/remote"
)

// A rotation has three kinds of steps around the servers' restarts. Once it is over, they stay in the state and run nothing.
//
//	stage-tokens    on each server, lets it start with either pair of tokens
//	rotate-tokens   on one server, gives the datastore the new pair
//	revoke-tokens   on each server, checks that only the new pair works, and deletes the old one

//go:embed tokens.sh
var tokensSource string

// passwordValues tell tokens.sh which passwords the cluster is to have.
func (b *builder) passwordValues() remote.Script {
	return remote.Script{
		Values:  pulumi.StringMap{"SERVER_PASSWORD": b.serverToken, "AGENT_PASSWORD": b.agentToken},
		Secrets: pulumi.StringArray{b.serverToken, b.agentToken},
	}
}

func (b *builder) rotationValues(n *nodePlan) remote.Script {
	from := b.plan.resolved(b.plan.tokens.Rotation.From)
	return b.ownerValues(n).With(b.passwordValues()).With(remote.Script{
		Values: pulumi.StringMap{
			"FORMER_SERVER_PASSWORD": secret(from.Server),
			"FORMER_AGENT_PASSWORD":  secret(from.Agent),
			"IS_UNDO":                boolean(b.plan.undoesRotation()),
		},
		Secrets: pulumi.StringArray{secret(from.Server), secret(from.Agent)},
	})
}

// rotationStep has the restoration among its triggers. A restore sets the tokens itself, but if it is undone, the steps must run again.
func (b *builder) rotationStep(subject string) remote.StepArgs {
	triggers := pulumi.Array{pulumi.Int(b.plan.tokens.Rotation.Epoch), pulumi.String(b.plan.restoration)}
	return remote.StepArgs{Subject: subject, Triggers: triggers, Once: true}
}

// addRotation comes before any server restarts.
func (b *builder) addRotation() error {
	p := b.plan
	if p.tokens.Rotation.Epoch == 0 {
		return nil
	}
	isDue := p.isRotating() && !p.restoring
	var staged []barrier
	for _, n := range p.servers {
		args := b.rotationStep(n.Name)
		// For an undo they are staged already, or nothing has been rotated.
		if isDue && !p.undoesRotation() && !n.Offline && !p.joins(n) && n.stored.onHost() != nil {
			args.Create, args.Host, args.Script = "stage_tokens", n.stored.onHost().Login.AsHost(), b.library(n).Inline().With(b.rotationValues(n))
		}
		step, err := b.addStep(b.stepName(n.Name, "stage-tokens"), b.start, args)
		if err != nil {
			return err
		}
		staged = append(staged, step.Barrier(b.ctx))
	}

	args := b.rotationStep("the cluster")
	n := p.serverToRunOn()
	if n == nil && !p.undoesRotation() && p.lead.stored.hasJoined() {
		// No server answers. Use the lead anyway, so that the step fails with the cause and the rotation's checks are not skipped.
		n = p.lead
	}
	if isDue && n != nil {
		args.Subject, args.Create, args.Host = n.Name, "rotate_tokens", n.stored.onHost().Login.AsHost()
		args.Script = b.library(n).Inline().With(b.rotationValues(n)).With(b.rotationMembers())
	}
	step, err := b.addStep(b.name+"-rotate-tokens", allOf(staged...), args)
	if err != nil {
		return err
	}
	b.start = step.Barrier(b.ctx)
	if args.Create != "" {
		b.start = b.report(step, func(results map[string]string) error { return b.reportRotation(results["unlisted"]) })
	}
	return nil
}

// rotationMembers lists all of the stack's nodes (NAMES), its servers (KNOWN), and the servers that must be healthy (STAYING).
func (b *builder) rotationMembers() remote.Script {
	p := b.plan
	var names, staying, known []string
	for _, n := range p.nodes() {
		names = append(names, n.Name)
		if n.Server && n.stored != nil {
			known = append(known, n.stored.address())
		}
		if n.Server && !n.Offline && !p.joins(n) {
			staying = append(staying, n.stored.address())
		}
	}
	for _, stored := range p.leaving {
		if !p.isUnmanaged(stored.name) {
			names, known = append(names, stored.name), append(known, stored.address())
		}
	}
	return remote.Script{Lists: pulumi.StringArrayMap{
		"NAMES": pulumi.ToStringArray(names), "STAYING": pulumi.ToStringArray(staying), "KNOWN": pulumi.ToStringArray(known),
	}}
}

func (b *builder) reportRotation(unlisted string) error {
	if b.plan.undoesRotation() {
		return nil
	}
	if unlisted != "" {
		warning := fmt.Sprintf("these agents are not in the stack file, and keep a token that no longer works: %s. "+
			"They stay connected by their certificates; give each the output agentToken, and restart it", unlisted)
		if err := b.ctx.Log.Warn(warning, nil); err != nil {
			return err
		}
	}
	return b.ctx.Log.Warn("from now on, snapshots open only with the new token; after this update, put the output serverToken with those that you keep outside the stack", nil)
}

// addRevocation follows the servers' restarts. With a server offline the rotation stays under way, until that one has followed.
func (b *builder) addRevocation() error {
	p := b.plan
	b.cluster.FormerServerTokens = b.formerServerTokens()
	if p.tokens.Rotation.Epoch == 0 {
		return nil
	}
	for _, n := range p.servers {
		if n.Offline {
			continue
		}
		args := b.rotationStep(n.Name)
		if p.isRotating() {
			args.Create, args.Host = "revoke_tokens", b.serverHost(n)
			args.Script = b.library(n).FromHost().With(b.installValues(n)).With(b.rotationValues(n)).With(values(pulumi.StringMap{
				"NEEDS_READY": boolean(p.needsReady(n)), "SERVER_COUNT": number(p.serverCount()),
			}))
		}
		step, err := b.addStep(b.stepName(n.Name, "revoke-tokens"), b.serversDone, args)
		if err != nil {
			return err
		}
		b.serversDone = step.Barrier(b.ctx)
	}
	if p.isRotating() && slices.ContainsFunc(p.servers, func(n *nodePlan) bool { return n.Offline }) {
		return nil
	}
	step, err := b.addStep(b.name+"-rotated", b.serversDone, remote.StepArgs{Triggers: pulumi.Array{pulumi.Int(p.tokens.Rotation.Epoch)}, Once: true})
	if err != nil {
		return err
	}
	b.serversDone = step.Barrier(b.ctx)
	return nil
}
