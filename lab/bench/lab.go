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

func (b *bench) buildStandIns() error {
	return run.Quietly(b.ctx, "go", "build", "-ldflags=-s -w", "-o", b.dir+"/bin/", "./bench/k3s", "./bench/pulumi-resource-command")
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

// hand gives one of the files in stacks/ to a command of the lab: open, or boot.
func (b *bench) hand(command, provider string, nodes int) error {
	file, err := stackfile.Read("bench/stacks/" + provider + ".yaml")
	if err != nil {
		return err
	}
	file.Set("nodes.worker.count", nodes-1)
	text, err := file.Text("")
	path := filepath.Join(b.dir, "Pulumi.bench.yaml")
	if err = errors.Join(err, run.WriteFile(path, text, 0o600)); err == nil {
		_, err = b.keelsonLab(b.ctx, command, path)
	}
	return err
}

// inLab measures in a new lab.
func (b *bench) inLab(command, provider string, nodes int, measure func() error) error {
	err := b.hand(command, provider, nodes)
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
	return b.do("pulumi", "up", "--yes", "--skip-preview", "--parallel", "32")
}
