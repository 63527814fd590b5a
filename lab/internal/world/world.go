// Package world builds, inside a sandbox, what a stack file expects to exist: the operator's machine,
// networks, hosts and a hypervisor. Its functions are idempotent.
package world

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/keelson/keelson/lab/internal/run"
	"github.com/keelson/keelson/lab/internal/sandbox"
	"github.com/keelson/keelson/lab/internal/tools"
	"github.com/keelson/keelson/stacks/config"
)

// World is a lab's sandbox, tools and settings.
type World struct {
	sandbox.Sandbox
	Tools tools.Set
	// Stack is the name of the lab's one stack.
	Stack string
	// RealInstaller, RealChart and RealImage take the place of stand-ins, where they are set.
	RealInstaller, RealChart, RealImage string
	// ProxmoxEnv holds the operator's PROXMOX_VE_* variables.
	ProxmoxEnv []string
	// Needs is what Tools was installed for.
	Needs tools.Needs
	// NoPods says why the hosts have the reporting kubelet. It is empty where pods really run.
	NoPods string
}

const (
	mirrorURL   = "http://" + tools.MirrorAddress
	passphrase  = "the lab holds no real secret"
	agentSocket = "/run/ssh-agent.sock"
)

// Open loads the world in a folder. It returns an empty world if the file is missing or corrupt.
func Open(dir string) *World {
	w := &World{}
	if saved, err := os.ReadFile(filepath.Join(dir, "world.json")); err == nil {
		_ = json.Unmarshal(saved, w)
	}
	w.Dir = dir
	return w
}

// Current returns the world that this process runs in. It is how a stand-in plugin finds the lab.
func Current() (*World, error) {
	w := Open(os.Getenv("KEELSON_LAB_DIR"))
	if !w.IsInside() {
		return nil, errors.New("this program changes networks and mounts, and runs only inside a lab")
	}
	return w, nil
}

// Save records the world for the processes that follow.
func (w *World) Save() error {
	saved, err := json.Marshal(w)
	return cmp.Or(err, run.WriteFile(w.Path("world.json"), string(saved), 0o600), os.MkdirAll(w.Project(), 0o700))
}

// Project is the folder of the Pulumi project.
func (w *World) Project() string { return w.Path("project") }

// Env is the whole environment of the stack's operator.
func (w *World) Env() []string {
	path := append([]string{w.Path("bin")}, w.Tools.Path...)
	for _, variable := range w.Tools.GoEnv {
		if root, ok := strings.CutPrefix(variable, "GOROOT="); ok {
			path = append(path, filepath.Join(root, "bin"))
		}
	}
	var clientTimeout []string
	if w.Needs.Libvirt {
		// An emulated API server can take longer than Pulumi's default of 32 s to build its OpenAPI schema.
		clientTimeout = []string{"PULUMI_K8S_CLIENT_TIMEOUT=300"}
	}
	return append([]string{
		"PATH=" + strings.Join(path, ":") + ":/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
		"HOME=" + w.Path("home"), "USER=root", "TERM=" + cmp.Or(os.Getenv("TERM"), "dumb"), "LANG=C.UTF-8",
		"SSH_AUTH_SOCK=" + agentSocket, "KUBECONFIG=" + w.Path("home", "kubeconfig"),
		"PULUMI_HOME=" + w.Path("home", ".pulumi"), "PULUMI_BACKEND_URL=file://" + w.Path("state"),
		"PULUMI_CONFIG_PASSPHRASE=" + passphrase, "PULUMI_SKIP_UPDATE_CHECK=true",
		"PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION=true", "PULUMI_PARALLEL=32", "KEELSON_LAB_DIR=" + w.Dir,
	}, slices.Concat(w.Tools.GoEnv, w.ProxmoxEnv, w.ociEnv(), clientTimeout)...)
}

// Prepare sets up the operator's side for a stack file, and returns the config of the lab's copy. It boots nothing.
func (w *World) Prepare(ctx context.Context, file string) (*config.Config, error) {
	if err := w.makeKeys(ctx); err != nil {
		return nil, err
	}
	if err := w.makeProject(ctx); err != nil {
		return nil, err
	}
	cfg, err := w.copyStackFile(ctx, file)
	if err != nil {
		return nil, err
	}
	return cfg, errors.Join(w.fillMirror(cfg), w.prepareOCI(cfg))
}

// Boot starts the machines and networks that a stack does not create itself.
func (w *World) Boot(ctx context.Context, cfg *config.Config) error {
	for _, step := range []func(context.Context, *config.Config) error{
		w.bootRegistries, w.bootBucket, w.bootNetBox, w.bootProxies, w.bootOCI, w.bootProxmox, w.bootHypervisor, w.bootExisting, w.bootBastion, w.routeAPI,
	} {
		if err := step(ctx, cfg); err != nil {
			return err
		}
	}
	return nil
}

// addLine appends to a file unless the line is there. It keeps the inode, as the file may be mounted somewhere.
func addLine(path, line string) error {
	content, _ := os.ReadFile(path)
	if strings.Contains("\n"+string(content), "\n"+line+"\n") {
		return nil
	}
	return run.WriteFile(path, string(content)+line+"\n", 0o600)
}
