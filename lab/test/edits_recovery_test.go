//go:build lab

package test

import (
	"errors"
	"slices"
	"strings"

	model "github.com/keelson/keelson/lab/internal/edits"
)

// tokenRecord is what the tokens are checked against.
type tokenRecord struct {
	// seen holds the server token after each update that has succeeded.
	seen []string
	// mayDiffer says that an update since then has had another tokenGeneration.
	mayDiffer bool
}

// startNewStack keeps nothing of the stack but its server token.
func (c *editedCluster) startNewStack() {
	c.t.Helper()
	c.overrides["k3s.token"] = c.outputs().ServerToken
	c.loseState()
}

// checkTokens checks, after exit 0, that the tokens changed only for a new tokenGeneration, and that each server uses those in the outputs.
func (c *editedCluster) checkTokens(f model.File, hosts map[string]hostState) error {
	var broken brokenRules
	out, seen := c.outputs(), c.tokens.seen
	if len(seen) > 0 {
		// Generations only grow, so a smaller one is an undo.
		broken.require(f.TokenGeneration <= c.healthy.TokenGeneration || !slices.Contains(seen, out.ServerToken), "the server token has not been rotated")
		broken.require(c.tokens.mayDiffer || out.ServerToken == seen[len(seen)-1], "the server token has changed unasked")
	}
	for _, address := range c.runningServers(f) {
		broken.require(slices.Equal(strings.Fields(string(hosts[address].Tokens)), []string{out.ServerToken, out.AgentToken}),
			"the server at %s runs with other tokens than those of the outputs", address)
	}
	c.tokens = tokenRecord{seen: append(seen, out.ServerToken)}
	return errors.Join(broken...)
}

// checkSnapshotTaken requires a snapshot for an upgrade or a change of etcd's members that starts from a healthy cluster.
func (c *editedCluster) checkSnapshotTaken(step model.Step, result updateResult) error {
	isSame := func(a, b model.Node) bool { return installation(a) == installation(b) && a.Host == b.Host }
	changes := step.File.Version != c.healthy.Version || !slices.EqualFunc(step.File.Servers(), c.healthy.Servers(), isSame)
	isPlain := len(c.objects) > 0 && step.Fault == model.NoFault && step.FollowUp == "" && step.File.Restore == ""
	if changes && isPlain && !tookSnapshot.MatchString(result.printed) {
		return errors.New("no snapshot was taken before the servers changed")
	}
	return nil
}
