package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/keelson/keelson/lab/internal/run"
)

const (
	// componentStartTime is how long a K3s component takes to fail after its start.
	componentStartTime = 2 * time.Second
	// shutdownTime is how long the unit stays active after a shutdown has been requested.
	shutdownTime = 2 * time.Second
)

var (
	// logsDir holds a log for each program.
	logsDir = agentDir + "/logs"
)

// process groups the components that K3s runs in one process. If one fails, all stop.
type process struct {
	ctx      context.Context
	cancel   context.CancelCauseFunc
	children sync.WaitGroup
}

func newProcess(ctx context.Context) *process {
	p := &process{}
	p.ctx, p.cancel = context.WithCancelCause(ctx)
	return p
}

// run starts a component. If that returns an error, K3s shuts down.
func (p *process) run(part func() error) {
	go func() {
		if err := part(); err != nil {
			p.cancel(err)
		}
	}()
}

func (p *process) stop() {
	p.cancel(nil)
	p.children.Wait()
}

// wait returns after a signal or a shutdown request. K3s logs the cause first, and exits with status 0 in both cases.
func (p *process) wait(signals context.Context) {
	<-p.ctx.Done()
	defer p.stop()
	if signals.Err() != nil {
		return
	}
	logf("error", "Shutdown request received: %v", context.Cause(p.ctx))
	for controller := range strings.FieldsSeq(`
		node namespace endpoints service serviceaccount secret configmap lease pod volume
		garbage-collector quota certificate crd-registration autoregister discovery openapi apiservice tunnel network-policy`) {
		log.Printf(`I%s %7d controller.go:1] "Shutting down controller" name=%q`, time.Now().Format("0102 15:04:05.000000"), os.Getpid(), controller)
	}
	pause(signals, shutdownTime)
}

// program is one of the programs that the real K3s binary embeds.
type program struct {
	name string
	// logName is optional. It gives a second instance of a program its own log.
	logName string
	// flags have no leading dashes. The later ones win.
	flags []string
	env   []string
	// graceful stops the program with SIGTERM. Other programs are killed.
	graceful bool
	// onExit is optional. It gets the program's log, and may return a better cause for the shutdown.
	onExit func(output string) error
}

func (p *process) start(child program) error {
	if err := os.MkdirAll(logsDir, 0o700); err != nil {
		return err
	}
	logFile := logsDir + "/" + cmp.Or(child.logName, child.name) + ".log"
	output, err := os.Create(logFile)
	if err != nil {
		return err
	}
	defer output.Close()
	path := toolsDir + "/" + child.name
	if !run.Exists(path) {
		path = runtimeDir + "/" + child.name
	}
	command := exec.CommandContext(p.ctx, path)
	for _, flag := range child.flags {
		command.Args = append(command.Args, "--"+strings.TrimLeft(flag, "-"))
	}
	// A lab's servers share a few cores, so more threads and more garbage collection only cost processor time.
	command.Env = append(os.Environ(), "GOMAXPROCS=1", "GOGC=300", "GOMEMLIMIT=512MiB")
	// Only K3s itself tells systemd that it is ready.
	command.Env = append(command.Env, "NOTIFY_SOCKET=")
	command.Env = append(command.Env, child.env...)
	command.Stdout, command.Stderr = output, output
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if child.graceful {
		command.Cancel = func() error { return command.Process.Signal(syscall.SIGTERM) }
		command.WaitDelay = 2 * time.Second
	}
	if err := command.Start(); err != nil {
		return err
	}
	p.children.Go(func() {
		_ = command.Wait()
		text, _ := os.ReadFile(logFile)
		if child.onExit != nil {
			if cause := child.onExit(string(text)); cause != nil {
				p.cancel(cause)
			}
		}
		pause(p.ctx, componentStartTime)
		p.cancel(fmt.Errorf("%s exited: %w", child.name, exitReason(string(text))))
	})
	return nil
}

// exitReason picks the cause from a program's log: a flag error, which the usage text surrounds, or else the last line.
func exitReason(output string) error {
	reason := "no output"
	for line := range strings.Lines(output) {
		line = strings.TrimSpace(line)
		if strings.HasPrefix(line, "Error: ") || strings.HasPrefix(line, "flag provided but not defined") || strings.Contains(line, `"command failed"`) {
			return errors.New(strings.TrimPrefix(line, "Error: "))
		}
		if line != "" {
			reason = line
		}
	}
	return errors.New(reason)
}

// isEmulated reports whether this host is a QEMU guest. On bare metal the command fails, and prints "none".
var isEmulated = sync.OnceValue(func() bool {
	kind, _ := exec.Command("systemd-detect-virt").Output()
	return strings.TrimSpace(string(kind)) == "qemu"
})
