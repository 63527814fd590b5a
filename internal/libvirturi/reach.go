package libvirturi

import (
	"cmp"
	"context"
	"net"
	"os/exec"
	"strconv"
	"time"
)

// DialLocal opens the socket of the daemon on this machine.
func (uri URI) DialLocal(ctx context.Context) (_ net.Conn, first error) {
	sockets := []string{"/run/libvirt/libvirt-sock", "/run/libvirt/virtqemud-sock"}
	if uri.Socket != "" {
		sockets = []string{uri.Socket}
	}
	for _, socket := range sockets {
		connection, err := (&net.Dialer{Timeout: time.Minute}).DialContext(ctx, "unix", socket)
		if err == nil {
			return connection, nil
		}
		first = cmp.Or(first, err)
	}
	return nil, first
}

// SSH returns a command on a remote hypervisor. It uses the operator's own ssh, as virsh does: no Go library
// reads all of an SSH config, and this way a host that works in the terminal works here.
func (uri URI) SSH(ctx context.Context, flags []string, remote ...string) *exec.Cmd {
	args := append([]string{"-T", "-e", "none"}, flags...)
	for _, option := range []string{
		"BatchMode=yes", "ConnectTimeout=20", "ServerAliveInterval=15", "ServerAliveCountMax=8", "ClearAllForwardings=yes", "RemoteCommand=none",
	} {
		args = append(args, "-o", option)
	}
	for _, flag := range [][]string{{"-p", uri.Port}, {"-l", uri.User}, {"-i", uri.KeyFile}} {
		if flag[1] != "" {
			args = append(args, flag...)
		}
	}
	if uri.KnownHosts != "" {
		args = append(args, "-o", "UserKnownHostsFile="+strconv.Quote(uri.KnownHosts))
	}
	command := exec.CommandContext(ctx, "ssh", append(append(args, "--", uri.Host), remote...)...)
	command.WaitDelay = time.Second
	return command
}
