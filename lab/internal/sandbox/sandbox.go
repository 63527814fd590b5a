// Package sandbox isolates a lab. One process is the init of new PID, mount and network namespaces.
// They have no route to the outside, and the kernel removes them when that process dies.
package sandbox

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/keelson/keelson/lab/internal/run"
)

// Sandbox is a lab's folder and its processes.
type Sandbox struct {
	Dir string
}

// marker is the file that identifies a lab's folder. Remove deletes no folder without it.
const marker = ".keelson-lab"

// Path returns a path in the lab's folder.
func (s Sandbox) Path(parts ...string) string {
	return filepath.Join(append([]string{s.Dir}, parts...)...)
}

// Exists reports whether there is a lab, running or not.
func (s Sandbox) Exists() bool { return run.Exists(s.Path(marker)) }

// Running reports whether the lab's init is alive.
func (s Sandbox) Running() bool { return s.pid() != 0 }

// identity distinguishes a process from a later one with the same PID. It is empty once the process has ended.
func identity(pid int) string {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	const state, threads, startTime = 0, 17, 19
	fields := strings.Fields(string(stat[strings.LastIndex(string(stat), ")")+1:]))
	if len(fields) <= startTime || fields[state] == "Z" && fields[threads] == "1" {
		return ""
	}
	return fmt.Sprintf("%d %s %s", pid, fields[startTime], boot)
}

func (s Sandbox) pid() int {
	recorded, _ := os.ReadFile(s.Path("init.pid"))
	first, _, _ := strings.Cut(string(recorded), " ")
	if pid, err := strconv.Atoi(first); err == nil && identity(pid) == string(recorded) {
		return pid
	}
	return 0
}

// Start runs this executable with the arguments, as the init of a new sandbox. That process must call Init.
func (s Sandbox) Start(ctx context.Context, forKubelets bool, args ...string) error {
	if entries, _ := os.ReadDir(s.Dir); len(entries) > 0 {
		return fmt.Errorf("%s is not empty; run `keelson-lab down`, or set KEELSON_LAB_DIR to a new folder", s.Dir)
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if err := errors.Join(run.WriteFile(s.Path(marker), "", 0o600), os.Chmod(s.Dir, 0o700), s.makeCgroups(forKubelets)); err != nil {
		return err
	}
	command := exec.Command(self, args...)
	command.Dir = "/"
	command.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWPID | syscall.CLONE_NEWNS | syscall.CLONE_NEWNET | syscall.CLONE_NEWUTS | syscall.CLONE_NEWIPC,
	}
	if err := run.Daemon(command, s.Path("init.log")); err != nil {
		return fmt.Errorf("making the lab's namespaces: %w", err)
	}
	if err := errors.Join(s.placeInit(command.Process.Pid), run.WriteFile(s.Path("init.pid"), identity(command.Process.Pid), 0o600)); err != nil {
		return errors.Join(err, command.Process.Kill())
	}
	go func() { _ = command.Wait() }()
	return run.Await(ctx, "the lab's init", s.Path("init.log"), 30*time.Second, func() bool { return run.Exists(s.Path("init.ready")) })
}

// Command returns a command that runs inside the sandbox, with no environment but env.
func (s Sandbox) Command(ctx context.Context, dir string, env []string, args ...string) *exec.Cmd {
	enter := []string{"--target", strconv.Itoa(s.pid()), "--mount", "--net", "--pid", "--uts", "--ipc", "--", "env", "-i", "-C", dir}
	return exec.CommandContext(ctx, "nsenter", append(append(enter, env...), args...)...)
}

// Remove ends every process of the lab, and deletes its cgroups and its folder.
func (s Sandbox) Remove(ctx context.Context) error {
	if !s.Exists() {
		return nil
	}
	if pid := s.pid(); pid != 0 {
		if err := syscall.Kill(pid, syscall.SIGKILL); err != nil {
			return fmt.Errorf("ending the lab's init: %w", err)
		}
		if err := run.Await(ctx, "the lab's processes to end", s.Path("init.log"), 2*time.Minute, func() bool { return !s.Running() }); err != nil {
			return err
		}
	}
	if err := s.removeCgroups(ctx); err != nil {
		return err
	}
	return os.RemoveAll(s.Dir)
}

func (s Sandbox) name() string { return fmt.Sprintf("keelson-lab-%.4x", sha256.Sum256([]byte(s.Dir))) }
