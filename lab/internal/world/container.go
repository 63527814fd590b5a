package world

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/keelson/keelson/lab/internal/run"
	"github.com/keelson/keelson/lab/internal/sandbox"
)

var (
	//go:embed container.sh
	containerScript string
	//go:embed disk.sh
	diskScript string
	//go:embed iscsid.conf
	iscsidStandIn string
)

// Container is a Debian host with systemd and sshd. Every machine except a libvirt guest is one.
// The caller must create its network namespace before the first start. It runs cloud-init if it has a NoCloud seed.
type Container struct {
	world *World
	id    string
}

// Container returns the container with an ID, whether or not it exists.
func (w *World) Container(id string) Container { return Container{w, id} }

func (c Container) path(parts ...string) string {
	return c.world.Path(append([]string{"hosts", c.id}, parts...)...)
}

// Namespace names its network namespace.
func (c Container) Namespace() string { return "host-" + strings.ReplaceAll(c.id, ".", "-") }

// Root is where its files are, once it has been started.
func (c Container) Root() string { return c.path("root") }

// Exists reports whether it has been started, and not removed since.
func (c Container) Exists() bool { return run.Exists(c.path("launcher")) }

// AddFile puts a file into the container at its next start.
func (c Container) AddFile(path, content string, mode os.FileMode) error {
	return run.WriteFile(c.path("files", path), content, mode)
}

// Authorize adds a user with SSH keys and sudo. Call it before the first start.
func (c Container) Authorize(user string, keys []string) error {
	return c.AddFile("/etc/ssh/users/"+user, strings.Join(keys, "\n")+"\n", 0o644)
}

// SetOptions replaces a named group of arguments for systemd-nspawn, from the next boot on.
func (c Container) SetOptions(name string, options ...string) error {
	return run.WriteFile(c.path("options", name), strings.Join(append(options, ""), "\n"), 0o600)
}

const iscsidDropIn = "systemd/system/iscsid.service.d/stand-in.conf"

// KeepRealISCSID disables the stand-in for iscsid. It is for a Proxmox container, in which the real daemon cannot run either.
func (c Container) KeepRealISCSID() error { return c.AddFile("/etc/"+iscsidDropIn, "", 0o644) }

// Start boots it in the background.
func (c Container) Start(ctx context.Context, hostname string) error {
	if err := cmp.Or(c.chooseImage(), c.addPrograms(), c.AddFile("/usr/lib/"+iscsidDropIn, iscsidStandIn, 0o644)); err != nil {
		return err
	}
	args := append([]string{c.path("image"), c.path(), c.Namespace(), hostname}, c.world.Cgroups()...)
	launcher := run.Script(ctx, containerScript, args...)
	if err := cmp.Or(run.WriteFile(c.path("console.log"), "", 0o600), run.Daemon(launcher, c.path("console.log"))); err != nil {
		return err
	}
	go func() { _ = launcher.Wait() }()
	if err := run.WriteFile(c.path("launcher"), strconv.Itoa(launcher.Process.Pid), 0o600); err != nil {
		return err
	}
	// Running identifies the launcher by its command line, which is empty for a moment after the start.
	return run.Await(ctx, c.id+" to start", c.path("console.log"), time.Minute, c.Running)
}

// chooseImage alternates new containers between the lab's Debian releases.
func (c Container) chooseImage() error {
	if run.Exists(c.path("image")) {
		return nil
	}
	others, err := filepath.Glob(c.world.Path("hosts", "*", "image"))
	systems := c.world.Needs.Systems
	return cmp.Or(err, link(filepath.Join(c.world.Tools.Systems[systems[len(others)%len(systems)]], "host"), c.path("image")))
}

// addPrograms mounts the programs that the real K3s binary embeds. The stand-in runs real pods if it finds containerd among them.
func (c Container) addPrograms() error {
	options := []string{"--bind-ro=" + c.world.Tools.Kubernetes + ":/opt/kubernetes"}
	if pods := c.world.Tools.Pods; pods != "" {
		// runc makes a keyring for each container.
		options = append(options, "--bind-ro="+pods+"/bin:/opt/containerd", "--system-call-filter=@keyring")
		if sandbox.HasCgroupV2() {
			// On cgroup v2, runc limits a container's devices with a BPF program.
			options = append(options, "--system-call-filter=bpf")
		}
	}
	return c.SetOptions("programs", options...)
}

