package k3s

import (
	"crypto/sha256"
	_ "embed"
	"encoding/hex"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/bootstrap/host"
	"github.com/keelson/keelson/bootstrap/remote"
	"github.com/keelson/keelson/internal/yamltext"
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
	//go:embed member.sh
	memberSource string
	//go:embed credentials.sh
	credentialsSource string
)

func (n *node) role() string {
	if n.Server {
		return "server"
	}
	return "agent"
}

// identityScript holds what both the preflight and the install need to know.
func (g *graph) identityScript(n *node) remote.Script {
	return remote.Script{
		Sources: []string{releaseSource},
		Values: pulumi.StringMap{
			"CLUSTER":      g.identity.ID().ToStringOutput(),
			"ROLE":         pulumi.String(n.role()),
			"VERSION":      pulumi.String(g.args.Version),
			"RELEASES_URL": pulumi.String(g.args.ReleasesURL),
			"SOURCE_URL":   pulumi.String(g.args.SourceURL),
		},
	}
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
	return host.Checks(n.Machine, leastMemoryMiB).With(g.identityScript(n)).With(remote.Script{
		Sources: []string{preflightSource},
		Values: pulumi.StringMap{
			"LEAD_IP":         g.lead().PrivateIP,
			"LEAD_SSH_PORT":   pulumi.Sprintf("%d", g.lead().SSH.Port),
			"OWN_SNAPSHOTTER": truth(n.Settings["snapshotter"] != nil && n.Settings["snapshotter"] != "overlayfs"),
			"LEAD_PATIENCE":   pulumi.String(strconv.Itoa(int(patience))),
			"POD_CIDR":        pulumi.String(g.args.PodCIDR.String()),
			"SERVICE_CIDR":    pulumi.String(g.args.ServiceCIDR.String()),
		},
	})
}

func (g *graph) applyScript(n *node) remote.Script {
	token, join := g.cluster.AgentToken, pulumi.StringArray{g.lead().PrivateIP}
	secrets := pulumi.StringArray{g.agentPassword}
	if n.Server {
		token, secrets = g.cluster.ServerToken, append(secrets, g.serverPassword)
	}
	if n == g.lead() {
		// The CA that a full token names does not exist before this server has run.
		token, join = g.serverPassword, nil
		for _, other := range g.otherServers(n) {
			join = append(join, other.PrivateIP)
		}
	}
	_, hasInterface := n.Settings["flannel-iface"]
	script := host.Prepare(n.Machine, host.Preparation{
		PodCIDR:        g.args.PodCIDR,
		ServiceCIDR:    g.args.ServiceCIDR,
		AuthorizedKeys: g.args.AuthorizedKeys,
	}).With(g.identityScript(n)).With(remote.Script{
		Sources: []string{installSource},
		Values: pulumi.StringMap{
			"LIFE":           n.preflight.Life(),
			"CONFIG":         g.configFile(n),
			"REGISTRIES":     pulumi.String(g.args.Registries),
			"TOKEN":          token,
			"MAY_FOUND":      truth(n == g.lead()),
			"PICK_INTERFACE": truth(!hasInterface),
		},
		Lists:   pulumi.StringArrayMap{"JOIN": join, "TAINTS": pulumi.ToStringArray(n.Taints)},
		Secrets: slices.Concat(secrets, pulumi.ToStringArray(g.args.Secrets), secretSettings(n.Settings)),
	})
	if n.Server {
		script = script.With(g.memberScript(n)).With(remote.Script{Sources: []string{serverSource}})
	}
	return script
}

func (g *graph) memberScript(n *node) remote.Script {
	var labels pulumi.StringArray
	for _, key := range sortedKeys(n.Labels) {
		labels = append(labels, pulumi.String(key+"="+n.Labels[key]))
	}
	return remote.Script{
		Sources: []string{memberSource},
		Values: pulumi.StringMap{
			"VERSION": pulumi.String(g.args.Version),
			"LIFE":    n.preflight.Life(),
			// Without flannel no node is Ready until the user's own network plugin arrives.
			"NEEDS_READY": truth(g.lead().Settings["flannel-backend"] != "none"),
		},
		Lists: pulumi.StringArrayMap{"LABELS": labels, "TAINTS": pulumi.ToStringArray(n.Taints)},
	}
}

// configFile returns the node's config.yaml. Any change to this text restarts K3s there.
func (g *graph) configFile(n *node) pulumi.StringOutput {
	names := pulumi.StringArray{}
	if n.Server {
		names = append(names, n.PrivateIP, n.operatorHost())
		if g.args.APIHost != nil {
			names = append(names, g.args.APIHost)
		}
		names = append(names, g.args.TLSSans...)
	}
	return pulumi.All(n.PrivateIP, names, g.agentPassword).ApplyT(func(all []any) (string, error) {
		settings := n.settings()
		settings["node-name"], settings["node-ip"] = n.Name, all[0]
		if n.Server {
			settings["tls-san"] = slices.Compact(slices.Sorted(slices.Values(all[1].([]string))))
			settings["agent-token"] = all[2]
			settings["cluster-cidr"], settings["service-cidr"] = g.args.PodCIDR, g.args.ServiceCIDR
		}
		return yamltext.Marshal(settings)
	}).(pulumi.StringOutput)
}

// settings lays the user's settings over the machine's. Flags for a component, which end in -arg, add up.
func (n *node) settings() map[string]any {
	settings := map[string]any{}
	maps.Copy(settings, n.Settings)
	for flag, needed := range n.K3sSettings {
		var values []any
		for _, value := range needed {
			values = append(values, value)
		}
		switch given := settings[flag].(type) {
		case nil:
			settings[flag] = values
		case []any:
			if strings.HasSuffix(flag, "-arg") {
				settings[flag] = append(values, given...)
			}
		default:
			if strings.HasSuffix(flag, "-arg") {
				settings[flag] = append(values, given)
			}
		}
	}
	return settings
}

// operatorHost is where the operator reaches the node.
func (n *node) operatorHost() pulumi.StringInput {
	if n.PublicIP != nil {
		return n.PublicIP
	}
	return n.SSH.Host
}

var secretSetting = regexp.MustCompile(`(key|token|auth|password|proxy)$`)

// secretSettings picks the pass-through values that are credentials, such as etcd-s3-secret-key and vpn-auth.
func secretSettings(settings map[string]any) (secrets pulumi.StringArray) {
	for _, key := range sortedKeys(settings) {
		if _, isSwitch := settings[key].(bool); secretSetting.MatchString(key) && !isSwitch {
			secrets = append(secrets, pulumi.String(fmt.Sprint(settings[key])))
		}
	}
	return secrets
}

func fingerprint(text pulumi.StringPtrOutput) pulumi.StringOutput {
	return text.Elem().ApplyT(func(text string) string {
		hash := sha256.Sum256([]byte(text))
		return hex.EncodeToString(hash[:8])
	}).(pulumi.StringOutput)
}

func truth(value bool) pulumi.String { return pulumi.String(strconv.FormatBool(value)) }

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
