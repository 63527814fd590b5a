package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/keelson/keelson/lab/internal/run"
	"github.com/keelson/keelson/lab/internal/tools"
	"github.com/keelson/keelson/lab/internal/world"
	"github.com/keelson/keelson/stacks/config"
)

// lab controls a world from outside its sandbox.
type lab struct {
	world.World
	ctx   context.Context
	cache string
	// at is the commit whose program runs. If it is empty, the checkout's program runs.
	at string
}

const destroyTimeout = 10 * time.Minute

func becomeRoot() error {
	if os.Geteuid() == 0 {
		return nil
	}
	sudo, err := exec.LookPath("sudo")
	if err != nil {
		return errors.New("the lab makes namespaces and mounts, so it needs root; run it as root, or install sudo")
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	args := append([]string{"sudo", "-H", "env", "PATH=" + os.Getenv("PATH") + ":/usr/sbin:/sbin", "PULUMI_HOME=" + tools.PulumiHome()}, world.ProxmoxEnv()...)
	for _, variable := range os.Environ() {
		if strings.HasPrefix(variable, "KEELSON_LAB_") {
			args = append(args, variable)
		}
	}
	return syscall.Exec(sudo, append(append(args, self), os.Args[1:]...), os.Environ())
}

func openLab(ctx context.Context) (*lab, error) {
	userCache, _ := os.UserCacheDir()
	l := &lab{ctx: ctx, cache: absolute(cmp.Or(os.Getenv("KEELSON_LAB_CACHE"), filepath.Join(cmp.Or(userCache, "/var/cache"), "keelson-lab")))}
	dir := absolute(cmp.Or(os.Getenv("KEELSON_LAB_DIR"), filepath.Join(l.cache, "running")))
	l.World = *world.Open(dir)
	if strings.ContainsAny(l.cache+dir, ",: \t\n") {
		return nil, fmt.Errorf("%s and %s go into mount options, so they may hold no comma, colon or space", l.cache, dir)
	}
	return l, nil
}

func absolute(path string) string {
	if resolved, err := filepath.Abs(path); err == nil && path != "" {
		return resolved
	}
	return path
}

// findCheckout searches the parent folders of the executable, then those of the working directory.
func findCheckout() (string, error) {
	self, _ := os.Executable()
	for _, dir := range []string{self, absolute(".")} {
		for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			if run.Exists(filepath.Join(dir, "lab", "toolchain")) && run.Exists(filepath.Join(dir, "Pulumi.yaml")) {
				return dir, nil
			}
		}
	}
	return "", errors.New("the lab builds the program from source; run it from a Keelson checkout")
}

func (l *lab) install(needs tools.Needs) error {
	checkout, err := findCheckout()
	if err != nil {
		return err
	}
	var commit string
	if l.at != "" {
		// Reject an unknown commit before the install, which can take minutes.
		if commit, err = tools.ResolveCommit(l.ctx, checkout, l.at); err != nil {
			return err
		}
	}
	if l.Tools, err = tools.Install(l.ctx, l.cache, checkout, needs); err != nil || commit == "" {
		return err
	}
	l.Tools.Program, err = tools.BuildCommit(l.ctx, l.cache, checkout, commit)
	return err
}

// open installs the tools for a stack file, and starts the sandbox unless it is running.
func (l *lab) open(file string) error {
	// Reject an invalid file before the install, which can take minutes.
	cfg, report := config.LoadFile(file)
	if report.Err() != nil {
		return report.Err()
	}
	needs, err := l.needsOf(cfg)
	if err != nil {
		return err
	}
	if err := l.install(needs); err != nil {
		return err
	}
	if !l.Running() {
		if err := l.Remove(l.ctx); err != nil {
			return err
		}
		l.World = world.World{Sandbox: l.Sandbox, Tools: l.Tools, Stack: config.StackName(file), NoPods: l.NoPods}
		if err := l.Start(l.ctx, needs.Pods, "inside", "init", l.Dir); err != nil {
			return err
		}
	}
	servers := len(cfg.Servers())
	if err := l.SetWeight(servers, len(cfg.Machines())-servers); err != nil {
		return err
	}
	l.RealInstaller = cmp.Or(absolute(os.Getenv("KEELSON_LAB_INSTALL_SH")), l.RealInstaller)
	l.RealChart = cmp.Or(absolute(os.Getenv("KEELSON_LAB_CHART")), l.RealChart)
	l.RealImage = cmp.Or(absolute(os.Getenv("KEELSON_LAB_IMAGE")), l.RealImage)
	l.ProxmoxEnv, l.Needs = world.ProxmoxEnv(), needs
	return l.Save()
}

func (l *lab) operator(ctx context.Context, args ...string) *exec.Cmd {
	return l.Command(ctx, l.Project(), l.Env(), args...)
}

// enter opens the lab, and runs an action inside the sandbox.
func (l *lab) enter(action, file string, flags ...string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if err := l.open(file); err != nil {
		return err
	}
	command := l.operator(l.ctx, append([]string{"env", "LIBVIRT_DEFAULT_URI=" + os.Getenv("LIBVIRT_DEFAULT_URI"), self, "inside", action, absolute(file)}, flags...)...)
	return run.Attached(command)
}

// preview uses the running lab's stack. If no lab is running, it uses an empty stack in a temporary lab.
func (l *lab) preview(file string, asJSON bool) error {
	var flags []string
	if asJSON {
		flags = []string{"--json", "--show-sames"}
	}
	if l.Running() {
		return l.enter("preview", file, flags...)
	}
	err := l.enter("preview", file, flags...)
	return cmp.Or(err, l.Remove(l.ctx))
}

func (l *lab) exec(args []string) error {
	if !l.Running() {
		return errNoLab
	}
	return run.Attached(l.operator(l.ctx, args...))
}

func (l *lab) host(args []string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	return l.exec(append([]string{self, "inside", "host"}, args...))
}

// down removes the lab even if `pulumi destroy` fails, and reports that failure.
func (l *lab) down(skipDestroy bool) error {
	var err error
	if !skipDestroy && l.Running() && run.Exists(l.StackFile()) {
		ctx, cancel := context.WithTimeout(l.ctx, destroyTimeout)
		defer cancel()
		// A killed `up` leaves the stack locked.
		_ = os.RemoveAll(l.Path("state", ".pulumi", "locks"))
		if _, err = run.Output(l.operator(ctx, "pulumi", "state", "unprotect", "--all", "--yes")); err == nil {
			err = run.Attached(l.operator(ctx, "pulumi", "destroy", "--yes", "--skip-preview"))
		}
	}
	if err := l.Remove(l.ctx); err != nil {
		return err
	}
	if err != nil {
		run.Say("pulumi destroy failed (%v); the lab is gone all the same", err)
	}
	return nil
}
