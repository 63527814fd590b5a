package k3s

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/internal/sorted"
	"github.com/keelson/keelson/internal/yamltext"
)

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

var secretSetting = regexp.MustCompile(`(key|token|auth|password|proxy)$`)

// secretSettings picks the pass-through values that are credentials, such as etcd-s3-secret-key and vpn-auth.
func secretSettings(settings map[string]any) (secrets pulumi.StringArray) {
	for _, key := range sorted.Keys(settings) {
		if _, isSwitch := settings[key].(bool); secretSetting.MatchString(key) && !isSwitch {
			secrets = append(secrets, pulumi.String(fmt.Sprint(settings[key])))
		}
	}
	return secrets
}

// SnapshotPath returns where a server with these settings finds a snapshot: at an absolute path, or else by name in S3.
func SnapshotPath(settings map[string]any, snapshot string) string {
	if path.IsAbs(snapshot) || fmt.Sprint(settings["etcd-s3"]) == "true" {
		return snapshot
	}
	dir, _ := settings["etcd-snapshot-dir"].(string)
	return path.Join(cmp.Or(dir, "/var/lib/rancher/k3s/server/db/snapshots"), snapshot)
}
