package config

import (
	"path/filepath"
	"strings"

	"github.com/keelson/keelson/internal/sorted"
)

// firstMinorForDrills is the first Kubernetes with the admission policies that hold a drill's workloads back.
const firstMinorForDrills = 30

// checkRestore does not look for a local file: the key may stay after the restore, when the file is long gone.
func (k *K3s) checkRestore(c *checker) {
	// `k3s etcd-snapshot ls` lists local files as URLs.
	k.Restore = strings.TrimPrefix(k.Restore, "file://")
	switch {
	case strings.HasPrefix(k.Restore, "./") || strings.HasPrefix(k.Restore, "../"):
		k.RestoreFile = filepath.Join(c.projectDir(), k.Restore)
	case k.Restore != "" && !snapshotName.MatchString(k.Restore) && !plainPath.MatchString(k.Restore):
		c.Fault(keyPath("k3s", "restore"), "%q names no snapshot; write a name that `k3s etcd-snapshot ls` lists, "+
			"an absolute path on the lead server, or ./FILE for one on this machine", k.Restore)
	}
}

// checkDrill refuses the keys through which a drill could disturb the original cluster, whose stack file it is a copy of.
func (cfg *Config) checkDrill(c *checker) {
	if !cfg.K3s.Drill {
		return
	}
	const shared = "cannot be set in a drill, as it may be the original's"
	c.refuse(keyPath("k3s", "vip"), cfg.K3s.VIP.IsValid(), shared)
	c.refuse(keyPath("k3s", "apiHost"), cfg.K3s.APIHost != "", shared)
	for _, n := range cfg.Nodes {
		c.refuse(n.at("adopt"), n.Adopt, "cannot be set in a drill, which needs machines of its own")
		for _, name := range sorted.Keys(n.DataDisks) {
			c.refuse(n.at("dataDisks", name, "volumeId"), n.DataDisks[name].VolumeID != "", shared)
		}
	}
	if cfg.OCI != nil {
		for _, name := range sorted.Keys(cfg.OCI.LoadBalancers) {
			c.refuse(keyPath("oci", "loadBalancers", name, "publicIpId"), cfg.OCI.LoadBalancers[name].PublicIPID != "", shared)
		}
	}
	if version := cfg.K3s.Version; version != "" && version.Minor() < firstMinorForDrills {
		c.Fault(keyPath("k3s", "drill"), "is true, and %s cannot hold the snapshot's workloads back; use v1.%d or later", version, firstMinorForDrills)
	}
	// The snapshot has both, and their pods must not start.
	cfg.ArgoCD, cfg.Addons = nil, nil
}
