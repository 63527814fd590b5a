package sandbox

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/keelson/keelson/lab/internal/run"
)

// Each host's systemd needs a cgroup of its own. Cgroups outlive namespaces, so the lab keeps a list of those it made.

const cgroupRoot = "/sys/fs/cgroup"

// Cgroups returns the lab's cgroup in each hierarchy that systemd uses.
func (s Sandbox) Cgroups() []string {
	list, _ := os.ReadFile(s.Path("cgroups"))
	return strings.FieldsFunc(string(list), func(r rune) bool { return r == '\n' })
}

func (s Sandbox) makeCgroups() error {
	// With one hierarchy, a cgroup that holds processes can hand no controller down, so the lab's goes to the top.
	isUnified := run.Exists(cgroupRoot + "/cgroup.controllers")
	cgroups := []string{filepath.Join(cgroupRoot, s.name())}
	if !isUnified {
		own, err := os.ReadFile("/proc/self/cgroup")
		if err != nil {
			return err
		}
		cgroups = nil
		for line := range strings.FieldsSeq(string(own)) {
			fields := strings.SplitN(line, ":", 3)
			hierarchy := map[string]string{"name=systemd": "systemd", "": "unified"}[fields[1]]
			if parent := filepath.Join(cgroupRoot, hierarchy, fields[2]); hierarchy != "" && run.Exists(parent) {
				cgroups = append(cgroups, filepath.Join(parent, s.name()))
			}
		}
	}
	err := run.WriteFile(s.Path("cgroups"), strings.Join(cgroups, "\n"), 0o600)
	for _, cgroup := range cgroups {
		err = errors.Join(err, os.MkdirAll(cgroup, 0o755))
		if isUnified {
			err = errors.Join(err, os.WriteFile(cgroup+"/cgroup.subtree_control", []byte("+memory +pids"), 0o600))
		}
	}
	return err
}

func (s Sandbox) removeCgroups(ctx context.Context) error {
	return run.Await(ctx, "the lab's cgroups to empty", s.Path("cgroups"), 30*time.Second, func() bool {
		for _, cgroup := range s.Cgroups() {
			var dirs []string
			_ = filepath.WalkDir(cgroup, func(path string, entry fs.DirEntry, err error) error {
				if err == nil && entry.IsDir() {
					dirs = append(dirs, path)
				}
				return nil
			})
			for _, dir := range slices.Backward(dirs) {
				_ = os.Remove(dir)
			}
		}
		return !slices.ContainsFunc(s.Cgroups(), run.Exists)
	})
}