// AwaitBoot waits until the container accepts logins.
func (c Container) AwaitBoot(ctx context.Context) error {
	return run.Await(ctx, c.id+" to boot", c.path("console.log"), 5*time.Minute, func() bool {
		console, _ := os.ReadFile(c.path("console.log"))
		return strings.Contains(string(console), "multi-user.target")
	})
}

func firstNumber(file string) int {
	text, _ := os.ReadFile(file)
	first, _, _ := strings.Cut(string(text), " ")
	number, _ := strconv.Atoi(first)
	return number
}

// Running reports whether it is powered on.
func (c Container) Running() bool {
	commandLine, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", firstNumber(c.path("launcher"))))
	return strings.Contains(string(commandLine), "\x00"+c.path()+"\x00")
}

// Init returns the ID of its first process, or 0 while it has none.
func (c Container) Init() int {
	if !c.Running() {
		return 0
	}
	processes, _ := filepath.Glob("/proc/[0-9]*")
	own, _ := os.Stat("/run/netns/" + c.Namespace())
	for _, process := range processes {
		namespace, _ := os.Stat(process + "/ns/net")
		if status, _ := os.ReadFile(process + "/status"); os.SameFile(own, namespace) && strings.Contains(string(status), "\t1\nNSpgid:") {
			pid, _ := strconv.Atoi(filepath.Base(process))
			return pid
		}
	}
	return 0
}

// PowerOff kills the container without a shutdown. Start boots it again.
func (c Container) PowerOff(ctx context.Context) error {
	return run.Await(ctx, c.id+" to stop", c.path("console.log"), time.Minute, func() bool {
		if pid := c.Init(); pid != 0 {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
		return !c.Running()
	})
}

// Remove powers it off, and deletes its system disk and its network namespace. Attached images stay.
func (c Container) Remove(ctx context.Context) error {
	if err := c.PowerOff(ctx); err != nil {
		return err
	}
	holders, _ := filepath.Glob(c.path("disks", "*"))
	for _, holder := range holders {
		release(holder)
	}
	_ = syscall.Unmount(c.Root(), syscall.MNT_DETACH)
	if run.Exists("/run/netns/" + c.Namespace()) {
		// The kernel frees a namespace asynchronously. Delete the link now, so that its peer's name can be reused at once.
		_ = ip(ctx, c.Namespace(), "link delete eth0")
		if err := ip(ctx, "", "netns delete "+c.Namespace()); err != nil {
			return err
		}
	}
	return os.RemoveAll(c.path())
}

func diskName(device string) string { return "disk" + strings.ReplaceAll(device, "/", "-") }

// Attach adds an image file as a block device at a path in the container. A running container gets it at once.
func (c Container) Attach(ctx context.Context, device, image string) error {
	holder := c.path("disks", diskName(device))
	log := c.path("disks.log")
	if err := cmp.Or(os.MkdirAll(c.path("disks"), 0o700), run.Daemon(run.Script(ctx, diskScript, image, holder), log)); err != nil {
		return err
	}
	if err := run.Await(ctx, "a loop device", log, time.Minute, func() bool { return run.Exists(holder) }); err != nil {
		return err
	}
	text, err := os.ReadFile(holder)
	_, loop, _ := strings.Cut(strings.TrimSpace(string(text)), " ")
	if err := cmp.Or(err, c.SetOptions(diskName(device), "--bind="+loop, "--bind="+loop+":"+strings.ReplaceAll(device, ":", `\:`))); err != nil || !c.Running() {
		return err
	}
	var node syscall.Stat_t
	if err := cmp.Or(c.AwaitBoot(ctx), syscall.Stat(loop, &node)); err != nil {
		return err
	}
	for _, path := range []string{loop, device} {
		inside := fmt.Sprintf("/proc/%d/root%s", c.Init(), path)
		if err := cmp.Or(os.MkdirAll(filepath.Dir(inside), 0o755), syscall.Mknod(inside, syscall.S_IFBLK|0o660, int(node.Rdev))); err != nil && !errors.Is(err, os.ErrExist) {
			return fmt.Errorf("adding %s to %s: %w", path, c.id, err)
		}
	}
	return nil
}

// Detach removes a disk. If the container has it mounted, it stays usable until it is unmounted.
func (c Container) Detach(device string) error {
	release(c.path("disks", diskName(device)))
	if pid := c.Init(); pid != 0 {
		_ = os.Remove(fmt.Sprintf("/proc/%d/root%s", pid, device))
	}
	return os.RemoveAll(c.path("options", diskName(device)))
}

func release(holder string) {
	if pid := firstNumber(holder); pid != 0 {
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
	_ = os.Remove(holder)
}
