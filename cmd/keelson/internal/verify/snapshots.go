package verify

import (
	"cmp"
	"fmt"
	slashpath "path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/keelson/keelson/cmd/keelson/internal/checklist"
	"github.com/keelson/keelson/internal/installation"
	"github.com/keelson/keelson/stacks/config"
)

const (
	// defaultSnapshotDir is the only folder that K3s makes, with its first snapshot. It is relative to the server's working directory.
	defaultSnapshotDir = "db/snapshots"
	defaultSchedule    = "0 */12 * * *"
	// uploadTimeout is how long K3s allows for an upload.
	uploadTimeout = 5 * time.Minute
)

// snapshots is what a server has in its folder, and sees in its bucket.
type snapshots struct {
	folderIsMissing bool
	// newest is zero where there is none.
	newest snapshot
	// isBucketListed is false if the bucket did not answer.
	isBucketListed bool
	inBucket       []snapshot
}

// snapshot is a snapshot's name and time. The time is from the server's own clock.
type snapshot struct {
	name  string
	taken time.Time
}

// snapshotPolicy is what the stack file asks of a server.
type snapshotPolicy struct {
	schedule          string
	isOff, usesBucket bool
}

func (o *observations) snapshotPolicy(server string) snapshotPolicy {
	wanted := o.desired[server]
	files := []installation.File{{Content: wanted.Config}, {Content: wanted.Overrides}}
	for _, file := range wanted.Host.Files {
		if slashpath.Dir(file.Path) == dropInFolder && slices.Contains([]string{".yaml", ".yml"}, slashpath.Ext(file.Path)) {
			files = append(files, installation.File{Content: string(file.Content)})
		}
	}
	settings, _ := installation.FromFiles(files...) // The check of the settings reports a file that does not parse.
	isOff := settings.Text("etcd-disable-snapshots") == "true"
	return snapshotPolicy{
		schedule:   cmp.Or(settings.Text("etcd-snapshot-schedule-cron"), defaultSchedule),
		isOff:      isOff,
		usesBucket: !isOff && settings.Text("etcd-s3") == "true",
	}
}

func (o *observations) snapshotDir(server config.Node) string {
	dir := cmp.Or(o.cfg.SnapshotDir(server), defaultSnapshotDir)
	if !slashpath.IsAbs(dir) {
		return slashpath.Join(cmp.Or(server.DataDir, config.DefaultDataDir), "server", dir)
	}
	return dir
}

const snapshotRemedy = "Run `k3s etcd-snapshot save` on the server, which takes one now or says why it cannot. `journalctl -u k3s` has the scheduled ones' errors."

func (o *observations) checkSnapshots() (results checklist.List) {
	for _, server := range o.cfg.Servers() {
		result, dir, policy := checklist.Of("snapshot", server.Name), o.snapshotDir(server), o.snapshotPolicy(server.Name)
		h, exists := o.hosts[server.Name]
		switch {
		case policy.isOff:
			result = result.OK("the stack file turns them off")
		case !exists || h.err != nil:
			result = result.Skip(notReached)
		case h.snapshots.folderIsMissing && o.cfg.SnapshotDir(server) != "":
			result = result.Fail(fmt.Sprintf("the folder %s is missing, so K3s saves no snapshot, and uploads none", dir),
				"Check that its disk is mounted. Then run `mkdir -p -m 700 FOLDER` and `k3s etcd-snapshot save` on the server.")
		default:
			result = o.checkAge(result, server.Name, dir, h.snapshots.newest)
		}
		results = append(results, result)
		if policy.usesBucket {
			results = append(results, o.checkBucket(server.Name))
		}
	}
	return results
}

// snapshotName splits the timestamp off a snapshot's name. The rest ends in the server's name.
var snapshotName = regexp.MustCompile(`^(.*)-\d+(\.zip)?$`)

