package stacks

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/keelson/keelson/bootstrap/k3s"
	"github.com/keelson/keelson/stacks/config"
	"github.com/keelson/keelson/stacks/outputs"
)

// check refuses a stack file that is valid in itself, but cannot follow the last one.
func (t transition) check() error {
	if t.last.SchemaVersion > outputs.SchemaVersion {
		return fmt.Errorf("a newer Keelson (output schema %d) has run this stack; use that one", t.last.SchemaVersion)
	}
	faults := []error{t.checkVersion(), t.checkData(), t.checkHandOver()}
	faults = append(faults,
		checkRange("podCidr", t.last.PodCIDR, t.cfg.K3s.PodCIDR.String()),
		checkRange("serviceCidr", t.last.ServiceCIDR, t.cfg.K3s.ServiceCIDR.String()))
	owners, formerNames := t.lastOwners(), t.formerNames()
	for _, node := range t.cfg.Nodes {
		faults = append(faults, t.checkNode(node))
		if owner := owners[node.Address.IP.String()]; owner != "" && owner != node.Name && owner != formerNames[node.Name] {
			faults = append(faults, refusal("nodes", "%s gets the address %s, which the machine of %s still has; "+
				"choose another, or free it in an update of its own", node.Name, node.Address.IP, owner))
		}
	}
	return errors.Join(faults...)
}

func refusal(key, format string, args ...any) error {
	return fmt.Errorf("%s:%s: %s", config.Namespace, key, fmt.Sprintf(format, args...))
}

func (t transition) checkVersion() error {
	from, to := config.Version(t.last.K3sVersion), t.cfg.K3s.Version
	switch {
	case from == "":
	case to.Before(from):
		return refusal("k3s.version", "%s is older than the %s that the cluster runs, and K3s cannot go back; set %[2]s or later", to, from)
	case to.Minor() > from.Minor()+1:
		return refusal("k3s.version", "%s skips a minor release from the %s that the cluster runs; go to v1.%d first", to, from, from.Minor()+1)
	}
	return nil
}

func checkRange(key, was, is string) error {
	if was != "" && was != is {
		return refusal("k3s."+key, "%s is not the %s that the cluster was founded with, and Kubernetes cannot move a range; set it back", is, was)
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

func (t transition) checkNode(node config.Node) error {
	was, living := t.last.Nodes[node.Name]
	switch isServer := node.Role == config.Server; {
	case !living && node.Offline:
		return refusal("nodes", "%s is offline, and has never joined the cluster; take that key out, or the node", node.Name)
	case !living:
	case was.Role != string(node.Role):
		return refusal("nodes", "%s has the role %s, and cannot become %s under that name; rename it too", node.Name, was.Role, node.Role)
	case node.Offline && t.rebuilds(node):
		return refusal("nodes", "%s is to be rebuilt, and is marked offline; take that key out", node.Name)
	case node.Offline && isServer && t.restores():
		return refusal("nodes", "%s is offline, and would come back with the data from before the restore; remove or rebuild it", node.Name)
	case isServer && t.moves(node) && !t.rebuilds(node):
		return refusal("nodes", "%s moves from %s to %s, and etcd knows a server by its address; raise its generation too",
			node.Name, was.PrivateIP, node.Address.IP)
	}
	return nil
}

// checkData refuses an edit that would lose the cluster's data.
func (t transition) checkData() error {
	const loss = "this edit leaves no server with the cluster's data"
	servers := t.cfg.Servers()
	switch {
	case len(t.last.Nodes) == 0 && t.cfg.K3s.Restore != "":
		return refusal("k3s.restore", "%q is set, but a snapshot opens only with the token of the stack that took it, and this stack is new; take it out",
			t.cfg.K3s.Restore)
	case !slices.ContainsFunc(servers, func(n config.Node) bool { return !n.Offline }):
		return refusal("nodes", "every server is offline; to rebuild one from a snapshot, take that key out and set k3s.restore")
	case !t.losesData():
		return nil
	case t.cfg.Protect || t.last.Record.Protect:
		return refusal("protect", "is on, and %s. Keep a server as it is until the others have joined; "+
			"or first run pulumi up with only protect: false, then make the edit and name a snapshot in k3s.restore", loss)
	case t.cfg.K3s.Restore == "":
		return refusal("k3s.restore", "is missing, and %s; name a snapshot, or run pulumi destroy to start afresh", loss)
	}
	for _, server := range servers {
		if snapshot := k3s.SnapshotPath(k3sSettings(t.cfg, server), t.cfg.K3s.Restore); !outlivesRebuild(server, snapshot) {
			return refusal("k3s.restore", "%s would go with the old server; copy it to a data disk of %s and name that path, or use k3s.snapshots.s3",
				snapshot, server.Name)
		}
	}
	return nil
}

func outlivesRebuild(server config.Node, snapshot string) bool {
	if server.Provider == config.ProviderExisting {
		return !strings.HasPrefix(snapshot, "/var/lib/rancher/")
	}
	for _, disk := range server.DataDisks {
		if strings.HasPrefix(snapshot, disk.Mount+"/") {
			return true
		}
	}
	return !path.IsAbs(snapshot)
}
