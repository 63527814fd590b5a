package plugin

import (
	"context"
	"crypto/sha256"
	"crypto/sha512"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func qcow2(tail string) string { return "QFI\xfb" + strings.Repeat("\x00", 600) + tail }

func sha256Of(content string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(content))) }

// imageServer serves one image to an operator with an empty cache.
type imageServer struct {
	*httptest.Server
	home string

	sync.Mutex
	content             string
	modified            time.Time
	breaksOff           bool
	requests, downloads int
}

func newImageServer(t *testing.T) *imageServer {
	t.Helper()
	s := &imageServer{home: t.TempDir(), content: qcow2("first"), modified: time.Now().Add(-time.Hour).Truncate(time.Second)}
	t.Setenv("HOME", s.home)
	t.Setenv("XDG_CACHE_HOME", s.home)
	s.Server = httptest.NewServer(s)
	t.Cleanup(s.Close)
	return s
}

func (s *imageServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.Lock()
	defer s.Unlock()
	s.requests++
	if since, _ := http.ParseTime(r.Header.Get("If-Modified-Since")); since.Before(s.modified) {
		s.downloads++
	}
	switch {
	case r.URL.Path != "/":
		http.NotFound(w, r)
	case s.breaksOff:
		w.Header().Set("Content-Length", "100000")
		fmt.Fprintf(w, "%s", s.content)
	default:
		http.ServeContent(w, r, "", s.modified, strings.NewReader(s.content))
	}
}

func (s *imageServer) cached(t *testing.T) []string {
	t.Helper()
	cache, err := os.UserCacheDir()
	require.NoError(t, err)
	files, err := filepath.Glob(filepath.Join(cache, "keelson", "images", "*"))
	require.NoError(t, err)
	return files
}

func readImage(t *testing.T, source, checksum string) string {
	t.Helper()
	image, err := openImage(t.Context(), source, checksum)
	require.NoError(t, err)
	defer image.Close()
	content, err := io.ReadAll(image)
	require.NoError(t, err)
	require.EqualValues(t, len(content), image.bytes)
	return string(content)
}

func TestImageIsDownloadedAgainOnlyWhenNewer(t *testing.T) {
	s := newImageServer(t)
	for range 2 {
		assert.Equal(t, qcow2("first"), readImage(t, s.URL, ""))
	}
	assert.Equal(t, 1, s.downloads)

	s.content, s.modified = qcow2("second"), s.modified.Add(time.Minute)
	assert.Equal(t, qcow2("second"), readImage(t, s.URL, ""))
	s.Close()
	assert.Equal(t, qcow2("second"), readImage(t, s.URL, ""), "the cache serves while the server is away")
}

func TestPinnedImageIsAskedForOnce(t *testing.T) {
	s := newImageServer(t)
	for _, checksum := range []string{sha256Of(s.content), fmt.Sprintf("%X", sha512.Sum512([]byte(s.content)))} {
		s.requests = 0
		for range 2 {
			assert.Equal(t, s.content, readImage(t, s.URL, checksum))
		}
		assert.Equal(t, 1, s.requests)
	}
}

func TestNoFaultyDownloadStaysInTheCache(t *testing.T) {
	s := newImageServer(t)
	_, err := openImage(t.Context(), s.URL, sha256Of("other"))
	assert.EqualError(t, err, fmt.Sprintf("the image %s has the checksum %s, not %s; if it has been updated on purpose, update libvirt.imageChecksum",
		s.URL, sha256Of(s.content), sha256Of("other")))

	_, err = openImage(t.Context(), s.URL+"/gone", "")
	assert.EqualError(t, err, "downloading "+s.URL+"/gone: the server answered 404 Not Found; check libvirt.image")

	s.content = "<html>Log in to the guest network</html>"
	_, err = openImage(t.Context(), s.URL, "")
	assert.ErrorContains(t, err, "is neither qcow2 nor a raw disk")

	s.content, s.breaksOff = qcow2(""), true
	_, err = openImage(t.Context(), s.URL, "")
	assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
	assert.Empty(t, s.cached(t))
}

func TestCancelledRunDoesNotFallBackOnTheCache(t *testing.T) {
	s := newImageServer(t)
	readImage(t, s.URL, "")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := openImage(ctx, s.URL, "")
	assert.ErrorIs(t, err, context.Canceled)
}

func TestLocalImage(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	for content, outcome := range map[string]string{
		qcow2(""):                                "^qcow2$",
		strings.Repeat("\x00", 510) + "\x55\xaa": "^raw$",
		"QFI\xfb\x00\x00\x00\x03\x00\x00\x00\x00\x00\x00\x01\x00": "has a backing file; flatten it",
		"\xfd7zXZ\x00": "unpack it if it is compressed",
		"":             "is neither qcow2 nor a raw disk",
	} {
		require.NoError(t, os.WriteFile(filepath.Join(home, "image"), []byte(content), 0o600))
		image, err := openImage(t.Context(), "~/image", "")
		if err != nil {
			assert.Regexp(t, outcome, err.Error())
		} else {
			assert.Regexp(t, outcome, image.format)
			require.NoError(t, image.Close())
		}
		assert.FileExists(t, filepath.Join(home, "image"), "the user's own file is never removed")
	}
	_, err := openImage(t.Context(), filepath.Join(home, "none"), "")
	assert.ErrorContains(t, err, "the image is read on the machine that runs Pulumi")
}