// checkBucket accepts a snapshot from any of the stack's servers: K3s prunes them together, and one is enough for a restore.
func (o *observations) checkBucket(server string) checklist.Result {
	result := checklist.Of("snapshot", server+"/s3")
	h, exists := o.hosts[server]
	switch {
	case !exists || h.err != nil:
		return result.Skip(notReached)
	case !h.snapshots.isBucketListed && h.service != "active":
		return result.Skip("K3s is not running")
	case !h.snapshots.isBucketListed:
		return result.Fail("K3s cannot list the bucket", "Run `k3s etcd-snapshot ls` on the server, which says why. Check k3s.snapshots.s3, and that the server can reach the endpoint.")
	}
	var newest snapshot
	for _, candidate := range h.snapshots.inBucket {
		stem := snapshotName.ReplaceAllString(candidate.name, "$1")
		isOurs := slices.ContainsFunc(o.cfg.Servers(), func(n config.Node) bool { return strings.HasSuffix(stem, "-"+n.Name) })
		if isOurs && candidate.taken.After(newest.taken) {
			newest = candidate
		}
	}
	return o.checkAge(result, server, "the bucket", newest)
}

// checkAge counts the scheduled runs that have passed without a snapshot. K3s does not catch up on a run that it missed during a restart.
func (o *observations) checkAge(result checklist.Result, server, place string, newest snapshot) checklist.Result {
	h, policy := o.hosts[server], o.snapshotPolicy(server)
	schedule, err := cron.ParseStandard(policy.schedule)
	if err != nil {
		return result.Fail(fmt.Sprintf("the schedule %q is not a cron expression", policy.schedule), "Correct etcd-snapshot-schedule-cron.")
	}
	if h.now.IsZero() || h.zone == nil || h.k3s == nil {
		return result.Skip("the server did not report its clock, or when K3s started")
	}
	next := func(after time.Time) time.Time { return schedule.Next(after.In(h.zone)) }
	// missedSince reports whether a run has been due since then, and has had time to finish.
	missedSince := func(then time.Time) bool {
		due := next(then)
		return !then.IsZero() && !due.IsZero() && h.now.Sub(due) > min(uploadTimeout, next(due).Sub(due))
	}
	started, joined := h.k3s.Unit.Started, o.api.nodes[server].Metadata.CreationTimestamp
	if newest.name == "" {
		none := fmt.Sprintf("none in %s, though the schedule is %q", place, policy.schedule)
		switch {
		case missedSince(started):
			return result.Fail(none, snapshotRemedy)
		case missedSince(joined):
			return result.Warn(none+"; none has been due since K3s started", snapshotRemedy)
		}
		return result.OK("none in " + place + " yet, and none has been due")
	}
	found := fmt.Sprintf("the newest is %s old: %s in %s", describeAge(h.now.Sub(newest.taken)), newest.name, place)
	overdue := fmt.Sprintf("%s; the schedule is %q", found, policy.schedule)
	switch {
	case !missedSince(newest.taken):
		return result.OK(found)
	case missedSince(started) || missedSince(next(newest.taken)):
		return result.Fail(overdue, snapshotRemedy)
	}
	return result.Warn(overdue+", and one run before K3s started was missed", snapshotRemedy)
}

// parseZone prefers the zone's name, which accounts for daylight saving time, to the current offset.
func parseZone(offset, name string) *time.Location {
	if zone, err := time.LoadLocation(name); err == nil && name != "" {
		return zone
	}
	today, err := time.Parse("-0700", offset)
	if err != nil {
		return nil
	}
	_, seconds := today.Zone()
	return time.FixedZone(offset, seconds)
}

func describeAge(age time.Duration) string {
	const day = 24 * time.Hour
	if age >= 2*day {
		return fmt.Sprintf("%d days", age/day)
	}
	age = max(age, 0)
	return fmt.Sprintf("%dh%02dm", age/time.Hour, age%time.Hour/time.Minute)
}
