package stacks

import (
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/keelson/keelson/stacks/config"
	"github.com/keelson/keelson/stacks/outputs"
)

// transition is the step from what the last complete `up` left to what the stack file asks for.
type transition struct {
	cfg  *config.Config
	last outputs.Outputs
}

// renewWithin leaves a stack that is updated once a month two chances to renew its certificates.
const renewWithin = 60 * 24 * time.Hour

// record returns what this update tells the next one.
func (t transition) record(now time.Time) outputs.Record {
	record := t.last.Record
	record.Protect, record.Restore = t.cfg.Protect, t.cfg.K3s.Restore
	if expires, err := time.Parse(time.RFC3339, t.last.KubeconfigExpires); err == nil && expires.Sub(now) < renewWithin {
		record.Renewals++
	}
	if t.restores() {
		record.Restoration = fmt.Sprintf("%.6x", sha256.Sum256([]byte(record.Restoration+" "+record.Restore)))
	}
	if t.cfg.ArgoCD == nil && t.isManagedByGit() {
		record.ReleaseLeftToGit = true
	}
	return record
}

func (t transition) isManagedByGit() bool {
	return t.last.Record.ReleaseLeftToGit || t.last.ArgoCD != nil && t.last.ArgoCD.ManagedByGit
}

// restores reports whether this update takes the cluster back to a snapshot.
func (t transition) restores() bool {
	return t.cfg.K3s.Restore != "" && (t.cfg.K3s.Restore != t.last.Record.Restore || t.losesData())
}

// losesData reports whether no server would be running with the cluster's data while the others are made.
func (t transition) losesData() bool {
	var kept []config.Node
	for _, server := range t.cfg.Servers() {
		if _, living := t.last.Nodes[server.Name]; living && !server.Offline {
			kept = append(kept, server)
		}
	}
	return len(t.last.Nodes) > 0 && (len(kept) == 0 || len(kept) == 1 && t.rebuilds(kept[0]))
}

// rebuilds reports whether the stack file has a living node installed anew.
func (t transition) rebuilds(node config.Node) bool {
	was := t.last.Nodes[node.Name]
	switch {
	case was.Generation != node.Generation || was.Provider != string(node.Provider):
		return true
	case node.Provider == config.ProviderProxmox:
		return was.VMID != *node.Proxmox.VMID
	case node.Provider == config.ProviderOCI:
		return was.Account != node.OCI.Account || t.moves(node)
	}
	return node.Provider == config.ProviderExisting && t.moves(node)
}

func (t transition) moves(node config.Node) bool {
	return node.Address.IP.IsValid() && node.Address.IP.String() != t.last.Nodes[node.Name].PrivateIP
}

// lastOwners returns the name of the node that had each address.
func (t transition) lastOwners() map[string]string {
	owners := map[string]string{}
	for name, node := range t.last.Nodes {
		owners[node.PrivateIP] = name
	}
	return owners
}

// formerNames returns the old name of each existing machine that has been given a new one.
func (t transition) formerNames() map[string]string {
	owners, stays, former := t.lastOwners(), map[string]bool{}, map[string]string{}
	for _, node := range t.cfg.Nodes {
		stays[node.Name] = true
	}
	for _, node := range t.cfg.NodesOn(config.ProviderExisting) {
		_, living := t.last.Nodes[node.Name]
		if old := owners[node.Address.IP.String()]; !living && !stays[old] && t.last.Nodes[old].Provider == string(config.ProviderExisting) {
			former[node.Name] = old
		}
	}
	return former
}
