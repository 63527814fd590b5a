package k3s

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/bootstrap/host"
	"github.com/keelson/keelson/bootstrap/remote"
	"github.com/keelson/keelson/internal/summary"
)

// The preflight step only reports facts, and the program checks them before the host is changed. So the step of an unfit host succeeds
// and is stored too. It runs again in each update until the host has been prepared.

var (
	//go:embed preflight-bundle.sh
	preflightBundleSource string
	//go:embed preflight-disk.sh
	preflightDiskSource string
)

// preparedInstall is the label of the installation for which the node's host was last prepared.
func (n *storedNode) preparedInstall() string {
	if n == nil || n.prepare == nil {
		return ""
	}
	return n.prepare.Values["LIFE"]
}

// awaitsPrepare reports whether no prepare step has followed the stored preflight.
func (n *storedNode) awaitsPrepare() bool {
	switch {
	case n == nil:
		return false
	case !host.HasFacts(n.preflight.Results):
		return n.prepare == nil && n.apply == nil
	}
	return n.preflight.Values["FOLLOWS"] == n.preparedInstall()
}

// keepsPreflight reports whether the stored step is of this machine, generation and role.
func (n *nodePlan) keepsPreflight(machineID string) bool {
	return n.stored != nil && slices.Equal(n.stored.preflight.Triggers, []string{machineID, strconv.Itoa(n.Generation), n.role()})
}

func (n *nodePlan) runsPreflight(machineID string) bool {
	return !n.keepsPreflight(machineID) || n.stored.awaitsPrepare()
}

// addPreflight has the host report its facts, and pins its key.
func (b *builder) addPreflight(n *nodePlan, after barrier) (err error) {
	steps, target := b.steps[n.Name], b.hostOf(n)
	steps.machineID = n.ID.ToStringOutput().ApplyT(n.checkMachine).(pulumi.StringOutput)
	script := b.preflightScript(n)
	script.Values["HOST_KEY"] = b.shownHostKey(n, target, after)
	// No script reads these two. The next plan does.
	if install := n.stored.preparedInstall(); install != "" {
		script.Values["FOLLOWS"] = pulumi.String(install)
	}
	if n.stored.awaitsPrepare() {
		script.Values["ATTEMPT"] = pulumi.String(fingerprint(n.stored.preflight.Values["ATTEMPT"]))
	}
	steps.preflight, err = b.addStep(b.stepName(n.Name, "preflight"), after, remote.StepArgs{
		Host:     target,
		Script:   script,
		Subject:  n.Name,
		Create:   "preflight",
		Triggers: preflightTriggers(n.Node, steps.machineID),
		Once:     !n.stored.awaitsPrepare(),
		Public:   true,
	})
	if err != nil {
		return err
	}
	if target.HostKey == nil {
		target.HostKey = steps.preflight.Result("host-key")
	}
	steps.host, b.cluster.Hosts[n.Name] = target, target
	steps.installID = pulumi.All(steps.preflight.ResultOr("life", ""), steps.preflight.InstanceID()).
		ApplyT(func(ids []any) string { return cmp.Or(ids[0].(string), ids[1].(string)) }).(pulumi.StringOutput)
	return nil
}

const onlyServerProblem = "It is the only server, and a new installation has none of the cluster's data. " +
	"Name a snapshot in k3s.restore, or run pulumi destroy to start afresh."

func (b *builder) preflightScript(n *nodePlan) remote.Script {
	// A server's machine may still be starting.
	patience := 5
	if slices.ContainsFunc(b.plan.servers, func(server *nodePlan) bool { return !server.Borrowed }) {
		patience = int(b.args.Timeout.Seconds())
	}
	script := host.Inspection(n.Machine, b.plan.flannelModule()).With(b.ownerValues(n)).With(b.releaseValues()).With(remote.Script{
		Sources: []string{ownerSource, releaseSource, preflightSource},
		Values: pulumi.StringMap{
			"PATIENCE":     number(patience),
			"POD_CIDR":     pulumi.String(b.args.PodCIDR.String()),
			"SERVICE_CIDR": pulumi.String(b.args.ServiceCIDR.String()),
		},
		Lists: pulumi.StringArrayMap{"SERVERS": b.serversToReach(n)},
	})
	// It holds no secret, and the state keeps a copy for each node.
	script.Unfiltered = true
	if n.adopts() {
		script.Sources = append(script.Sources, preflightAdoptSource)
	}
	if n.Container {
		script.Values["OWN_SNAPSHOTTER"] = boolean(n.hasOwnSnapshotter())
	}
	if n == b.plan.onlyDataHolder && !b.plan.restoring {
		script.Values["ONLY_SERVER"] = pulumi.String(onlyServerProblem)
	}
	if n.DataDir != "" {
		script.Values["DATA_DIR"] = pulumi.String(n.DataDir)
	}
	if disk, isOnDisk := n.diskUnder(n.dataDir()); isOnDisk {
		script.Sources = append(script.Sources, preflightDiskSource)
		script.Values["DATA_DEVICE"] = pulumi.String(disk.Device)
	}
	if b.args.AirgapImages {
		script.Sources = append(script.Sources, airgapSource, preflightBundleSource)
	}
	switch proxy := b.plan.proxy(n); {
	case proxy.HasLogin():
		// This step is stored unencrypted, so it gets no password. The prepare step finds out instead.
		script.Values["SKIP_DOWNLOADS"] = boolean(true)
	case proxy != nil:
		script = script.With(remote.Script{Sources: proxy.Sources()}).With(proxy.Values())
	}
	if id := n.formerInstallID(); id != "" {
		script = script.With(values(pulumi.StringMap{"FORMER_LIFE": pulumi.String(fingerprint(id)), "FORMER_LIFE_ID": pulumi.String(id)}))
	}
	return script
}

