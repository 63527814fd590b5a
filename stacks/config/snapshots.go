package config

import (
	"cmp"
	"net/url"
	slashpath "path"
	"regexp"
	"strings"

	"github.com/robfig/cron/v3"

	"github.com/keelson/keelson/internal/sorted"
)

// Snapshots holds the settings of etcd's snapshots.
type Snapshots struct {
	// Schedule is a cron expression, in the servers' time zone. Default: 0 */12 * * *.
	Schedule string `json:"schedule"`
	// Retention is how many scheduled snapshots are kept. Default: 5.
	Retention *int `json:"retention"`
	// BeforeChanges is how many pre-change snapshots each server keeps. Keelson takes one before it upgrades or changes the servers; 0 turns
	// that off. Default: 5.
	BeforeChanges *int `json:"beforeChanges"`
	// Dir is the snapshot folder on each server. On a data disk, snapshots survive a rebuild. Default: server/db/snapshots in the node's
	// dataDir.
	Dir string `json:"dir"`
	// S3 is a bucket to upload each snapshot to.
	S3 *SnapshotBucket `json:"s3"`
}

// SnapshotBucket is a bucket in S3 or in an S3-compatible store.
type SnapshotBucket struct {
	// Endpoint is the store's host or URL. Default: AWS.
	Endpoint string `json:"endpoint"`
	// Bucket is the name of an existing bucket. Required.
	Bucket string `json:"bucket"`
	// Region is the bucket's region. Default: us-east-1.
	Region string `json:"region"`
	// Folder is a prefix in the bucket. Stacks that share a bucket each need their own.
	Folder string `json:"folder"`
	// AccessKey is the access key ID. Required.
	AccessKey Secret `json:"accessKey"`
	// SecretKey is the secret access key. Required.
	SecretKey Secret `json:"secretKey"`
}

// Settings returns the section under the names of K3s's flags.
func (s Snapshots) Settings() map[string]any {
	settings := map[string]any{}
	set := func(flag, value string) {
		if value != "" {
			settings[flag] = value
		}
	}
	set("etcd-snapshot-schedule-cron", s.Schedule)
	set("etcd-snapshot-dir", s.Dir)
	if s.Retention != nil {
		settings["etcd-snapshot-retention"] = *s.Retention
	}
	if s.S3 == nil {
		return settings
	}
	settings["etcd-s3"] = true
	// K3s takes a bare host, and a switch for plain HTTP.
	if endpoint, err := url.Parse(s.S3.Endpoint); err == nil {
		set("etcd-s3-endpoint", endpoint.Host)
		if endpoint.Scheme == "http" {
			settings["etcd-s3-insecure"] = true
		}
	}
	set("etcd-s3-bucket", s.S3.Bucket)
	set("etcd-s3-region", s.S3.Region)
	set("etcd-s3-folder", s.S3.Folder)
	set("etcd-s3-access-key", string(s.S3.AccessKey))
	set("etcd-s3-secret-key", string(s.S3.SecretKey))
	return settings
}

// SnapshotDir returns the folder that the stack file gives a server's snapshots, or nothing for K3s's default.
func (cfg *Config) SnapshotDir(server Node) string {
	const flag = "etcd-snapshot-dir"
	own, _ := server.K3sConfig[flag].(string)
	shared, _ := cfg.K3s.ServerConfig[flag].(string)
	return cmp.Or(own, shared, cfg.K3s.Snapshots.Dir)
}

var snapshotName = regexp.MustCompile(`^\w[\w.-]*$`)

func (k *K3s) checkSnapshots(c *checker) {
	at, s := keyPath("k3s", "snapshots"), &k.Snapshots
	if s.Schedule != "" {
		if _, err := cron.ParseStandard(s.Schedule); err != nil {
			c.Fault(at.Key("schedule"), "%q is not a cron expression (%v); write five fields, such as \"0 */6 * * *\"", s.Schedule, err)
		}
	}
	if s.Retention != nil {
		c.checkRange(at.Key("retention"), *s.Retention, 1, 10_000)
	}
	if s.BeforeChanges != nil {
		c.checkRange(at.Key("beforeChanges"), *s.BeforeChanges, 0, 100)
	}
	if s.Dir != "" {
		s.Dir = slashpath.Clean(s.Dir)
		if !plainPath.MatchString(s.Dir) {
			c.Fault(at.Key("dir"), "%q is not a folder; write an absolute path without spaces, such as /mnt/data/snapshots", s.Dir)
		}
	}
	if s.S3 != nil {
		s.S3.check(c, at.Key("s3"))
	}
	for _, flag := range sorted.Keys(s.Settings()) {
		_, twice := k.ServerConfig[flag]
		c.refuse(keyPath("k3s", "serverConfig", flag), twice, "is also set by k3s.snapshots")
	}
}

func (b *SnapshotBucket) check(c *checker, at path) {
	c.require(at.Key("bucket"), b.Bucket != "", "name the bucket")
	c.require(at.Key("accessKey"), b.AccessKey != "", "set it with pulumi config set --secret --path")
	c.require(at.Key("secretKey"), b.SecretKey != "", "set it with pulumi config set --secret --path")
	if !c.Given(at.Key("folder"), b.Folder != "") {
		c.Warn(at.Key("folder"), "is not set, and two stacks with one bucket prune each other's snapshots; give each stack a folder of its own")
	}
	if b.Endpoint == "" {
		return
	}
	if !strings.Contains(b.Endpoint, "://") {
		b.Endpoint = "https://" + b.Endpoint
	}
	if endpoint := c.checkURL(at.Key("endpoint"), b.Endpoint, "https", "http"); endpoint != nil && strings.Trim(endpoint.Path, "/") != "" {
		c.Fault(at.Key("endpoint"), "%q has a path; give only the host here, and use bucket and folder", b.Endpoint)
	}
}
