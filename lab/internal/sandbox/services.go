package sandbox

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path"
	"strings"
	"syscall"
	"time"

	"github.com/keelson/keelson/lab/internal/run"
)

// Beside the mirror on port 80, the lab stands in for an object store and for whatever is behind k3s.apiHost.
const (
	BucketPort   = 9000
	BalancerPort = 16443
)

// startServices returns a channel that gets the first failure.
func (s Sandbox) startServices(address string) (<-chan error, error) {
	web := func(handler http.Handler) func(net.Listener) error {
		return (&http.Server{Handler: handler, ReadHeaderTimeout: time.Minute}).Serve
	}
	failed := make(chan error)
	for port, serve := range map[int]func(net.Listener) error{
		80:           web(http.FileServer(http.Dir(s.Path("mirror")))),
		BucketPort:   web(http.HandlerFunc(s.serveObject)),
		BalancerPort: s.serveAPI,
	} {
		listener, err := net.Listen("tcp", fmt.Sprintf("%s:%d", address, port))
		if err != nil {
			return nil, err
		}
		go func() { failed <- serve(listener) }()
	}
	return failed, nil
}

// hasLogin takes any login or signature, as the lab cannot know the right one.
func hasLogin(r *http.Request) bool {
	user, password, _ := r.BasicAuth()
	return user != "" && password != "" || strings.HasPrefix(r.Header.Get("Authorization"), "AWS4-HMAC-SHA256 ")
}

// serveObject serves /BUCKET/KEY. Every bucket exists.
func (s Sandbox) serveObject(w http.ResponseWriter, r *http.Request) {
	if !hasLogin(r) {
		http.Error(w, "Access Denied.", http.StatusForbidden)
		return
	}
	bucket, key, _ := strings.Cut(path.Clean("/" + r.URL.Path)[1:], "/")
	file := s.Path("buckets", bucket, key)
	switch {
	case key == "":
		listObjects(w, file, r.URL.Query().Get("prefix"))
	case r.Method == http.MethodPut:
		content, err := io.ReadAll(r.Body)
		if err := cmp.Or(err, run.WriteFile(file, string(content), 0o600)); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
	case r.Method == http.MethodDelete:
		_ = os.Remove(file)
		w.WriteHeader(http.StatusNoContent)
	default:
		if info, err := os.Stat(file); err != nil || info.IsDir() {
			http.Error(w, "The specified key does not exist.", http.StatusNotFound)
			return
		}
		http.ServeFile(w, r, file)
	}
}

// listObjects answers as S3 does, with the keys alone.
func listObjects(w io.Writer, bucketDir, prefix string) {
	type object struct{ Key string }
	var listing struct {
		XMLName  xml.Name `xml:"ListBucketResult"`
		Contents []object
	}
	// A bucket has no folder until its first object.
	_ = fs.WalkDir(os.DirFS(bucketDir), ".", func(key string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && strings.HasPrefix(key, prefix) {
			listing.Contents = append(listing.Contents, object{key})
		}
		return err
	})
	_ = xml.NewEncoder(w).Encode(listing)
}

// Balance has the balancer pass each connection to the first of these servers that takes it.
func (s Sandbox) Balance(servers []netip.Addr) error {
	return cmp.Or(
		run.WriteFile(s.Path("servers.new"), strings.Trim(fmt.Sprint(servers), "[]"), 0o600),
		os.Rename(s.Path("servers.new"), s.Path("servers")))
}

func (s Sandbox) serveAPI(listener net.Listener) error {
	for {
		client, err := listener.Accept()
		if err != nil {
			return err
		}
		go s.pass(client)
	}
}

func (s Sandbox) pass(client net.Conn) {
	defer client.Close()
	// The mark tells the balancer from the operator, whom a bastion keeps from the servers.
	dialer := net.Dialer{Timeout: time.Second, Control: func(_, _ string, socket syscall.RawConn) error {
		return socket.Control(func(fd uintptr) { _ = syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_MARK, 1) })
	}}
	servers, _ := os.ReadFile(s.Path("servers"))
	for address := range strings.FieldsSeq(string(servers)) {
		server, err := dialer.Dial("tcp", address+":6443")
		if err != nil {
			continue
		}
		go func() {
			_, _ = io.Copy(server, client)
			_ = server.Close()
		}()
		_, _ = io.Copy(client, server)
		return
	}
}
