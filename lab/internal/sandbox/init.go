package sandbox

import (
	"context"
	_ "embed"
	"errors"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/keelson/keelson/lab/internal/run"
)

//go:embed init.sh
var initScript string

// Init is the main function of a sandbox's process 1: it runs the lab's services, and reaps orphans.
func (s Sandbox) Init(ctx context.Context, mirrorAddress string) error {
	// Outside a new sandbox, the script would mount over the machine's own /run.
	if os.Getpid() != 1 {
		return errors.New("only `keelson-lab up` may start this command")
	}
	if _, err := run.Output(run.Script(ctx, initScript, s.Dir, mirrorAddress)); err != nil {
		return err
	}
	failed, err := s.startServices(mirrorAddress)
	if err != nil {
		return err
	}
	go func() {
		for {
			if _, err := syscall.Wait4(-1, nil, 0, nil); err != nil {
				time.Sleep(200 * time.Millisecond)
			}
		}
	}()
	if err := run.WriteFile(s.Path("init.ready"), "", 0o600); err != nil {
		return err
	}
	return <-failed
}

// IsInside reports whether this process runs in the sandbox: there, its init is process 1.
func (s Sandbox) IsInside() bool {
	commandLine, _ := os.ReadFile("/proc/1/cmdline")
	return strings.HasSuffix(string(commandLine), "\x00"+s.Dir+"\x00")
}
