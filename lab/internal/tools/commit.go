package tools

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/keelson/keelson/lab/internal/run"
)

// Program is Keelson as it is in the checkout, or as it was at a commit.
type Program struct {
	// Source is the folder with its Pulumi.yaml and its own plugins.
	Source string
	Binary string
}

// ResolveCommit returns the full hash of a commit in the checkout's repository, given in any way that git knows.
func ResolveCommit(ctx context.Context, checkout, revision string) (string, error) {
	git := func(args ...string) (string, error) {
		return run.Output(exec.CommandContext(ctx, "git", append([]string{"-C", checkout}, args...)...))
	}
	shallow, err := git("rev-parse", "--is-shallow-repository")
	if err != nil {
		return "", fmt.Errorf("looking for the commit %q in %s: %w", revision, checkout, err)
	}
	hash, err := git("rev-parse", "--verify", "--end-of-options", revision+"^{commit}")
	switch {
	case err == nil:
		return hash, nil
	case shallow == "true":
		return "", fmt.Errorf("%s is a shallow clone without the commit %q; run `git fetch --unshallow`", checkout, revision)
	default:
		return "", fmt.Errorf("%s has no commit %q; check it with `git log`, or run `git fetch`", checkout, revision)
	}
}

// BuildCommit builds the program and the libvirt plugin of a commit, once for each hash.
func BuildCommit(ctx context.Context, cache, checkout, hash string) (Program, error) {
	in := installer{ctx, cache, checkout}
	dir, err := in.cached(fmt.Sprintf("keelson-%.7s", hash), hash, "up to 5 minutes", func(dir string) error {
		if err := in.extract(hash, dir); err != nil {
			return err
		}
		old := installer{ctx, cache, dir}
		if _, err := run.Output(old.goCommand(".", "build", "-trimpath", "-ldflags=-s -w", "-o", "program", ".")); err != nil {
			return err
		}
		// The plugin's launcher repeats this build inside the lab, which is offline. So fill Go's caches now.
		_, err := run.Output(old.goCommand(".", "build", "-trimpath", "-o", "bin/", "./providers/libvirt/pulumi-resource-keelson-libvirt"))
		return err
	})
	return Program{Source: dir, Binary: filepath.Join(dir, "program")}, err
}

// extract writes a commit's files to a folder, and leaves the repository as it is.
func (in installer) extract(hash, dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	archive := filepath.Join(dir, "source.tar")
	defer os.Remove(archive)
	if err := run.Quietly(in.ctx, "git", "-C", in.checkout, "archive", "--output", archive, hash); err != nil {
		return err
	}
	return run.Quietly(in.ctx, "tar", "-xf", archive, "-C", dir)
}
