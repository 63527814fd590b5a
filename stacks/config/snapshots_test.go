package config

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestSnapshotsBecomeK3sSettings(t *testing.T) {
	assert.Empty(t, Snapshots{}.Settings(), "K3s's own defaults hold")
	assert.Equal(t, map[string]any{
		"etcd-snapshot-schedule-cron": "@daily", "etcd-snapshot-retention": 3, "etcd-snapshot-dir": "/mnt/etcd",
		"etcd-s3": true, "etcd-s3-endpoint": "minio.lan:9000", "etcd-s3-insecure": true, "etcd-s3-bucket": "b",
		"etcd-s3-access-key": "id", "etcd-s3-secret-key": "key",
	}, Snapshots{
		Schedule: "@daily", Retention: new(3), Dir: "/mnt/etcd",
		S3: &SnapshotBucket{Endpoint: "http://minio.lan:9000", Bucket: "b", AccessKey: "id", SecretKey: "key"},
	}.Settings())
}
