package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/keelson/keelson/lab/internal/run"
	"github.com/keelson/keelson/lab/internal/stackfile"
)

// The stack files have the first of these releases.
const version, laterVersion = "v1.36.5+k3s1", "v1.36.6+k3s1"

// stack is one of the files in stacks/, with its number of agents.
type stack struct {
	file   string
	agents int
	// version is optional.
	version string
}

// oneServer is a stack of that many existing hosts.
func oneServer(hosts int) stack { return stack{file: "existing", agents: hosts - 1} }

func (b *bench) buildStandIns() error {
	err := run.Quietly(b.ctx, "go", "build", "-ldflags=-s -w", "-o", b.dir+"/bin/", "./bench/pulumi-resource-command")
	for _, release := range []string{version, laterVersion} {
		err = errors.Join(err, run.Quietly(b.ctx, "go", "build", "-ldflags=-s -w -X main.version="+release, "-o", b.dir+"/bin/k3s-"+release, "./bench/k3s"))
	}
	return err
}

func (b *bench) keelsonLab(ctx context.Context, args ...string) (string, error) {
	command := exec.CommandContext(ctx, "../bin/keelson-lab", args...)
	command.Env = append(os.Environ(), "KEELSON_LAB_DIR="+filepath.Join(b.dir, "lab"), "KEELSON_LAB_KUBELET=reporting")
	return run.Output(command)
}

// operator runs a command in the lab.
func (b *bench) operator(args ...string) (string, error) {
	return b.keelsonLab(b.ctx, append([]string{"exec", "--"}, args...)...)
}

// do sends the command's output to stderr, which an error quotes: Pulumi prints the cause of a failure on stdout.
func (b *bench) do(args ...string) error {
	_, err := b.operator(append([]string{"sh", "-c", `exec "$@" >&2`, "sh"}, args...)...)
	return err
}

// load gives a stack to a command of the lab: open, or boot.
func (b *bench) load(command string, s stack) error {
	file, err := stackfile.Read("bench/stacks/" + s.file + ".yaml")
	if err != nil {
		return err
	}
	file.Set("nodes.worker.count", s.agents)
	if s.version != "" {
		file.Set("k3s.version", s.version)
	}
	text, err := file.Text("")
	path := filepath.Join(b.dir, "Pulumi.bench.yaml")
	if err = errors.Join(err, run.WriteFile(path, text, 0o600)); err == nil {
		_, err = b.keelsonLab(b.ctx, command, path)
	}
	return err
}

// inLab measures in a new lab.
func (b *bench) inLab(command string, s stack, measure func() error) error {
	err := b.load(command, s)
	if err == nil {
		err = measure()
	}
	// Without its stack file, the lab ends with no `pulumi destroy`.
	cleanup := context.WithoutCancel(b.ctx)
	_, _ = b.keelsonLab(cleanup, "exec", "--", "rm", "Pulumi.bench.yaml")
	_, downErr := b.keelsonLab(cleanup, "down")
	return errors.Join(err, downErr)
}

// resize edits the stack file, and boots nothing.
func (b *bench) resize(nodes int) error {
	return b.do("pulumi", "config", "set", "--path", "keelson:nodes.worker.count", fmt.Sprint(nodes-1))
}

func (b *bench) up() error {
	args := []string{"pulumi", "up", "--yes", "--skip-preview", "--parallel", "32"}
	if b.profiles == "" {
		return b.do(args...)
	}
	b.updates++
	prefix := filepath.Join(b.profiles, fmt.Sprint("up-", b.updates))
	// Without the variable, Pulumi does not know the flag --event-log.
	args = append([]string{"env", "PULUMI_DEBUG_COMMANDS=true"}, args...)
	return b.do(append(args, "--profiling", prefix, "--event-log", prefix+".events")...)
}
