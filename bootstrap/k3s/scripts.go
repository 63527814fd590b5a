package k3s

import (
	"crypto/sha256"
	_ "embed"
	"fmt"
	"slices"
	"strconv"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/bootstrap/host"
	"github.com/keelson/keelson/bootstrap/remote"
)

var (
	//go:embed release.sh
	releaseSource string
	//go:embed preflight.sh
	preflightSource string
	//go:embed install.sh
	installSource string
	//go:embed uninstall.sh
	uninstallSource string
	//go:embed server.sh
	serverSource string
	//go:embed agent.sh
	agentSource string
	//go:embed halt.sh
	haltSource string
	//go:embed skew.sh
	skewSource string
	//go:embed nodes.sh
	nodesSource string
	//go:embed admit.sh
	admitSource string
	//go:embed drain.sh
	drainSource string
	//go:embed credentials.sh
	credentialsSource string
)

func (g *graph) releaseScript(sources ...string) remote.Script {
	return remote.Script{
		Sources: append([]string{releaseSource}, sources...),
		Values: pulumi.StringMap{
			"VERSION":      pulumi.String(g.args.Version),
			"RELEASES_URL": pulumi.String(g.args.ReleasesURL),
			"SOURCE_URL":   pulumi.String(g.args.SourceURL),
		},
	}
}

// identityScript holds what both the preflight and the install need to know.
func (g *graph) identityScript(n *node, source string) remote.Script {
	return g.releaseScript(source).With(remote.Script{
		Values: pulumi.StringMap{"CLUSTER": g.identity.ID().ToStringOutput(), "ROLE": pulumi.String(n.role())},
	})
}

func (g *graph) preflightScript(n *node) remote.Script {
	// What the kernel leaves of 512 MiB and of 1 GiB.
	leastMemoryMiB := 400
	if n.Server {
		leastMemoryMiB = 850
	}
	patience := g.args.Timeout.Seconds()
	if g.lead().Borrowed {
		patience = 5
	}
	start, peers := g.start(n)
	return host.Checks(n.Machine, leastMemoryMiB).With(g.identityScript(n, preflightSource)).With(remote.Script{
		Values: pulumi.StringMap{
			"OWN_SNAPSHOTTER": truth(n.Settings["snapshotter"] != nil && n.Settings["snapshotter"] != "overlayfs"),
			"FORMERLY":        pulumi.String(n.Formerly),
			"START":           pulumi.String(start),
			"LEAD_IP":         g.lead().PrivateIP,
			"LEAD_SSH_PORT":   pulumi.Sprintf("%d", g.lead().SSH.Port),
			"LEAD_PATIENCE":   pulumi.String(strconv.Itoa(int(patience))),
			"POD_CIDR":        pulumi.String(g.args.PodCIDR.String()),
			"SERVICE_CIDR":    pulumi.String(g.args.ServiceCIDR.String()),
		},
		Lists: pulumi.StringArrayMap{"PEERS": peers},
	})
}

// start says how a host that is installed anew comes by the cluster, and which servers may have it.
func (g *graph) start(n *node) (start string, peers pulumi.StringArray) {
	switch {
	case n != g.lead() || g.isRestoring():
		return "follow", nil
	case g.isFounded():
		for _, peer := range g.livingPeers() {
			peers = append(peers, pulumi.String(peer.past.PrivateIP))
		}
		return "rejoin", peers
	}
	// A first update that failed may have left a cluster on them.
	for _, peer := range g.servers[1:] {
		peers = append(peers, peer.PrivateIP)
	}
	return "found", peers
}

// revision holds whatever K3s reads only when it starts. The password keeps it from betraying weaker secrets.
func (g *graph) revision(n *node, config pulumi.StringOutput) pulumi.StringOutput {
	var clusterID pulumi.StringInput = pulumi.String("")
	if !n.Server {
		clusterID = g.cluster.ID
	}
	return fingerprint(pulumi.Sprintf("%q %q %q %q %q %q %q %d", g.agentPassword, clusterID, n.preflight.Life(),
		g.args.Version, config, g.args.Registries, g.args.Restoration, g.args.Renewals))
}

