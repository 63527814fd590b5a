package plugin

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"net"
	"os"
	"strings"
	"syscall"

	"github.com/keelson/keelson/internal/libvirturi"
	"github.com/keelson/keelson/internal/shell"
)

//go:embed connect.sh
var connectScript string

func explainSSH(uri libvirturi.URI, stderr string, err error) error {
	return fmt.Errorf("%s; check that `ssh %s` logs in without a prompt, which needs the host in known_hosts, and that libvirt runs there",
		cmp.Or(strings.Join(strings.Fields(stderr), " "), err.Error()), uri.Host)
}

// dialSSH returns one end of a socket pair whose other end is ssh's standard input and output,
// so that each side sees at once when the other has gone.
func dialSSH(uri libvirturi.URI) (net.Conn, func(error) error, error) {
	syscall.ForkLock.RLock()
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(pair[0])
		syscall.CloseOnExec(pair[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, nil, fmt.Errorf("making a socket for ssh: %w", err)
	}
	ours, theirs := os.NewFile(uintptr(pair[0]), "libvirt"), os.NewFile(uintptr(pair[1]), "ssh")
	defer ours.Close()
	defer theirs.Close()

	command := uri.SSH(context.Background(), nil, "sh", "-c", shell.Quote(connectScript), "sh", shell.Quote(uri.Socket))
	var stderr bytes.Buffer
	command.Stdin, command.Stdout, command.Stderr = theirs, theirs, &stderr
	if err := command.Start(); err != nil {
		return nil, nil, fmt.Errorf("%w; install an OpenSSH client", err)
	}
	ended := make(chan error, 1)
	go func() { ended <- command.Wait() }()
	explain := func(err error) error {
		_ = command.Process.Kill()
		<-ended
		return explainSSH(uri, stderr.String(), err)
	}
	transport, err := net.FileConn(ours)
	return transport, explain, err
}
