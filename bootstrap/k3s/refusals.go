package k3s

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/keelson/keelson/bootstrap/remote"
	"github.com/keelson/keelson/internal/k3sversion"
	"github.com/keelson/keelson/internal/sorted"
)

// Outlook is what an update will do to the cluster's data.
type Outlook struct {
	// LosesData says that no server stays as it is, so that the data can only come from a snapshot.
	LosesData bool
}

// Check returns what NewCluster would refuse, before any machine is registered. Args.Previous must be set.
// Of each machine it needs Name, Borrowed, Keys and Compare, an existing host's ID, and the PrivateIP where that is chosen in advance.
func Check(args Args) (Outlook, error) {
	args.fillDefaults()
	p, err := newPlan(args, args.Previous)
	if err != nil {
		return Outlook{}, err
	}
	return Outlook{LosesData: p.losesData}, p.check()
}

// check refuses arguments that are valid in themselves, and cannot follow the previous state.
func (p *plan) check() error {
	faults := []error{p.checkVersion(), p.checkData(), p.checkRecovery(), p.state.CheckPlainMachines(p.args.PlainMachines)}
	faults = append(faults, p.checkFixedSettings()...)
	faults = append(faults, p.checkAdoption()...)
	owners := map[string]*storedNode{}
	for _, stored := range p.state.nodes {
		if stored.hasJoined() {
			owners[stored.address()] = stored
		}
	}
	for _, n := range p.nodes() {
		faults = append(faults, p.checkNode(n), p.checkDataDir(n), p.checkUpkeep(n))
		address := literal(n.PrivateIP)
		if owner := owners[address]; owner != nil && owner != n.stored && !slices.Contains(n.formerly, owner) {
			faults = append(faults, refusal("nodes", "%s gets the address %s, which the machine of %s still has; "+
				"choose another, or free it in an update of its own", n.Name, address, owner.name))
		}
	}
	for _, stored := range p.leaving {
		faults = append(faults, p.checkLeaving(stored))
	}
	return errors.Join(faults...)
}

// refusal names the key of the stack file, as the scripts' messages do.
func refusal(key, format string, args ...any) error {
	return fmt.Errorf("keelson:%s: %s", key, fmt.Sprintf(format, args...))
}

func (p *plan) checkVersion() error {
	to := p.args.Version
	for _, name := range sorted.Keys(p.state.nodes) {
		stored := p.state.nodes[name]
		if !stored.hasJoined() || !stored.isServer() {
			continue
		}
		from := stored.installed().Values["VERSION"]
		isRunning := slices.ContainsFunc(p.servers, func(n *nodePlan) bool { return n.stored == stored && !n.Offline && !n.rebuilt })
		switch {
		case from == "":
		case k3sversion.Before(to, from):
			return refusal("k3s.version", "%s is older than the %s that %s runs, and K3s cannot go back; set %[2]s or later", to, from, name)
		case k3sversion.Minor(to) > k3sversion.Minor(from)+1 && (isRunning || name == p.state.record.Lead):
			return refusal("k3s.version", "%s skips a minor release from the %s that %s runs; go to v1.%d first", to, from, name, k3sversion.Minor(from)+1)
		}
	}
	return nil
}

func (p *plan) checkData() error {
	const loss = "this edit leaves no server with the cluster's data"
	switch {
	case !p.losesData:
		return nil
	case p.args.Protect || p.state.record.Protect:
		return refusal("protect", "is on, and %s. Keep a server as it is until the others have joined; "+
			"or first run pulumi up with only protect: false, then make the edit and name a snapshot in k3s.restore", loss)
	case !p.restoring:
		return refusal("k3s.restore", "is missing, and %s; name a snapshot, or run pulumi destroy to start afresh", loss)
	}
	return nil
}

// fixedSetting cannot change once a cluster holds data. Its fallback is K3s's default.
type fixedSetting struct{ flag, fallback, reason string }

func (s fixedSetting) defaultFor(services netip.Prefix) string {
	if s.flag == "cluster-dns" {
		return defaultClusterDNS(services).String()
	}
	return s.fallback
}

