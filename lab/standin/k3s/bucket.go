package main

import (
	"fmt"
	"os"
	"path"

	"github.com/keelson/keelson/lab/internal/s3"
)

// bucket is a folder in an object store.
type bucket struct {
	s3.Bucket
	folder string
}

// openBucket checks the bucket and the login, as K3s does before each use.
func (s settings) openBucket() (bucket, error) {
	scheme := "https://"
	if s.isOn("etcd-s3-insecure") {
		scheme = "http://"
	}
	b := bucket{folder: s.text("etcd-s3-folder"), Bucket: s3.Bucket{
		Endpoint: scheme + s.text("etcd-s3-endpoint"), Name: s.text("etcd-s3-bucket"), Region: s.text("etcd-s3-region"),
		AccessKey: s.text("etcd-s3-access-key"), SecretKey: s.text("etcd-s3-secret-key"),
	}}
	if err := b.Check(); err != nil {
		return b, fmt.Errorf("failed to initialize S3 client: failed to test for existence of bucket %s: %w", b.Name, err)
	}
	return b, nil
}

func (b bucket) key(name string) string { return path.Join("/", b.folder, name)[1:] }

func (b bucket) upload(file string) error {
	content, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	return b.Put(b.key(path.Base(file)), content)
}

func (b bucket) download(name, file string) error {
	content, err := b.Get(b.key(name))
	if err != nil {
		return err
	}
	return writeFile(file, content)
}

// prune selects snapshots by prefix only, whichever server or cluster wrote them.
func (b bucket) prune(prefix string, keep int) error {
	objects, err := b.List(b.key(prefix))
	if err != nil {
		return err
	}
	var keys []string
	for _, object := range objects {
		keys = append(keys, object.Key)
	}
	for _, key := range expired(keys, keep) {
		if err := b.Delete(key); err != nil {
			return err
		}
	}
	return nil
}
