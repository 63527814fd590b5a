package k3s

import (
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/bootstrap/remote"
	"github.com/keelson/keelson/internal/mocks"
	"github.com/keelson/keelson/internal/sorted"
)

var errNoRoute = errors.New("no route to host")

// planAfter makes the plan that follows an update, as the builder does.
func planAfter(t *testing.T, last *mocks.World, args Args, unreachable map[string]error) *plan {
	t.Helper()
	args.fillDefaults()
	p, err := newPlan(args, stateOf(t, last))
	require.NoError(t, err)
	require.NoError(t, p.check())
	p.facts = facts{salt: agentPassword, authorizedKeys: []string{}, unreachable: unreachable}
	p.updateRecord()
	p.order()
	return p
}

// describePlan lists the nodes that change in their order, each with how it is taken out of service, and then those that leave.
func describePlan(p *plan) string {
	var words []string
	for _, n := range p.nodes() {
		if !n.changes {
			continue
		}
		word := n.Name
		for _, action := range []struct {
			name    string
			applies bool
		}{{"+evict", n.drain.evict}, {"+leave", n.drain.leave}, {"+uninstall", n.drain.uninstall}} {
			if action.applies {
				word += action.name
			}
		}
		words = append(words, word)
	}
	for _, stored := range p.leaving {
		words = append(words, "-"+stored.name)
	}
	return strings.Join(words, " ")
}

func TestPlanOfAnEdit(t *testing.T) {
	args := newArgs(3, 2)
	running := initialized(t, args)
	for name, c := range map[string]struct {
		edits      []edit
		dead       string
		want, lead string
	}{
		"nothing":                        {nil, "", "", "s1"},
		"a label":                        {[]edit{onNode("a1", func(n *Node) { n.Labels = map[string]string{"a": "b"} })}, "", "", "s1"},
		"a setting":                      {[]edit{set("a2", "debug", true)}, "", "a2", "s1"},
		"an upgrade":                     {[]edit{upgrade}, "", "s1+evict s2+evict s3+evict a1+evict a2+evict", "s1"},
		"new nodes join an upgrade last": {[]edit{upgrade, add("a0", 20, false), add("s0", 10, true)}, "", "s1+evict s2+evict s3+evict s0 a1+evict a2+evict a0", "s1"},
		"a rebuilt lead stays the lead":  {[]edit{rebuild("s1")}, "", "s1+evict+leave", "s1"},
		"a dead server is rebuilt first": {[]edit{rebuild("s2"), rebuild("s3")}, "s3", "s3+evict+leave s2+evict+leave", "s1"},
		"a renamed server":               {[]edit{rename("s2", "s9")}, "", "s9+evict+leave -s2", "s1"},
		"a moved agent":                  {[]edit{move("a1", 29)}, "", "a1+evict+uninstall", "s1"},
		"three servers become one":       {[]edit{remove("s2"), remove("s3")}, "", "-s2 -s3", "s1"},
		"the lead leaves":                {[]edit{remove("s1")}, "", "-s1", "s2"},
		"the lead is offline":            {[]edit{markOffline("s1")}, "", "s1", "s2"},
		"a restore":                      {[]edit{restore}, "", "s1 s2 s3 a1 a2", "s1"},
	} {
		t.Run(name, func(t *testing.T) {
			p := planAfter(t, running, args.edited(c.edits...), map[string]error{c.dead: errNoRoute})
			assert.Equal(t, c.want, describePlan(p))
			assert.Equal(t, c.lead, p.lead.Name)
		})
	}
}

func TestTheServerThatHasFailedIsRepairedFirst(t *testing.T) {
	args := newArgs(3, 1)
	failed := upFailingAt(t, initialized(t, args), args.edited(set("s3", "debug", true)), "k3s-s3-apply")
	p := planAfter(t, failed, args.edited(set("s1", "debug", true)), nil)
	assert.Equal(t, "s3 s1", describePlan(p))
}

