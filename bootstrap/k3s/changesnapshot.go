package k3s

import (
	_ "embed"
	"fmt"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/bootstrap/remote"
)

// Before an update changes any server, one step takes a snapshot of the cluster as it is.

//go:embed changesnapshot.sh
var changeSnapshotSource string

const defaultSnapshotsBeforeChanges = 5

// snapshotRecord requests a snapshot. The request is met once the snapshot step has run with this epoch.
type snapshotRecord struct {
	Epoch string `json:"epoch"`
	// Of is the fingerprint of the servers before the change.
	Of string `json:"of"`
}

func serversFingerprint(names []string, records map[string]nodeRecord) string {
	entries := map[string]string{}
	for _, name := range names {
		entries[name] = records[name].Fingerprint
	}
	return fingerprint(fmt.Sprint(entries))
}

func (p *plan) snapshotsToKeep() int {
	switch {
	case p.isDrill():
		return 0
	case p.args.SnapshotsBeforeChanges == nil:
		return defaultSnapshotsBeforeChanges
	}
	return *p.args.SnapshotsBeforeChanges
}

// takenSnapshot returns the epoch of the last one.
func (s *PreviousState) takenSnapshot() string {
	if s.snapshot == nil {
		return ""
	}
	return s.snapshot.Triggers[0]
}

// recordSnapshot requests no snapshot when a failed update is only repeated. Nor does it in a
// restore, where retention could delete the snapshot to be restored.
func (p *plan) recordSnapshot() snapshotRecord {
	old := p.state.record
	var names []string
	for _, n := range p.servers {
		names = append(names, n.Name)
	}
	was, is := serversFingerprint(old.Servers, old.Nodes), serversFingerprint(names, p.record.Nodes)
	hasUpkeep := func(n *nodePlan) bool { return n.changes && len(n.record.Upkeep.ids()) > 0 }
	changes := was != is || slices.ContainsFunc(p.servers, func(n *nodePlan) bool { return hasUpkeep(n) && !n.unfinished })
	if len(old.Servers) == 0 {
		// An earlier release has stored no fingerprints.
		changes = slices.ContainsFunc(p.servers, func(n *nodePlan) bool { return n.drain.evict || p.joins(n) })
	}
	isDue := old.Snapshot.Epoch != p.state.takenSnapshot()
	switch {
	case isDue && is == old.Snapshot.Of && !slices.ContainsFunc(p.servers, hasUpkeep):
		// The edit was undone before any server changed, so drop the request: a snapshot that keeps failing must not block the undo.
		return snapshotRecord{Epoch: p.state.takenSnapshot()}
	case isDue || !changes || !p.state.isInitialized() || p.restoring || p.snapshotsToKeep() == 0:
		return old.Snapshot
	}
	return snapshotRecord{Epoch: fingerprint(old.Snapshot.Epoch + is), Of: was}
}

// serverToRunOn returns a listed server that holds the cluster's data and answers, the lead first. It is nil where there is none.
func (p *plan) serverToRunOn() *nodePlan {
	var rebuilt *nodePlan
	for _, n := range slices.Concat([]*nodePlan{p.lead}, p.servers) {
		switch {
		case n.Offline || !p.state.holdsData(n.stored) || !p.answers(n.stored):
		case !p.joins(n):
			return n
		case rebuilt == nil:
			rebuilt = n
		}
	}
	return rebuilt
}

// addChangeSnapshot makes all work on the nodes wait for the snapshot.
func (b *builder) addChangeSnapshot() error {
	p := b.plan
	epoch := p.record.Snapshot.Epoch
	if epoch == "" {
		return nil
	}
	args := remote.StepArgs{Subject: "the cluster", Triggers: pulumi.Array{pulumi.String(epoch)}, Once: true, Public: true}
	isDue := epoch != p.state.takenSnapshot() && !p.restoring && p.snapshotsToKeep() > 0
	if n := p.serverToRunOn(); isDue && n != nil {
		args.Create, args.Host = "snapshot_before_change", n.stored.onHost().Login.AsHost()
		args.Script = b.onServer(kubeSource, etcdSource, changeSnapshotSource).With(remote.Script{
			Values: pulumi.StringMap{"ADDRESS": pulumi.String(n.stored.address()), "KEEP": number(p.snapshotsToKeep())},
			Lists:  pulumi.StringArrayMap{"APIS": append(pulumi.StringArray{pulumi.String(n.stored.address())}, b.staying(n)...)},
		})
	}
	step, err := b.addStep(b.name+"-snapshot", b.start, args)
	if err != nil {
		return err
	}
	b.start = step.Barrier(b.ctx)
	if isDue {
		b.start = b.report(step, b.reportSnapshot)
	}
	return nil
}

func (b *builder) reportSnapshot(results map[string]string) error {
	if results["snapshot"] == "" {
		return b.ctx.Log.Warn("no snapshot was taken before this change, as no server has etcd's quorum; the change may be what repairs that", nil)
	}
	taken := fmt.Sprintf("took the snapshot %s on the server at %s", results["snapshot"], results["server"])
	if results["not-uploaded"] != "" {
		return b.ctx.Log.Warn(taken+", but could not upload it; check k3s.snapshots.s3, and see 'journalctl -u k3s' there", nil)
	}
	return b.ctx.Log.Info(taken, nil)
}

// report logs a step's results before the update goes on. A preview has none.
func (b *builder) report(step *remote.Step, log func(results map[string]string) error) barrier {
	done := step.Barrier(b.ctx)
	if b.ctx.DryRun() {
		return done
	}
	return b.later(done, func() (barrier, error) { return done, log(step.AwaitResults(b.ctx)) })
}
