package k3s

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/components/machine"
	"github.com/keelson/keelson/internal/mocks"
)

// previewed returns the summary's lines below its heading, without their numbers.
// It takes them from an update, as the SDK's mock cannot decode the unknown secrets in most previews.
func previewed(t *testing.T, last *mocks.World, args Args) (lines []string) {
	t.Helper()
	var summary string
	require.NoError(t, last.Next().Run(func(ctx *pulumi.Context) error {
		cluster, err := NewCluster(ctx, "k3s", args)
		if err == nil {
			summary = cluster.builder.plan.summary(cluster.builder.restartOf)
		}
		return err
	}))
	if summary == "" {
		return nil
	}
	for i, line := range strings.Split(strings.TrimPrefix(summary, "Nodes, in this order:\n"), "\n") {
		lines = append(lines, strings.TrimPrefix(line, fmt.Sprintf("  %d. ", i+1)))
	}
	return lines
}

func TestAPreviewSaysWhatHappensToTheNodes(t *testing.T) {
	args := newArgs(3, 3)
	running := initialized(t, args)
	for name, c := range map[string]struct {
		edits []edit
		want  []string
	}{
		"nothing": {},
		"a label": {edits: []edit{onNode("a1", func(n *Node) { n.Labels = map[string]string{"a": "b"} })}},
		"an upgrade": {[]edit{upgrade, func(a *Args) { a.MaxUnavailable = 2 }}, []string{
			"s1, s2, s3 (one at a time): drain, upgrade and restart K3s", "a1, a2, a3 (2 at a time): drain, upgrade and restart K3s",
		}},
		"a setting": {[]edit{set("a2", "debug", true)}, []string{"a2: restart K3s"}},
		"a taint":   {[]edit{onNode("a2", func(n *Node) { n.Taints = []string{"a:NoSchedule"} })}, []string{"a2: update without a restart"}},
		"a swap": {[]edit{add("a4", 24, false), remove("a1"), add("s4", 14, true), remove("s3")}, []string{
			"s4: join as server", "a4: join as agent", "a1, s3: drain, leave the cluster, uninstall K3s",
		}},
		"a rebuilt server": {[]edit{rebuild("s2")}, []string{"s2: drain, leave etcd, reinstall K3s, rejoin"}},
		"a move":           {[]edit{move("a1", 29)}, []string{"a1: drain, move to another host, rejoin"}},
		"a rename":         {[]edit{rename("a1", "a9")}, []string{"a9: drain, reinstall K3s on the host of a1, join as agent"}},
		"a patch":          {[]edit{onNode("a3", func(n *Node) { n.Upkeep.Patch = "1" })}, []string{"a3: drain, upgrade packages, reboot if needed"}},
		"a reboot":         {[]edit{onNode("s3", func(n *Node) { n.Upkeep.Reboot = "1" })}, []string{"s3: drain, reboot"}},
		"offline":          {[]edit{markOffline("a1")}, []string{"a1: offline, so left as it is"}},
		"a restore": {[]edit{restore}, []string{
			"s1: stop all servers, restore the snapshot", "s2, s3 (one at a time): rejoin", "a1, a2, a3 (one at a time): restart K3s",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			edited := args.edited(c.edits...)
			assert.Equal(t, c.want, previewed(t, running, edited))
			assert.Empty(t, previewed(t, up(t, running, edited), edited), "once it is applied")
		})
	}
}

func TestAPreviewOfANewCluster(t *testing.T) {
	assert.Equal(t, []string{"s1: start a new cluster", "s2, s3 (one at a time): join as server", "a1, a2: join as agent"},
		previewed(t, &mocks.World{}, newArgs(3, 2)))
}

func TestAPreviewTellsOfAnUpdateThatHasFailedAndIsUndone(t *testing.T) {
	args := newArgs(1, 2)
	failed := upFailingAt(t, initialized(t, args), args.edited(set("a1", "debug", true)), "k3s-a1-apply")
	assert.Equal(t, []string{"a1: finish the last update, restart K3s if needed"}, previewed(t, failed, args))
}

func TestAPreviewTellsARebootFromANewMachine(t *testing.T) {
	onVM := func(restart, replace string) edit {
		return onNode("a1", func(n *Node) {
			n.Borrowed, n.ID, n.Shape = false, pulumi.String("vm-"+replace), restart+replace
			n.Keys = machine.Keys{Restart: map[string]string{"memory": restart}, Replace: map[string]string{"image": replace}}
		})
	}
	args := newArgs(1, 1).edited(onVM("2", "12"))
	running := initialized(t, args)
	assert.Equal(t, []string{"a1: drain, reboot"}, previewed(t, running, args.edited(onVM("4", "12"))))
	assert.Equal(t, []string{"a1: drain, replace the machine, rejoin"}, previewed(t, running, args.edited(onVM("2", "13"))))
	assert.Equal(t, []string{"a1: drain, leave the cluster, delete the machine"}, previewed(t, running, args.edited(remove("a1"))))
}

func TestALongSummaryIsCut(t *testing.T) {
	lines := make([]summaryLine, 25)
	assert.True(t, strings.HasSuffix(formatSummary(lines), "\n  20. : \n  and 5 more lines"))
}