func (g *graph) applyScript(n *node, config pulumi.StringOutput) remote.Script {
	_, hasInterface := n.Settings["flannel-iface"]
	script := host.Prepare(n.Machine, host.Preparation{
		PodCIDR:        g.args.PodCIDR,
		ServiceCIDR:    g.args.ServiceCIDR,
		AuthorizedKeys: g.args.AuthorizedKeys,
	}).With(g.identityScript(n, installSource)).With(remote.Script{
		Values: pulumi.StringMap{
			"LIFE":       n.life(),
			"CHANGE":     g.change(n),
			"ATTEMPT":    n.attempt.Life(), // No script reads it.
			"REVISION":   n.revision,
			"RENEWALS":   pulumi.String(strconv.Itoa(g.args.Renewals)),
			"CONFIG":     config,
			"REGISTRIES": pulumi.String(g.args.Registries),
			// K3s would make one up, and refuse a rebuilt node for not knowing the old one.
			"NODE_PASSWORD":  pulumi.Sprintf("%s.%s", g.serverPassword, n.Name).ApplyT(digest).(pulumi.StringOutput),
			"PICK_INTERFACE": truth(!hasInterface),
		},
		Lists:   pulumi.StringArrayMap{"TAINTS": pulumi.ToStringArray(n.Taints)},
		Secrets: slices.Concat(pulumi.StringArray{g.agentPassword}, pulumi.ToStringArray(g.args.Secrets), secretSettings(n.Settings)),
	})
	if n.Borrowed {
		script = script.With(remote.Script{Sources: []string{uninstallSource}})
	}
	if n.Server {
		return script.With(g.serverPart(n))
	}
	return script.With(g.agentPart())
}

func (g *graph) serverPart(n *node) remote.Script {
	token, join := g.cluster.ServerToken, g.lead().PrivateIP
	if n == g.lead() {
		// The CA that a full token names does not exist before this server has run.
		token, join = g.serverPassword, n.preflight.Result("join")
	}
	return remote.Script{
		Sources: []string{serverSource, skewSource},
		Values:  pulumi.StringMap{"TOKEN": token, "IS_LEAD": truth(n == g.lead()), "RESTORATION": pulumi.String(g.args.Restoration)},
		Lists:   pulumi.StringArrayMap{"JOIN": pulumi.StringArray{join}},
		Secrets: pulumi.StringArray{g.serverPassword},
	}
}

func (g *graph) agentPart() remote.Script {
	join := pulumi.StringArray{g.lead().PrivateIP}
	if g.args.APIHost != nil {
		join = append(pulumi.StringArray{g.args.APIHost}, join...)
	}
	return remote.Script{
		Sources: []string{agentSource},
		Values:  pulumi.StringMap{"TOKEN": g.cluster.AgentToken},
		Lists:   pulumi.StringArrayMap{"JOIN": join},
	}
}

func (g *graph) haltScript(n *node) remote.Script {
	snapshot := ""
	if n == g.lead() {
		snapshot = SnapshotPath(n.Settings, g.args.Snapshot)
	}
	return remote.Script{
		Sources: []string{haltSource},
		Values:  pulumi.StringMap{"RESTORATION": pulumi.String(g.args.Restoration), "SNAPSHOT": pulumi.String(snapshot)},
	}
}

func digest(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

// fingerprint is short, and no secret.
func fingerprint(text pulumi.StringOutput) pulumi.StringOutput {
	return pulumi.Unsecret(text.ApplyT(func(text string) string { return digest(text)[:16] })).(pulumi.StringOutput)
}

func truth(value bool) pulumi.String { return pulumi.String(strconv.FormatBool(value)) }