var fixedSettings = []fixedSetting{
	{"secrets-encryption", "false", "each server would make a key of its own, or none, and Secrets would become unreadable"},
	{"secrets-encryption-provider", "aescbc", "the Secrets that are stored would become unreadable"},
	{"flannel-backend", "vxlan", "nodes with different backends cannot reach each other's pods"},
	{"cluster-domain", "cluster.local", "running pods and issued certificates keep the old one"},
	{"cluster-dns", "", "running pods and the DNS Service keep the old address"},
}

func (p *plan) checkFixedSettings() (faults []error) {
	running := p.state.serverSettings()
	if running == nil {
		return nil
	}
	for _, r := range []struct{ key, flag, is string }{
		{"podCidr", "cluster-cidr", p.args.PodCIDR.String()}, {"serviceCidr", "service-cidr", p.args.ServiceCIDR.String()},
	} {
		if was := settingText(running[r.flag], r.is); was != r.is {
			faults = append(faults, refusal("k3s."+r.key, "%s is not the %s that the cluster was created with, and Kubernetes cannot move a range; set it back", r.is, was))
		}
	}
	for _, setting := range fixedSettings {
		fallback := setting.defaultFor(p.args.ServiceCIDR)
		was, is := settingText(running[setting.flag], fallback), settingText(p.lead.Settings[setting.flag], fallback)
		if was != is {
			faults = append(faults, refusal("k3s.serverConfig."+setting.flag, "%s is not the %s that the cluster runs with, and cannot change: %s; set it back",
				is, was, setting.reason))
		}
	}
	return faults
}

func (p *plan) checkNode(n *nodePlan) error {
	stored := n.stored
	if stored == nil && n.Offline {
		return refusal("nodes", "%s is offline, and has never joined the cluster; remove that key, or the node", n.Name)
	}
	if stored == nil {
		return nil
	}
	moves := literal(n.PrivateIP) != "" && literal(n.PrivateIP) != stored.address()
	switch was := stored.preflight.Values["ROLE"]; {
	case was != n.role() && (stored.hasJoined() || stored.prepare != nil):
		return refusal("nodes", "%s has the role %s, and cannot become %s under that name; rename it too", n.Name, was, n.role())
	case n.Offline && n.rebuilt:
		return refusal("nodes", "%s is to be rebuilt, and is marked offline; remove that key", n.Name)
	case !n.Server || !stored.hasJoined():
	case n.Offline && p.restoring:
		return refusal("nodes", "%s is offline, and would come back with the data from before the restore; remove or rebuild it", n.Name)
	case p.restoring:
	case n.edit(stored.installedKey(), n.machineKey()).Isolates:
		return refusal("nodes", "%s gets a new network, from which it could not reach the servers that have not moved yet; "+
			"first move the servers to a network that stays, or name a snapshot in k3s.restore", n.Name)
	case moves && !n.Borrowed && !n.rebuilt && !n.drain.leave:
		return refusal("nodes", "%s moves from %s to %s, and etcd knows a server by its address; raise its generation too", n.Name, stored.address(), literal(n.PrivateIP))
	case n.drain.stop && !n.drain.leave && !n.rebuilt && !stored.drainedKey().hasKeys() && n.machineKey().hasKeys():
		return refusal("nodes", "%s is the only server and an earlier Keelson made it, so it is not known whether this edit replaces its machine; "+
			"first run pulumi up without the edit", n.Name)
	}
	return nil
}

// CheckPlainMachines refuses to keep the machine of a node that leaves: only its deletion takes K3s off it.
func (s *PreviousState) CheckPlainMachines(names []string) error {
	var faults []error
	for _, name := range names {
		if s.HasNode(name) {
			faults = append(faults, refusal("nodes", "%s has the role %s, and cannot get the role none under that name; rename it too, "+
				"which gives it a new machine", name, s.nodes[name].preflight.Values["ROLE"]))
		}
	}
	return errors.Join(faults...)
}

// CheckRemoval refuses to take a protected cluster out of its stack. Protect is as in Args.
func (s *PreviousState) CheckRemoval(protect bool) error {
	if s.isInitialized() && (protect || s.record.Protect) {
		return refusal("protect", "is on, and this edit deletes the cluster with all its data. Keep a server; "+
			"or first run pulumi up with only protect: false, and then make the edit")
	}
	return nil
}

