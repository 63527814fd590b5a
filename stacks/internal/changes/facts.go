package changes

import (
	"slices"

	"github.com/keelson/keelson/internal/portrange"
	"github.com/keelson/keelson/internal/sorted"
	"github.com/keelson/keelson/stacks/config"
)

// facts are what the cautions need to know of a config. Unlike the settings, they have defaults and pools applied.
type facts struct {
	Protect bool `json:"protect,omitempty"`
	// Risks holds the IDs of the risks that apply.
	Risks []string `json:"risks,omitempty"`
	// PublicPorts are open to everyone, by the name of the balancer. Those of the nodes are under "".
	PublicPorts map[string][]portrange.Range `json:"publicPorts,omitempty"`
	RootApps    map[string]rootApp           `json:"rootApps,omitempty"`
	// MountedDisks names the data disks that some node mounts.
	MountedDisks []string `json:"mountedDisks,omitempty"`
}

type rootApp struct {
	Prunes bool `json:"prunes,omitempty"`
	// Source holds a hash of each key that decides which objects the app has.
	Source map[string]string `json:"source"`
}

func factsOf(cfg *config.Config) facts {
	f := facts{Protect: cfg.Protect, Risks: sorted.Keys(risksOf(cfg)), PublicPorts: publicPorts(cfg.OCI), RootApps: rootApps(cfg.ArgoCD)}
	mounted := map[string]bool{}
	for _, node := range cfg.Nodes {
		for name, disk := range node.DataDisks {
			if !disk.Raw {
				mounted[name] = true
			}
		}
	}
	f.MountedDisks = sorted.Keys(mounted)
	return f
}

func publicPorts(section *config.OCI) map[string][]portrange.Range {
	if section == nil {
		return nil
	}
	ports := map[string][]portrange.Range{}
	for _, port := range section.PublicPorts {
		ports[""] = append(ports[""], portrange.Range{First: port, Last: port, TCP: true})
	}
	for _, name := range sorted.Keys(section.Ports) {
		if port := section.Ports[name]; isEveryone(port.Sources) {
			ports[""] = append(ports[""], port.Ports())
		}
	}
	for balancerName, balancer := range section.LoadBalancers {
		for _, name := range sorted.Keys(balancer.Listeners) {
			listener := balancer.Listeners[name]
			followsAdminCIDRs := listener.IsAPI() && listener.Sources == nil
			if !followsAdminCIDRs && isEveryone(listener.SourceRanges()) {
				ports[balancerName] = append(ports[balancerName], listener.Ports())
			}
		}
	}
	return ports
}

// covers reports whether the ranges together have each port of another, in each of its protocols.
func covers(ranges []portrange.Range, ports portrange.Range) bool {
	for port := ports.First; port <= ports.Last; port++ {
		hasTCP := slices.ContainsFunc(ranges, func(r portrange.Range) bool { return r.TCP && r.Holds(port) })
		hasUDP := slices.ContainsFunc(ranges, func(r portrange.Range) bool { return r.UDP && r.Holds(port) })
		if ports.TCP && !hasTCP || ports.UDP && !hasUDP {
			return false
		}
	}
	return true
}

// rootApps leaves out the roots that are manifests.
func rootApps(section *config.ArgoCD) map[string]rootApp {
	if section == nil {
		return nil
	}
	apps := map[string]rootApp{}
	for name, app := range section.Apps {
		if app.Objects() != nil {
			continue
		}
		apps[name] = rootApp{Prunes: app.Prune, Source: map[string]string{
			"repo": hash(app.Repo), "revision": hash(app.Revision), "path": hash(app.Path), "file": hash(app.File),
			"recurse": hash(app.Recurse), "exclude": hash(app.Excluded()), "namespace": hash(app.Namespace),
		}}
	}
	return apps
}
