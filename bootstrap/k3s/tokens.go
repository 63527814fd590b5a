package k3s

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/bootstrap/remote"
	"github.com/keelson/keelson/internal/k3stoken"
)

// A new stack generates two passwords and never changes them, as they also salt its fingerprints.
// If the cluster's tokens have other passwords, as after an adoption, a recovery or a rotation, those are in a second stash.

// passwords are those of the server and the agent token. An empty one stands for the stack's own.
type passwords struct {
	Server string `json:"server,omitempty"`
	Agent  string `json:"agent,omitempty"`
	// Number counts the rotations up to the one that made them.
	Number int `json:"number,omitempty"`
	// Generation is the Args.TokenGeneration that they stand for.
	Generation string `json:"generation,omitempty"`
}

// tokens holds the passwords that the cluster is to have, and all others that one of its snapshots may need.
type tokens struct {
	passwords
	// Former holds the server passwords that a rotation has replaced, the latest first.
	Former []string `json:"former,omitempty"`
	// Given is the password of the last Args.Token that was only meant to open a snapshot.
	Given    string   `json:"given,omitempty"`
	Rotation rotation `json:"rotation,omitzero"`
}

// chooseTokens lets Args.Token be corrected until a server has started with it. From then on it can only open a snapshot.
func (p *plan) chooseTokens() error {
	p.tokens = p.state.tokens
	var given k3stoken.Token
	if p.args.Token != "" {
		var err error
		if given, err = k3stoken.ParseServer(p.args.Token); err != nil {
			return refusal("k3s.token", "%v", err)
		}
	}
	switch {
	case p.isDrill() && !p.state.isInitialized():
		// With tokens of its own, nothing of a drill can join the original.
		p.tokens.Server, p.tokens.Given = "", given.Password
	case !p.state.isInitialized():
		p.tokens.Server = cmp.Or(given.Password, p.tokens.Server)
	case given.Password == "" || slices.Contains(p.snapshotPasswords(), given.Password):
	case p.restoring:
		p.tokens.Given = given.Password
	default:
		return refusal("k3s.token", "is not a token that this cluster has or had, and an edit of it rotates nothing; "+
			"set it back or remove it, and change k3s.tokenGeneration for new tokens")
	}
	return p.planRotation()
}

// resolved replaces each empty password with the one that the stack has generated.
func (p *plan) resolved(pair passwords) passwords {
	pair.Server, pair.Agent = cmp.Or(pair.Server, p.facts.ownServerPassword), cmp.Or(pair.Agent, p.facts.salt)
	return pair
}

// snapshotPasswords returns those that may open a snapshot, the likeliest first.
func (p *plan) snapshotPasswords() []string {
	all := slices.Concat([]string{p.resolved(p.tokens.passwords).Server, p.tokens.Given}, p.tokens.Former)
	if !p.state.isInitialized() && p.tokens.Given != "" {
		return []string{p.tokens.Given}
	}
	return slices.DeleteFunc(all, func(password string) bool { return password == "" })
}

// gatherTokenFacts uses a fixed text for new passwords in a preview, so that the preview is the same for every operator.
func (b *builder) gatherTokenFacts(p *plan) (err error) {
	p.facts.newPassword = rand.Text
	if b.ctx.DryRun() {
		p.facts.newPassword = func() string { return "made-by-the-update" }
	}
	p.facts.ownServerPassword, err = await[string](b.ctx, b.serverPassword)
	return err
}

func secret(text string) pulumi.StringOutput {
	return pulumi.ToSecret(pulumi.String(text)).(pulumi.StringOutput)
}

// plainToken matches the passwords that Keelson makes, and any token that YAML cannot take for something else.
var plainToken = regexp.MustCompile(`^([A-Z2-7]{26}|[A-Za-z][\w:.-]{5,}\w)$`)

// tokenInYAML quotes a password that someone else has chosen, such as 0123 or "a #b".
func tokenInYAML(token string) string {
	if plainToken.MatchString(token) {
		return token
	}
	return strconv.Quote(token)
}

// formerServerTokens is nil for a cluster that has never been rotated.
func (b *builder) formerServerTokens() (former pulumi.StringArray) {
	for _, password := range b.plan.tokens.Former {
		former = append(former, pulumi.Sprintf("K10%s::server:%s", b.cluster.ID, secret(password)))
	}
	return former
}

// addTokens stores the passwords before any host gets them.
func (b *builder) addTokens() error {
	orOwn := func(password string, own pulumi.StringOutput) pulumi.StringOutput {
		if password == "" {
			return own
		}
		return secret(password)
	}
	b.serverToken = orOwn(b.plan.tokens.Server, b.serverPassword)
	b.agentToken = orOwn(b.plan.tokens.Agent, b.agentPassword)
	if b.plan.state.id != "" {
		// Use the stored ID. If it were unknown, a preview would plan to reinstall everything in the cluster.
		b.setID(pulumi.String(b.plan.state.id).ToStringOutput())
	}
	text, _ := json.Marshal(b.plan.tokens) // Text and numbers cannot fail.
	if string(text) == "{}" {
		return nil
	}

	name, wanted := b.name+"-tokens", secret(string(text))
	stash, err := pulumi.NewStash(b.ctx, name, &pulumi.StashArgs{Input: wanted},
		pulumi.Parent(b.cluster), pulumi.AdditionalSecretOutputs([]string{"input", "output"}))
	if err != nil {
		return fmt.Errorf("registering %s: %w", name, err)
	}
	b.start = allOf(b.start, remote.NewBarrier(b.ctx, name, stash, []pulumi.Output{stash.Input}, []pulumi.Output{wanted}))
	return nil
}
