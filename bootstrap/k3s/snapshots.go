package k3s

import (
	"cmp"
	"fmt"
	"net/url"
	"path"
	"strconv"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/bootstrap/remote"
	"github.com/keelson/keelson/internal/k3sversion"
)

func isOn(settings map[string]any, flag string) bool {
	return settingText(settings[flag], "") == "true"
}

// SnapshotPath returns where a server with these settings finds a snapshot: at an absolute path, or else by name in S3.
func SnapshotPath(settings map[string]any, snapshot string) string {
	if path.IsAbs(snapshot) || isOn(settings, "etcd-s3") {
		return snapshot
	}
	dataDir := settingText(settings["data-dir"], defaultDataDir)
	return path.Join(settingText(settings["etcd-snapshot-dir"], dataDir+"/server/db/snapshots"), snapshot)
}

// SnapshotPath is the function of that name for a server, whose DataDir it takes into account.
func (n Node) SnapshotPath(snapshot string) string { return SnapshotPath(n.settings(), snapshot) }

// snapshotValues tell restore.sh where to look for the snapshot.
func snapshotValues(n *nodePlan, snapshot string) remote.Script {
	settings := n.Settings
	setting := func(name, fallback string) string { return settingText(settings["etcd-s3-"+name], fallback) }
	region := setting("region", "us-east-1")
	bucket := url.URL{
		Scheme: "https",
		Host:   setting("endpoint", "s3."+region+".amazonaws.com"),
		Path:   path.Join("/", setting("bucket", ""), setting("folder", "")),
	}
	if isOn(settings, "etcd-s3-insecure") {
		bucket.Scheme = "http"
	}
	var flags []string
	if isOn(settings, "etcd-s3-skip-ssl-verify") {
		flags = append(flags, "--insecure")
	}
	if ca := setting("endpoint-ca", ""); ca != "" {
		flags = append(flags, "--cacert", ca)
	}
	// Lines of curl's own configuration, as both are credentials. An empty proxy would turn the node's own off.
	login := fmt.Sprintf("user = %q", setting("access-key", "")+":"+setting("secret-key", ""))
	if proxy := setting("proxy", ""); proxy != "" || n.Proxy == nil {
		login += fmt.Sprintf("\nproxy = %q", proxy)
	}
	return remote.Script{
		Values: pulumi.StringMap{
			"SNAPSHOT":  pulumi.String(n.SnapshotPath(snapshot)),
			"S3_URL":    pulumi.String(bucket.String()),
			"S3_REGION": pulumi.String(region),
			"S3_LOGIN":  pulumi.String(login),
		},
		Lists:   pulumi.StringArrayMap{"S3_FLAGS": pulumi.ToStringArray(flags)},
		Secrets: secretSettings(settings),
	}
}

// firstWithS3Retention holds the first release of each minor that has the flag etcd-s3-retention. Later minors all have it.
var firstWithS3Retention = map[int]string{31: "v1.31.12+k3s1", 32: "v1.32.8+k3s1", 33: "v1.33.4+k3s1"}

// s3Retention returns the value for etcd-s3-retention, or "" to leave it unset. K3s counts all servers' snapshots in the bucket together,
// so the bucket must keep the local retention times the number of servers.
func s3Retention(settings map[string]any, version string, servers int) string {
	first := cmp.Or(firstWithS3Retention[k3sversion.Minor(version)], "v1.34.0+k3s1")
	if !isOn(settings, "etcd-s3") || settings["etcd-s3-retention"] != nil || k3sversion.Before(version, first) {
		return ""
	}
	local, err := strconv.Atoi(settingText(settings["etcd-snapshot-retention"], "5"))
	if err != nil {
		return "" // K3s refuses that setting by name.
	}
	return strconv.Itoa(local * servers)
}
