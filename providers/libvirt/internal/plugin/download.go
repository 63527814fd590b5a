package plugin

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/keelson/keelson/internal/pluginkit"
)

const stallTimeout = 2 * time.Minute

// fetch returns the path of a URL's content in the user's cache. Content that a checksum pins is
// downloaded once; other content whenever the server has a newer one.
func fetch(ctx context.Context, url, checksum string) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	key := sha256.Sum256([]byte(url + " " + checksum))
	path := filepath.Join(cache, "keelson", "images", hex.EncodeToString(key[:12]))
	cached, err := os.Stat(path)
	if err == nil && checksum != "" {
		return path, nil
	}

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stalled := time.AfterFunc(stallTimeout, func() { cancel(fmt.Errorf("nothing arrived for %s", stallTimeout)) })
	defer stalled.Stop()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	if cached != nil {
		request.Header.Set("If-Modified-Since", cached.ModTime().UTC().Format(http.TimeFormat))
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		if cached == nil || errors.Is(err, context.Canceled) {
			return "", err
		}
		pluginkit.Warn(ctx, "using the cached image, as the server cannot be asked for a newer one: %v", err)
		return path, nil
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusNotModified:
		return path, nil
	case http.StatusOK:
		body := withProgress(ctx, response.Body, "downloading", response.ContentLength)
		body.onRead = func() { stalled.Reset(stallTimeout) }
		return path, store(path, body, response.Header.Get("Last-Modified"))
	}
	return "", fmt.Errorf("the server answered %s; check libvirt.image", response.Status)
}

// store writes to a temporary file first, so that an interrupted download never ends up in the cache.
func store(path string, content io.Reader, lastModified string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	partial, err := os.CreateTemp(filepath.Dir(path), "partial-")
	if err != nil {
		return err
	}
	defer os.Remove(partial.Name())
	_, err = io.Copy(partial, content)
	if err = errors.Join(err, partial.Close()); err != nil {
		return err
	}
	modified, _ := http.ParseTime(lastModified) // Chtimes ignores the zero time.
	return cmp.Or(os.Chtimes(partial.Name(), modified, modified), os.Rename(partial.Name(), path))
}

// progressReader reports how far a transfer has come, and ends it when the run is cancelled.
type progressReader struct {
	io.Reader
	report func(done int64) error
	onRead func()
	done   int64
}

func withProgress(ctx context.Context, source io.Reader, verb string, total int64) *progressReader {
	var reported time.Time
	return &progressReader{Reader: source, onRead: func() {}, report: func(done int64) error {
		if time.Since(reported) > 2*time.Second {
			reported = time.Now()
			if total > 0 {
				pluginkit.Progress(ctx, "%s: %d of %d MiB", verb, done>>20, total>>20)
			} else {
				pluginkit.Progress(ctx, "%s: %d MiB", verb, done>>20)
			}
		}
		return context.Cause(ctx)
	}}
}

func (p *progressReader) Read(buffer []byte) (int, error) {
	if err := p.report(p.done); err != nil {
		return 0, err
	}
	n, err := p.Reader.Read(buffer)
	p.done += int64(n)
	p.onRead()
	return n, err
}
