package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/keelson/keelson/lab/internal/run"
)

// Each host's systemd and kubelet need cgroups of their own. Cgroups outlive namespaces, so the lab keeps a list of those it made.

const cgroupRoot = "/sys/fs/cgroup"

// HasCgroupV2 reports whether the machine has one hierarchy for all controllers.
func HasCgroupV2() bool { return run.Exists(cgroupRoot + "/cgroup.controllers") }

// Cgroups returns the lab's cgroup in each hierarchy.
func (s Sandbox) Cgroups() []string {
	list, _ := os.ReadFile(s.Path("cgroups"))
	return strings.FieldsFunc(string(list), func(r rune) bool { return r == '\n' })
}

// parentCgroups returns the parent folder of the lab's cgroup in each hierarchy, by the name of the hierarchy's mount point.
func parentCgroups() (map[string]string, error) {
	// On cgroup v2, a cgroup that holds processes cannot delegate controllers, so the lab's cgroup goes directly under the root.
	if HasCgroupV2() {
		return map[string]string{"unified": cgroupRoot}, nil
	}
	own, err := os.ReadFile("/proc/self/cgroup")
	parents := map[string]string{}
	for line := range strings.FieldsSeq(string(own)) {
		fields := strings.SplitN(line, ":", 3)
		if hierarchy := strings.TrimPrefix(fields[1], "name="); hierarchy != "" {
			parents[hierarchy] = filepath.Join(cgroupRoot, hierarchy, fields[2])
		} else if run.Exists(cgroupRoot + "/unified/cgroup.procs") {
			parents["unified"] = filepath.Join(cgroupRoot, "unified", fields[2])
		}
	}
	return parents, err
}

// CheckCgroups returns an error if the lab cannot give its kubelets cgroups of their own.
func CheckCgroups() error {
	if HasCgroupV2() {
		delegated, _ := os.ReadFile(cgroupRoot + "/cgroup.subtree_control")
		for _, controller := range []string{"cpu", "memory", "pids"} {
			if !slices.Contains(strings.Fields(string(delegated)), controller) {
				return fmt.Errorf("%s/cgroup.subtree_control lacks %s; `systemctl set-property --runtime user.slice CPUWeight=100` usually turns it on", cgroupRoot, controller)
			}
		}
		return nil
	}
	for _, controller := range []string{"cpu", "cpuacct", "cpuset", "memory", "devices", "freezer", "pids"} {
		if !run.Exists(filepath.Join(cgroupRoot, controller, "cgroup.procs")) {
			return fmt.Errorf("the %s cgroup is not mounted", controller)
		}
	}
	parents, err := parentCgroups()
	// The lab needs a cgroup in every hierarchy. Otherwise a host would use the machine's own cgroup as its root.
	for _, parent := range parents {
		if err := checkWritable(parent); err != nil {
			return fmt.Errorf("the cgroup %s cannot be written: %w", parent, err)
		}
	}
	return err
}

func checkWritable(cgroup string) error {
	const mayWrite = 2
	return syscall.Access(cgroup+"/cgroup.procs", mayWrite)
}

// isAlwaysWanted selects the hierarchies that a lab needs even without kubelets: systemd's two, and cpu for SetWeight.
func isAlwaysWanted(hierarchy, parent string) bool {
	if slices.Contains(strings.Split(hierarchy, ","), "cpu") {
		return checkWritable(parent) == nil
	}
	return (hierarchy == "systemd" || hierarchy == "unified") && run.Exists(parent)
}

// makeCgroups gives a lab with kubelets a cgroup in every hierarchy, as they would otherwise write to the machine's own.
func (s Sandbox) makeCgroups(forKubelets bool) error {
	parents, err := parentCgroups()
	if err != nil {
		return err
	}
	var cgroups []string
	for hierarchy, parent := range parents {
		if forKubelets || isAlwaysWanted(hierarchy, parent) {
			cgroups = append(cgroups, filepath.Join(parent, s.name()))
		}
	}
	err = run.WriteFile(s.Path("cgroups"), strings.Join(cgroups, "\n"), 0o600)
	for _, cgroup := range cgroups {
		err = errors.Join(err, os.MkdirAll(cgroup, 0o755), delegateControllers(cgroup))
	}
	return err
}

// delegateControllers makes the controllers of the lab's cgroup available to the hosts' cgroups below it.
func delegateControllers(cgroup string) error {
	if HasCgroupV2() {
		controllers, err := os.ReadFile(cgroup + "/cgroup.controllers")
		for controller := range strings.FieldsSeq(string(controllers)) {
			err = errors.Join(err, os.WriteFile(cgroup+"/cgroup.subtree_control", []byte("+"+controller), 0o600))
		}
		return err
	}
	if !run.Exists(cgroup + "/cpuset.cpus") {
		return nil
	}
	// A new cpuset has no CPUs and no memory nodes, and accepts no process until both are set.
	for _, file := range []string{"cpuset.cpus", "cpuset.mems"} {
		value, err := os.ReadFile(filepath.Join(filepath.Dir(cgroup), file))
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(cgroup, file), value, 0o600); err != nil {
			return err
		}
	}
	return os.WriteFile(cgroup+"/cgroup.clone_children", []byte("1"), 0o600)
}

// placeInit moves the lab's init into init.scope, as systemd does on cgroup v2. nspawn treats the parent of that as the root, and gives a
// host only the controllers that it finds there. A login session's cgroup usually lacks cpu, so no pod would start.
func (s Sandbox) placeInit(pid int) error {
	if !HasCgroupV2() {
		return nil
	}
	return run.WriteFile(filepath.Join(cgroupRoot, s.name(), "init.scope", "cgroup.procs"), strconv.Itoa(pid), 0o600)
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
