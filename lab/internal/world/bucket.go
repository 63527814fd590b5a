package world

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"

	"github.com/keelson/keelson/lab/internal/run"
	"github.com/keelson/keelson/lab/internal/s3"
	"github.com/keelson/keelson/lab/internal/sandbox"
	"github.com/keelson/keelson/lab/internal/tools"
	"github.com/keelson/keelson/stacks/config"
)

// bootBucket starts MinIO with the stack file's bucket. It accepts only the file's credentials and region.
// If the credentials change, MinIO restarts and keeps its objects.
func (w *World) bootBucket(ctx context.Context, cfg *config.Config) error {
	section := cfg.K3s.Snapshots.S3
	if section == nil {
		return nil
	}
	bucket := s3.Bucket{
		Endpoint: section.Endpoint, Name: section.Bucket, Region: cmp.Or(section.Region, s3.DefaultRegion),
		AccessKey: string(section.AccessKey), SecretKey: string(section.SecretKey),
	}
	if len(bucket.AccessKey) < 3 || len(bucket.SecretKey) < 8 {
		return errors.New("the lab's S3 server needs an accessKey of 3 characters or more, and a secretKey of 8 or more")
	}
	if bucket.Check() == nil {
		return nil
	}
	address, log, pidFile := fmt.Sprintf("%s:%d", tools.MirrorAddress, sandbox.BucketPort), w.Path("minio", "log"), w.Path("minio", "pid")
	if text, err := os.ReadFile(pidFile); err == nil && answers(address) {
		pid, err := strconv.Atoi(string(text))
		if err != nil {
			return err
		}
		if err := syscall.Kill(pid, syscall.SIGTERM); err != nil {
			return fmt.Errorf("stopping the S3 server: %w", err)
		}
		if err := run.Await(ctx, "the S3 server to stop", log, time.Minute, func() bool { return !answers(address) }); err != nil {
			return err
		}
	}

	server := exec.Command(w.Tools.MinIO, "server", "--quiet", "--address", address, w.Path("buckets"))
	server.Env = []string{
		"MINIO_ROOT_USER=" + bucket.AccessKey, "MINIO_ROOT_PASSWORD=" + bucket.SecretKey, "MINIO_SITE_REGION=" + bucket.Region,
		"MINIO_BROWSER=off", "MINIO_UPDATE=off", "HOME=" + w.Path("minio"),
	}
	if err := cmp.Or(os.MkdirAll(w.Path("minio"), 0o700), run.Daemon(server, log)); err != nil {
		return err
	}
	if err := run.WriteFile(pidFile, strconv.Itoa(server.Process.Pid), 0o600); err != nil {
		return err
	}
	return run.Await(ctx, "the bucket "+bucket.Name, log, 2*time.Minute, func() bool { return bucket.Check() == nil || bucket.Make() == nil })
}