func (p *plan) checkDataDir(n *nodePlan) error {
	if !n.stored.hasJoined() || n.Offline {
		return nil
	}
	was := cmp.Or(n.stored.installed().Values["DATA_DIR"], defaultDataDir)
	staysOnHost := n.Borrowed && n.shape() == n.stored.address()
	switch {
	case was == n.dataDir():
	case !n.rebuilt:
		return refusal("nodes", "%s gets the dataDir %s, and K3s cannot move its data from %s; raise its generation too, "+
			"which installs it anew and moves no local-path volume, or set that back", n.Name, n.dataDir(), was)
	case staysOnHost && p.restoring && n == p.lead:
		return refusal("nodes", "%s gets the dataDir %s in the update that restores a snapshot there, which needs its data in %s; "+
			"restore on another host, or add two servers and then move each in turn", n.Name, n.dataDir(), was)
	}
	return nil
}

// checkLeaving refuses to remove a server without a prepare step. That step installs the condition that keeps a removed server from rejoining etcd.
func (p *plan) checkLeaving(stored *storedNode) error {
	if stored.isServer() && stored.prepare == nil && stored.drain != nil && stored.onHost() != nil && !p.restoring {
		return refusal("nodes", "%s was installed by an earlier Keelson, and could join etcd again after its removal; "+
			"first run pulumi up with it still listed, marked offline if it is dead", stored.name)
	}
	return nil
}

// checkHostKeys refuses, before any other node is changed, a host whose steps could only fail.
func (p *plan) checkHostKeys() error {
	var faults []error
	for _, n := range p.nodes() {
		keepsPin := n.Borrowed && n.SSH.HostKey == nil && n.stored != nil && slices.Equal(n.stored.preflight.Triggers[:2], []string{n.shape(), fmt.Sprint(n.Generation)})
		if !keepsPin || !n.changes || !errors.Is(p.facts.unreachable[n.Name], remote.ErrHostKey) {
			continue
		}
		if n.stored.onHost().Login.HostKey == n.stored.preflight.Results["host-key"] {
			faults = append(faults, refusal("nodes", "%s: host key mismatch; if its system was reinstalled, raise its generation, "+
				"and else find out what answers at %s", n.Name, n.stored.onHost().Login.Host))
		}
	}
	return errors.Join(faults...)
}

// warnings name what the update deletes, or leaves behind.
func (p *plan) warnings() (warnings []string) {
	for _, n := range p.nodes() {
		if !n.rebuilt || !n.stored.isExistingHost() {
			continue
		}
		warnings = append(warnings, uninstalled(n.stored))
		if n.drain.uninstall && !p.answers(n.stored) {
			warnings[len(warnings)-1] = p.abandoned(n.stored)
		}
	}
	for _, stored := range p.leaving {
		switch {
		case stored.uninstaller() == "" || p.isUnmanaged(stored.name):
		case p.abandons(stored):
			warnings = append(warnings, p.abandoned(stored))
		default:
			warnings = append(warnings, uninstalled(stored))
		}
	}
	return append(warnings, p.adoptionWarnings()...)
}

func uninstalled(stored *storedNode) string {
	if stored.hasJoined() && stored.installed().Values["DATA_DIR"] != "" {
		return fmt.Sprintf("K3s is uninstalled on the host of %s; its local-path volumes and snapshots stay in %s", stored.name, stored.installed().Values["DATA_DIR"])
	}
	return fmt.Sprintf("K3s is uninstalled on the host of %s, which deletes its local-path volumes in %s/storage; data disks stay", stored.name, defaultDataDir)
}

func (p *plan) abandoned(stored *storedNode) string {
	warning := fmt.Sprintf("the host of %s at %s does not answer, so any K3s stays there; run K3s's uninstaller if it comes back", stored.name, stored.address())
	if err := p.facts.unreachable[stored.name]; err != nil {
		warning += ". The login failed: " + err.Error()
	}
	return warning
}
