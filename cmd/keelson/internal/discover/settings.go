package discover

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/keelson/keelson/internal/installation"
	"github.com/keelson/keelson/internal/sorted"
	"github.com/keelson/keelson/stacks/config"
)

var (
	// ownFlags describe one machine, and so stay with their node even if it is the only one of its role.
	ownFlags = strings.Fields(`node-external-ip advertise-address bind-address node-internal-dns node-external-dns flannel-iface`)
	// bucketKeys may come from variables that a Node does not show.
	bucketKeys = strings.Fields(`etcd-s3-access-key etcd-s3-secret-key etcd-s3-session-token`)

	// credential matches FLAG=VALUE for K3s's own credentials, for a component's, and for a URL with a login.
	credential = regexp.MustCompile(`^([\w-]+-arg=-*)?[\w-]*(-key|token|vpn-auth|password|secret)=|://[^/]*@`)
)

// describeSettings writes the settings that all nodes of a role share under that role, and the rest under each node.
func (c *Cluster) describeSettings() {
	for _, n := range c.nodes {
		c.dropManaged(n)
		c.fillRedacted(n)
	}
	for _, role := range []string{"server", "agent"} {
		shared := takeShared(slices.DeleteFunc(slices.Clone(c.nodes), func(n *node) bool { return n.role() != role || n.isUnknown }))
		if role == "server" {
			c.describeSnapshots(shared)
		}
		c.setFlags(shared, "k3s", role+"Config")
	}
	for _, n := range c.nodes {
		c.setFlags(n.settings, "nodes", n.Name, "k3sConfig")
	}
}

func (c *Cluster) dropManaged(n *node) {
	for _, flag := range append([]string{"cluster-cidr", "service-cidr"}, installation.ReplacedSettings...) {
		n.take(flag)
	}
	for _, flag := range sorted.Keys(installation.UnsupportedSettings) {
		unsupported := installation.UnsupportedSettings[flag]
		if given := n.take(flag); given != nil && given[0] != unsupported.Harmless {
			c.note("%s sets %s, which a stack file cannot. %s.", n.Name, flag, unsupported.Remedy)
		}
	}
}

// fillRedacted copies the S3 keys from the source server to another server. The user must add any other redacted value.
func (c *Cluster) fillRedacted(n *node) {
	if n == c.source || n.isUnknown {
		return
	}
	bucket := n.settings.Text("etcd-s3-bucket")
	for _, flag := range bucketKeys {
		if own := c.source.settings[flag]; own != nil && bucket != "" && bucket == c.source.settings.Text("etcd-s3-bucket") {
			n.settings[flag] = own
		}
	}
	for _, flag := range sorted.Keys(n.settings) {
		if n.settings.Text(flag) == installation.Redacted {
			n.take(flag)
			c.note("The Node %s hides its %s. Set it with `pulumi config set --secret --path 'keelson:nodes[%[1]q].k3sConfig.%[2]s'`.", n.Name, flag)
		}
	}
}

// takeShared moves the settings that all these nodes share into its result.
func takeShared(nodes []*node) installation.Settings {
	if len(nodes) == 0 {
		return nil
	}
	shared := maps.Clone(nodes[0].settings)
	maps.DeleteFunc(shared, func(flag string, setting installation.Setting) bool {
		differs := func(n *node) bool { return !slices.Equal(n.settings[flag].Texts(), setting.Texts()) }
		return slices.Contains(ownFlags, flag) || slices.ContainsFunc(nodes, differs)
	})
	for _, n := range nodes {
		for flag := range shared {
			n.take(flag)
		}
	}
	return shared
}

// describeSnapshots moves the settings that k3s.snapshots has keys for. A bucket without both of its keys stays as flags.
func (c *Cluster) describeSnapshots(shared installation.Settings) {
	move := func(flag string, path ...string) {
		if text := shared.Text(flag); text != "" {
			c.Set(typed(flag, text), append([]string{"k3s", "snapshots"}, path...)...)
			delete(shared, flag)
		}
	}
	move("etcd-snapshot-schedule-cron", "schedule")
	// K3s takes 0 for "keep all", which the key does not.
	if shared.Text("etcd-snapshot-retention") != "0" {
		move("etcd-snapshot-retention", "retention")
	}
	move("etcd-snapshot-dir", "dir")
	if shared.Text("etcd-s3") != "true" || shared["etcd-s3-bucket"] == nil || shared["etcd-s3-access-key"] == nil || shared["etcd-s3-secret-key"] == nil {
		return
	}
	delete(shared, "etcd-s3")
	if endpoint := shared.Text("etcd-s3-endpoint"); endpoint != "" && shared.Text("etcd-s3-insecure") == "true" {
		shared["etcd-s3-endpoint"] = installation.Setting{{Text: "http://" + endpoint}}
		delete(shared, "etcd-s3-insecure")
	}
	move("etcd-s3-endpoint", "s3", "endpoint")
	move("etcd-s3-bucket", "s3", "bucket")
	move("etcd-s3-region", "s3", "region")
	move("etcd-s3-folder", "s3", "folder")
	move("etcd-s3-access-key", "s3", "accessKey")
	move("etcd-s3-secret-key", "s3", "secretKey")
}

func (c *Cluster) setFlags(settings installation.Settings, path ...string) {
	for _, flag := range sorted.Keys(settings) {
		var items []any
		for _, text := range settings[flag].Texts() {
			items = append(items, typed(flag, text))
		}
		var value any = items
		if len(items) == 1 && flag != "disable" && !strings.HasSuffix(flag, "-arg") {
			value = items[0]
		}
		c.Set(value, append(slices.Clip(path), flag)...)
	}
}

// typed returns a flag's value as a person would write it. A number with a leading zero, such as a file's mode, stays text.
func typed(flag, text string) any {
	number, err := strconv.Atoi(text)
	switch {
	case text == "true" || text == "false":
		return text == "true"
	case flag != "etcd-s3-config-secret" && credential.MatchString(flag+"="+text):
		return config.Secret(text)
	case err == nil && strconv.Itoa(number) == text:
		return number
	}
	return text
}