func TestOnlyTheHostsThatAnEditConcernsAreProbed(t *testing.T) {
	args := newArgs(3, 2)
	running := initialized(t, args)
	for want, change := range map[string]edit{
		"":         add("a3", 23, false),
		"a1":       rebuild("a1"),
		"a2":       remove("a2"),
		"s1 s2 s3": rebuild("s2"),
	} {
		p := planAfter(t, running, args.edited(change), nil)
		assert.Equal(t, want, strings.Join(sorted.Keys(p.toProbe()), " "))
	}
}

func TestALeavingHostIsUninstalledUnlessItIsDead(t *testing.T) {
	args := newArgs(1, 2)
	running := initialized(t, args)
	shrunk := args.edited(remove("a2"))

	p := planAfter(t, running, shrunk, nil)
	assert.False(t, p.abandons(p.leaving[0]))
	assert.Contains(t, strings.Join(p.warnings(), "\n"), "host of a2, which deletes its local-path volumes")

	p = planAfter(t, running, shrunk, map[string]error{"a2": errNoRoute})
	assert.True(t, p.abandons(p.leaving[0]))
	assert.Contains(t, strings.Join(p.warnings(), "\n"), "host of a2 at 10.0.0.22 does not answer")
}

func TestAReinstalledHostNeedsANewGeneration(t *testing.T) {
	args := newArgs(1, 1)
	running := initialized(t, args)
	reinstalled := map[string]error{"a1": remote.ErrHostKey}
	require.ErrorContains(t, planAfter(t, running, args.edited(upgrade), reinstalled).checkHostKeys(), "raise its generation")
	assert.NoError(t, planAfter(t, running, args.edited(upgrade, rebuild("a1")), reinstalled).checkHostKeys())
}

func TestCheck(t *testing.T) {
	args := newArgs(1, 1)
	state := stateOf(t, initialized(t, args))
	for name, c := range map[string]struct {
		edits   []edit
		refusal string
	}{
		"a downgrade":                {[]edit{func(a *Args) { a.Version = "v1.36.4+k3s1" }}, "cannot go back"},
		"a skipped minor release":    {[]edit{func(a *Args) { a.Version = "v1.38.0+k3s1" }}, "go to v1.37 first"},
		"encryption turned on":       {[]edit{set("s1", "secrets-encryption", true)}, "k3s.serverConfig.secrets-encryption"},
		"a default spelt out":        {[]edit{set("s1", "flannel-backend", "vxlan")}, ""},
		"another role":               {[]edit{onNode("a1", func(n *Node) { n.Server = true })}, "rename it too"},
		"a new node that is dead":    {[]edit{add("a2", 22, false), markOffline("a2")}, "has never joined"},
		"an address that is taken":   {[]edit{move("a1", 29), add("a2", 21, false)}, "which the machine of a1 still has"},
		"the only server rebuilt":    {[]edit{rebuild("s1")}, "k3s.restore: is missing"},
		"the only server renamed":    {[]edit{rename("s1", "s2")}, "k3s.restore: is missing"},
		"the only server moved":      {[]edit{move("s1", 19)}, "k3s.restore: is missing"},
		"rebuilt from a snapshot":    {[]edit{rebuild("s1"), restore}, ""},
		"protected, from a snapshot": {[]edit{rebuild("s1"), restore, protect}, "keelson:protect"},
	} {
		t.Run(name, func(t *testing.T) {
			edited := args.edited(c.edits...)
			edited.Previous = state
			if _, err := Check(edited); c.refusal == "" {
				assert.NoError(t, err)
			} else {
				assert.ErrorContains(t, err, c.refusal)
			}
		})
	}
}

func TestTheBucketKeepsEachServersSnapshots(t *testing.T) {
	settings := map[string]any{"etcd-s3": true, "etcd-snapshot-retention": 28}
	assert.Equal(t, "84", s3Retention(settings, version, 3))
	assert.Equal(t, "28", s3Retention(settings, "v1.33.4+k3s1", 1))
	assert.Empty(t, s3Retention(settings, "v1.33.3+k3s1", 3), "that release lacks the flag")
	assert.Empty(t, s3Retention(map[string]any{"etcd-s3": true, "etcd-s3-retention": 7}, version, 3), "the user's own value holds")
	assert.Empty(t, s3Retention(nil, version, 3))
}
