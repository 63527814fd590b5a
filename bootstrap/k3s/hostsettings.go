package k3s

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strings"

	"github.com/keelson/keelson/bootstrap/host"
)

const defaultDataDir = "/var/lib/rancher/k3s"

func (n Node) dataDir() string { return cmp.Or(n.DataDir, defaultDataDir) }

// optionalSources is the code of the parts that only some nodes have. Each hooks into the steps by the names of its functions.
func (b *builder) optionalSources(n *nodePlan) []string {
	sources := slices.Concat(n.Proxy.Sources(), n.Host.Sources(), n.record.Upkeep.sources())
	if b.args.AirgapImages {
		sources = append(sources, airgapSource)
	}
	if !b.plan.hasFlannel() {
		sources = append(sources, noFlannelSource)
	}
	if n.Adopted {
		sources = append(sources, adoptedSource)
	}
	if n.Outlives {
		sources = append(sources, outlivesSource)
	}
	if n.record.HadDataDir {
		sources = append(sources, dataDirSource)
	}
	if n.Server && b.plan.hasRecoveryPart() {
		sources = append(sources, tokensSource, recoverySource)
	}
	if b.plan.hasVIPPart(n) {
		sources = append(sources, vipSource)
	}
	return sources
}

// proxy returns the node's proxy, if it has one, with the cluster's own addresses left out.
func (p *plan) proxy(n *nodePlan) *host.Proxy {
	if n.Proxy == nil {
		return nil
	}
	domain := settingText(p.lead.Settings["cluster-domain"], "cluster.local")
	bypass := []string{"localhost", "127.0.0.1", "127.0.0.0/8", ".svc", "." + domain, p.args.PodCIDR.String(), p.args.ServiceCIDR.String()}
	if apiHost := literal(p.args.APIHost); apiHost != "" {
		bypass = append(bypass, apiHost)
	}
	bypass = append(bypass, p.nodeNetworks()...)
	bypass = append(bypass, p.vipBypass()...)
	return &host.Proxy{URL: n.Proxy.URL, Bypass: append(bypass, n.Proxy.Bypass...)}
}

// nodeNetworks returns ranges that cover the nodes' addresses, for the proxy's bypass list. A change of that list restarts K3s,
// so listing the addresses would restart every node whenever one joins. The /24 around each changes only for a node on a new network.
func (p *plan) nodeNetworks() (networks []string) {
	for _, network := range p.args.Networks {
		networks = append(networks, network.String())
	}
	for _, n := range p.args.Nodes {
		address, err := netip.ParseAddr(literal(n.PrivateIP))
		if err == nil && !slices.ContainsFunc(p.args.Networks, func(network netip.Prefix) bool { return network.Contains(address) }) {
			networks = append(networks, netip.PrefixFrom(address, 24).Masked().String())
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(networks)))
}

// readsAtStart reports whether K3s is known to read a file only when it starts. It watches its manifests and its images.
func (p *plan) readsAtStart(n *nodePlan, file string) bool {
	folders := []string{
		"/etc/rancher/k3s", n.dataDir() + "/agent/etc", n.dataDir() + "/server/tls",
		"/etc/systemd/system/" + n.unit() + ".service.d",
	}
	files := []string{"/etc/default/" + n.unit(), "/etc/systemd/system/" + n.unit() + ".service.env"}
	// A setting may name a file or its folder, alone or as in config=/etc/kubelet.yaml.
	text := p.args.Registries
	for flag, value := range n.Settings {
		if flag != "etcd-snapshot-dir" && flag != "default-local-storage-path" {
			text += " " + settingText(value, "")
		}
	}
	named := strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" \n=,\"'", r) })
	return slices.ContainsFunc(slices.Concat(folders, files, named), func(name string) bool {
		name = path.Clean(name)
		return file == name || strings.HasPrefix(file, name+"/")
	})
}

// startInputs holds what K3s reads at its start beside its settings, for the revision.
// It is empty for a node that has none of it, whose revision thus stays as earlier releases made it.
func (p *plan) startInputs(n *nodePlan) string {
	var text strings.Builder
	for _, file := range n.Host.Files {
		if file.RestartsK3s || p.readsAtStart(n, file.Path) {
			fmt.Fprintf(&text, " file %q %s", file.Path, digest(string(file.Content)))
		}
	}
	if proxy := p.proxy(n); proxy != nil {
		fmt.Fprintf(&text, " proxy %q %q", proxy.URL.String(), proxy.Bypass)
	}
	if p.args.AirgapImages {
		text.WriteString(" images")
	}
	return text.String() + p.tokenInputs()
}

// hostInputs holds what the optional parts bring to a node, for its fingerprint. It too is empty for a node that has none.
func (p *plan) hostInputs(n *nodePlan) string {
	text := p.startInputs(n) + n.DataDir + strings.Join(n.AuthorizedKeys, "") + p.vip()
	// The prepare step then looks again whether the firewall is closed.
	if n.Server && len(n.AdminCIDRs) > 0 {
		text += fmt.Sprint(n.AdminCIDRs)
	}
	if n.adoptionRecord != (adoptionRecord{}) {
		text += fmt.Sprint(n.adoptionRecord)
	}
	if !n.Host.IsEmpty() {
		settings, _ := json.Marshal(n.Host) // Text and bytes cannot fail.
		text += string(settings)
	}
	return text
}
