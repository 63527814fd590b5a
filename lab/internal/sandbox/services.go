package sandbox

import (
	"cmp"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/keelson/keelson/lab/internal/run"
)

// Besides the mirror on port 80, the lab runs an S3 server, and a load balancer for k3s.apiHost.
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

// Balance sets the load balancer's backends. Each connection goes to the first server that accepts it.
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
	// The mark exempts the load balancer from the rules that block the operator in a stack with a bastion.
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
