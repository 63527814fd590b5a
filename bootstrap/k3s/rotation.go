package k3s

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/keelson/keelson/internal/k3sversion"
	"github.com/keelson/keelson/internal/sorted"
)

// This file plans a rotation of the tokens. docs/recovery.md describes the whole process.

// rotation is the last one that has begun. It is under way until the step k3s-rotated has its epoch.
type rotation struct {
	// Epoch moves on with each rotation, and with each undoing of one.
	Epoch int `json:"epoch"`
	// From holds the passwords that the rotation replaces.
	From passwords `json:"from"`
}

func (p *plan) isRotating() bool {
	epoch := p.tokens.Rotation.Epoch
	return epoch != 0 && (p.state.rotated == nil || p.state.rotated.Triggers[0] != fmt.Sprint(epoch))
}

// undoesRotation reports whether the last rotation leads back to the older passwords.
func (p *plan) undoesRotation() bool { return p.tokens.Number < p.tokens.Rotation.From.Number }

// shown spells a generation for a message. 0 is the same as none.
func shown(generation string) string { return cmp.Or(generation, "0") }

// planRotation starts a rotation for a new generation. If the edit is undone while one is under way, it rotates back.
func (p *plan) planRotation() error {
	wanted, from := p.args.TokenGeneration, p.tokens.Rotation.From
	switch {
	case wanted == p.tokens.Generation:
	case p.isRotating() && wanted == from.Generation:
		p.rotateTo(from)
	case p.isRotating():
		return refusal("k3s.tokenGeneration", "is %s, and the last change of it is unfinished; first run pulumi up with %s, or with %s to undo that",
			shown(wanted), shown(p.tokens.Generation), shown(from.Generation))
	case wanted == "" || !p.state.isInitialized():
		p.tokens.Generation = wanted
	default:
		if err := p.checkNewRotation(); err != nil {
			return err
		}
		p.rotateTo(passwords{Server: p.facts.newPassword(), Agent: p.facts.newPassword(), Number: p.tokens.Rotation.Epoch + 1, Generation: wanted})
	}
	return p.checkJoinsInRotation()
}

// rotateTo also keeps the password of a rotation that is undone: a snapshot may have been taken meanwhile.
func (p *plan) rotateTo(next passwords) {
	t := &p.tokens
	former := slices.Concat([]string{p.resolved(t.passwords).Server}, t.Former)
	t.Former = slices.DeleteFunc(former, func(password string) bool { return password == p.resolved(next).Server })
	t.Rotation = rotation{Epoch: t.Rotation.Epoch + 1, From: t.passwords}
	t.passwords = next
}

// firstMinorWithRotation is the first of which every release can rotate its token.
const firstMinorWithRotation = 29

func (p *plan) checkNewRotation() error {
	back := shown(p.tokens.Generation)
	if p.restoring {
		return refusal("k3s.tokenGeneration", "changes in the update that restores a snapshot; set it back to %s, and rotate afterwards", back)
	}
	for _, n := range p.servers {
		if n.Offline {
			return refusal("k3s.tokenGeneration", "changes while the server %s is offline, which could not start with its old token; "+
				"set it back to %s, and first repair, rebuild or remove that server", n.Name, back)
		}
		if !n.stored.hasJoined() {
			continue
		}
		if version := n.stored.installed().Values["VERSION"]; version != "" && k3sversion.Minor(version) < firstMinorWithRotation {
			return refusal("k3s.tokenGeneration", "changes while %s runs %s; set it back to %s, and first upgrade to v1.%d or later", n.Name, version, back, firstMinorWithRotation)
		}
	}
	return nil
}

// joins reports whether a server has to get the cluster's data from another.
func (p *plan) joins(n *nodePlan) bool {
	return n.Server && !n.Offline && (!p.state.holdsData(n.stored) || n.rebuilt || n.drain.leave)
}

// hasWantedToken reports whether a server was last started with the token that the cluster is to have.
func (p *plan) hasWantedToken(stored *storedNode) bool {
	if !stored.hasJoined() {
		return false
	}
	token := stored.installed().Values["TOKEN"]
	if unquoted, err := strconv.Unquote(token); err == nil {
		token = unquoted
	}
	return strings.HasSuffix(token, p.resolved(p.tokens.passwords).Server)
}

// checkJoinsInRotation refuses a join during a rotation until some server has restarted: a
// running server accepts only the token that it started with.
func (p *plan) checkJoinsInRotation() error {
	at := slices.IndexFunc(p.servers, p.joins)
	admits := func(n *nodePlan) bool { return !n.Offline && !p.joins(n) && p.hasWantedToken(n.stored) }
	if !p.isRotating() || p.restoring || at < 0 || slices.ContainsFunc(p.servers, admits) {
		return nil
	}
	return refusal("k3s.tokenGeneration", "is %s, and %s is to join while no other server has the tokens of that generation yet; "+
		"set it to %s for this update, and change it afterwards", shown(p.tokens.Generation), p.servers[at].Name, shown(p.tokens.Rotation.From.Generation))
}

// otherTokenServers returns the addresses of the servers that still have the old token, through which a server must not join.
func (p *plan) otherTokenServers(n *nodePlan) (addresses []string) {
	if !p.isRotating() || p.restoring || !p.joins(n) {
		return nil
	}
	for _, name := range sorted.Keys(p.state.nodes) {
		if stored := p.state.nodes[name]; stored.isServer() && !p.hasWantedToken(stored) {
			addresses = append(addresses, stored.address())
		}
	}
	return addresses
}

// tokenInputs restarts every node with rotated tokens, as K3s asks. It is empty for a cluster that has its first ones.
func (p *plan) tokenInputs() string {
	if p.tokens.Number == 0 {
		return ""
	}
	return fmt.Sprint(" tokens ", p.tokens.Number)
}
