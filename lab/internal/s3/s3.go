// Package s3 is a minimal S3 client for snapshots. It signs requests with the same library as K3s.
package s3

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/xml"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"time"

	"github.com/minio/minio-go/v7/pkg/signer"
)

// DefaultRegion is K3s's default.
const DefaultRegion = "us-east-1"

// Bucket is a bucket and a login to it.
type Bucket struct {
	// Endpoint is a URL without a path.
	Endpoint             string
	Name, Region         string
	AccessKey, SecretKey string
}

// Object is an entry of a listing.
type Object struct {
	Key          string
	Size         int64
	LastModified time.Time
}

var client = &http.Client{Timeout: 20 * time.Second}

func (b Bucket) call(method, key string, query url.Values, body []byte) ([]byte, error) {
	request, err := http.NewRequest(method, b.Endpoint+path.Join("/", b.Name, key), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.URL.RawQuery = query.Encode()
	request.Header.Set("X-Amz-Content-Sha256", fmt.Sprintf("%x", sha256.Sum256(body)))
	response, err := client.Do(signer.SignV4(*request, b.AccessKey, b.SecretKey, "", cmp.Or(b.Region, DefaultRegion)))
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode < http.StatusMultipleChoices {
		return answer, err
	}
	var refusal struct{ Message string }
	_ = xml.Unmarshal(answer, &refusal) // The answer to a HEAD has no body.
	return nil, fmt.Errorf("%s %s: %s", method, request.URL.Path, cmp.Or(refusal.Message, response.Status))
}

// Check fails unless the bucket exists and accepts the credentials.
func (b Bucket) Check() error {
	_, err := b.call(http.MethodHead, "", nil, nil)
	return err
}

// Make creates the bucket.
func (b Bucket) Make() error { return b.Put("", nil) }

// Put stores an object.
func (b Bucket) Put(key string, content []byte) error {
	_, err := b.call(http.MethodPut, key, nil, content)
	return err
}

// Get returns an object.
func (b Bucket) Get(key string) ([]byte, error) { return b.call(http.MethodGet, key, nil, nil) }

// Delete removes an object.
func (b Bucket) Delete(key string) error {
	_, err := b.call(http.MethodDelete, key, nil, nil)
	return err
}

// List returns the first thousand objects whose keys start with the prefix.
func (b Bucket) List(prefix string) ([]Object, error) {
	answer, err := b.call(http.MethodGet, "", url.Values{"list-type": {"2"}, "prefix": {prefix}}, nil)
	if err != nil {
		return nil, err
	}
	var listing struct{ Contents []Object }
	err = xml.Unmarshal(answer, &listing)
	return listing.Contents, err
}
