package stacks

import (
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/keelson/keelson/bootstrap/k3s"
	"github.com/keelson/keelson/components/machine"
	"github.com/keelson/keelson/stacks/config"
	"github.com/keelson/keelson/stacks/outputs"
)

// check refuses, before anything is registered, a stack file that is valid in itself but is no safe edit of the last one.
func (t transition) check(record outputs.Record) error {
	if t.last.SchemaVersion > outputs.SchemaVersion {
		return fmt.Errorf("a newer Keelson (output schema %d) has run this stack; use that one", t.last.SchemaVersion)
	}
	return errors.Join(t.checkCluster(record), t.checkHandOver(), t.checkAddonHandOvers(), t.checkMACs(),
		t.checkPlainRoles(), t.cfg.CheckAllocated())
}

func refusal(key, format string, args ...any) error {
	return fmt.Errorf("%s:%s: %s", config.Namespace, key, fmt.Sprintf(format, args...))
}

// checkCluster runs the cluster's own checks before the machines are registered. Later, a provider may already have replaced a network.
func (t transition) checkCluster(record outputs.Record) error {
	if t.previous == nil || !t.cfg.HasCluster() {
		return nil
	}
	outlook, err := k3s.Check(clusterArgs(t, record, plannedMachines(t.cfg)))
	if err != nil || !outlook.LosesData || t.cfg.K3s.RestoreFile != "" {
		return err
	}
	for _, server := range t.cfg.Servers() {
		snapshot := clusterNode(t.cfg, server, machine.Machine{}).SnapshotPath(t.cfg.K3s.Restore)
		if !outlivesRebuild(server, snapshot) {
			return refusal("k3s.restore", "%s would go with the old server; copy it to a data disk of %s and name that path, or use k3s.snapshots.s3",
				snapshot, server.Name)
		}
	}
	return nil
}

func (t transition) checkHandOver() error {
	if t.isManagedByGit() && t.cfg.ArgoCD != nil && !t.cfg.ArgoCD.ManagedByGit {
		return refusal("argocd.managedByGit", "is false, but the release has been handed over to Git, "+
			"and Helm would now undo what Git has applied; set it back to true")
	}
	return nil
}

// checkMACs refuses to rename a stack if that changes a machine's derived MAC address, which would take it off its network.
func (t transition) checkMACs() error {
	for _, node := range t.cfg.Machines() {
		was := t.last.Nodes[node.Name]
		isSameMachine := was.Provider == string(node.Provider) && was.Generation == node.Generation
		if node.MACIsDerived && isSameMachine && was.MAC != "" && !strings.EqualFold(was.MAC, string(node.MAC)) {
			return refusal("name", "%q gives %s the MAC %s in place of %s, and DHCP and the machine's own network settings go by that; "+
				"set keelson:name to the stack's former name, or give the node its mac", t.cfg.Name, node.Name, node.MAC, was.MAC)
		}
	}
	return nil
}

// outlivesRebuild reports whether a snapshot is still there after its server has been rebuilt.
func outlivesRebuild(server config.Node, snapshot string) bool {
	if server.Provider == config.ProviderExisting {
		return !strings.HasPrefix(snapshot, "/var/lib/rancher/")
	}
	for _, disk := range server.DataDisks {
		if !disk.Raw && strings.HasPrefix(snapshot, disk.Mount+"/") {
			return true
		}
	}
	return !path.IsAbs(snapshot)
}