// observations holds what is known of each host, by the name of its node.
type observations struct {
	lock sync.Mutex
	// visits are the program's own logins in this update.
	visits map[string]remote.Visit
	// checked holds the hosts whose preflight has run in this update.
	checked map[string]peerHost
}

func (s *observations) note(name string, visit remote.Visit) {
	s.lock.Lock()
	defer s.lock.Unlock()
	if s.visits == nil {
		s.visits = map[string]remote.Visit{}
	}
	s.visits[name] = visit
}

func (s *observations) visitTo(name string) remote.Visit {
	s.lock.Lock()
	defer s.lock.Unlock()
	return s.visits[name]
}

// checkPreflights passes once the nodes' preflights have run, and none of their hosts is unfit. It names every problem at once.
func (b *builder) checkPreflights(nodes ...*nodePlan) barrier {
	var reported []barrier
	steps := map[string]*nodeSteps{}
	for _, n := range nodes {
		steps[n.Name] = b.steps[n.Name]
		steps[n.Name].isChecked = true
		reported = append(reported, steps[n.Name].preflight.Barrier(b.ctx))
	}
	if b.ctx.DryRun() {
		return allOf(reported...)
	}
	// This does not wait for the barriers, so that one failed step does not hide the other hosts' problems.
	findings := b.later(allOf(), func() (barrier, error) {
		var fresh []inspection
		for _, n := range nodes {
			if found, isFresh := b.awaitInspection(n, steps[n.Name]); isFresh {
				fresh = append(fresh, found)
			}
		}
		return allOf(), b.checkInspections(fresh)
	})
	return allOf(append(reported, findings)...)
}

// awaitInspection leaves out a node whose host an earlier update has accepted.
func (b *builder) awaitInspection(n *nodePlan, steps *nodeSteps) (inspection, bool) {
	results := steps.preflight.AwaitResults(b.ctx)
	// Where either has failed, so has the step's barrier.
	machineID, _ := await[string](b.ctx, steps.machineID)
	address, _ := await[string](b.ctx, n.PrivateIP.ToStringOutput())
	isFresh := n.runsPreflight(machineID) || !maps.Equal(results, n.stored.preflight.Results)
	return b.plan.inspect(n, address, results), isFresh && host.HasFacts(results)
}

func (b *builder) checkInspections(fresh []inspection) error {
	if len(fresh) == 0 {
		return nil
	}
	b.observed.lock.Lock()
	defer b.observed.lock.Unlock()
	var faults []error
	var warnings warningList
	var joining []peerHost
	for _, found := range fresh {
		name := found.node.Name
		found.clockOffset = b.observed.visits[name].ClockOffset
		findings := found.check()
		if len(findings.problems) > 0 {
			faults = append(faults, fmt.Errorf("keelson: %s: cannot be a node, and was not changed:\n  - %s", name, strings.Join(findings.problems, "\n  - ")))
		}
		for _, warning := range findings.warnings {
			warnings.add(name, warning)
		}
		joining = append(joining, found.asPeer())
	}
	for _, warning := range append(warnings.lines(), b.plan.compareHosts(joining, b.knownPeers(joining))...) {
		faults = append(faults, b.ctx.Log.Warn(warning, nil))
	}
	if b.observed.checked == nil {
		b.observed.checked = map[string]peerHost{}
	}
	for _, added := range joining {
		b.observed.checked[added.name] = added
	}
	return errors.Join(faults...)
}

// knownPeers returns the other listed hosts, each as it was last seen. Of a node that an earlier release installed,
// and that this update does not log in to, only the address is known.
func (b *builder) knownPeers(joining []peerHost) (peers []peerHost) {
	for _, n := range b.plan.nodes() {
		checked, isChecked := b.observed.checked[n.Name]
		switch {
		case slices.ContainsFunc(joining, func(added peerHost) bool { return added.name == n.Name }):
		case isChecked:
			peers = append(peers, checked)
		case n.stored.hasJoined() && !n.rebuilt:
			peer := b.plan.inspect(n, n.stored.address(), n.stored.preflight.Results).asPeer()
			peer.isStale = true
			if results := b.observed.visits[n.Name].Results; results["addresses"] != "" {
				peer.Identity, peer.isStale = host.ParseIdentity(results), false
			}
			peers = append(peers, peer)
		}
	}
	return peers
}

// warningList gives each warning once, with all the nodes that it is about.
type warningList struct {
	texts []string
	nodes map[string][]string
}

func (w *warningList) add(node, text string) {
	if w.nodes == nil {
		w.nodes = map[string][]string{}
	}
	if w.nodes[text] == nil {
		w.texts = append(w.texts, text)
	}
	w.nodes[text] = append(w.nodes[text], node)
}

func (w *warningList) lines() (lines []string) {
	for _, text := range w.texts {
		lines = append(lines, someNames(w.nodes[text])+": "+text)
	}
	return lines
}

// someNames keeps a message about a large pool readable.
func someNames(names []string) string {
	const most = 8
	return summary.JoinSome(names, most)
}
