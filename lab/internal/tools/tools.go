// Package tools installs what the lab needs, and caches it outside the checkout.
package tools

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/keelson/keelson/lab/internal/run"
)

// MirrorAddress serves all downloads inside the lab. It is in 198.18.0.0/15, which is reserved for benchmarks.
const MirrorAddress = "198.18.0.1"

// Needs lists the optional parts of the lab. Each is installed when a lab first needs it.
type Needs struct {
	Oracle, Proxmox, Libvirt bool
	// Pods is for a lab whose pods really run.
	Pods bool
	// Systems are the Debian releases of the container hosts.
	Systems []Debian
	// Packages are those that the stack file lists for its nodes.
	Packages []string
	// Proxy is for a stack whose nodes have one.
	Proxy bool
	// S3 is for a stack with a bucket.
	S3 bool
	// NetBox is for a stack with that section. RealNetBox serves it in place of the stand-in.
	NetBox, RealNetBox bool
}

// Set holds the paths of the lab's tools. A tool that is not needed has an empty path.
type Set struct {
	// Program is the Pulumi program that the lab runs.
	Program Program
	// Path lists the folders of the operator's programs, in order.
	Path []string
	// Built holds what is built from the checkout: the program, the CLI and the stand-ins.
	Built string
	// Kubernetes holds etcd and the programs of Kubernetes.
	Kubernetes string
	// Systems holds what system.sh makes, for each release.
	Systems map[Debian]string
	// Packages holds what packages.sh makes, for each release.
	Packages map[Debian][]string
	// Proxy and MinIO are the programs.
	Proxy, MinIO string
	NetBox       NetBox
	// Images holds what hypervisor.sh makes, and Pods what pods.sh does.
	Images, Pods string
	// GoEnv lets the go command in the lab find its caches.
	GoEnv []string
}

type installer struct {
	ctx             context.Context
	cache, checkout string
}

// Install brings the cache up to date with a checkout.
func Install(ctx context.Context, cache, checkout string, needs Needs) (Set, error) {
	set := Set{Systems: map[Debian]string{}, Packages: map[Debian][]string{}}
	if runtime.GOARCH != "amd64" {
		return set, fmt.Errorf("the lab runs on x86-64 only, not on %s", runtime.GOARCH)
	}
	in := installer{ctx, cache, checkout}
	err := in.debianPackages()
	if err != nil {
		return set, err
	}
	if set.Kubernetes, err = in.conda("kubernetes", "kubernetes-server=1.34.3", "kubernetes-client=1.34.3", "etcd=3.4.16"); err != nil {
		return set, err
	}
	// Install in parallel: each part spends much of its time downloading or linking, which leaves a core idle.
	var kubernetesPlugin string
	var pulumi, oraclePlugin []string
	var group errgroup.Group
	group.Go(func() error { return in.hosts(&set, needs) })
	group.Go(func() (err error) {
		if kubernetesPlugin, err = in.kubernetesPlugin(); err != nil {
			return err
		}
		set.Built, set.GoEnv, err = in.buildCheckout(needs)
		return err
	})
	group.Go(func() (err error) {
		if pulumi, err = in.pulumi(); err == nil && needs.Oracle && in.officialPlugin("oci") == "" {
			oraclePlugin, err = in.oraclePlugin()
		}
		return err
	})
	if err := group.Wait(); err != nil {
		return set, err
	}
	set.Program = Program{Source: checkout, Binary: filepath.Join(set.Built, "program")}
	// A plugin in an earlier folder takes the place of its stand-in.
	set.Path = slices.Concat(
		filepath.SplitList(os.Getenv("KEELSON_LAB_PLUGINS")),
		[]string{in.officialPlugin("command"), in.officialPlugin("oci"), kubernetesPlugin},
		oraclePlugin,
		[]string{filepath.Join(set.Built, "bin"), set.Kubernetes},
		pulumi)
	set.Path = slices.DeleteFunc(set.Path, func(folder string) bool { return folder == "" })
	return set, nil
}

// hosts installs the images and services for the lab's hosts.
func (in installer) hosts(set *Set, needs Needs) (err error) {
	systems := needs.Systems
	// The Proxmox network's DHCP server comes from the hypervisor's root too.
	if needs.Libvirt || needs.Proxmox {
		systems = append(slices.Clone(systems), DefaultDebian)
		if set.Images, err = in.hypervisor(set.Kubernetes); err != nil {
			return err
		}
	}
	for _, release := range systems {
		if set.Systems[release], err = in.system(release); err != nil {
			return err
		}
		if set.Packages[release], err = in.packages(release, needs.Packages); err != nil {
			return err
		}
	}
	if needs.Proxy {
		if set.Proxy, err = in.proxy(); err != nil {
			return err
		}
	}
	if needs.S3 {
		folder, err := in.conda("minio", "minio-server=2025.01.20.14.49.07")
		if err != nil {
			return err
		}
		set.MinIO = filepath.Join(folder, "minio")
	}
	if needs.RealNetBox {
		if set.NetBox, err = in.netbox(); err != nil {
			return err
		}
	}
	if needs.Pods {
		set.Pods, err = in.pods()
	}
	return err
}

// lock locks one part of the cache. Each part has its own lock, so a lab never waits for a part that it does not use.
func lock(path string) (unlock func(), err error) {
	if err := run.WriteFile(path, "", 0o600); err != nil {
		return nil, err
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	notice := time.AfterFunc(time.Second, func() { run.Say("waiting for another lab to finish installing") })
	defer notice.Stop()
	err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX)
	return func() { _ = file.Close() }, err
}

// cached returns the folder that build has filled. It calls build only once for each recipe.
func (in installer) cached(name, recipe, duration string, build func(dir string) error) (string, error) {
	dir := filepath.Join(in.cache, fmt.Sprintf("%s-%.6x", name, sha256.Sum256([]byte(recipe))))
	unlock, err := lock(dir + ".lock")
	if err != nil {
		return "", err
	}
	defer unlock()
	done := filepath.Join(dir, ".complete")
	if run.Exists(done) {
		return dir, nil
	}
	run.Say("installing %s, once (%s on two cores)", name, duration)
	started := time.Now()
	if err := os.RemoveAll(dir); err != nil {
		return "", err
	}
	if err := build(dir); err != nil {
		return "", fmt.Errorf("installing %s: %w", name, err)
	}
	run.Say("installed %s in %s", name, time.Since(started).Round(time.Second))
	return dir, run.WriteFile(done, "", 0o644)
}

// debianPackages installs nothing that starts a service.
func (in installer) debianPackages() error {
	unlock, err := lock(filepath.Join(in.cache, "lock"))
	if err != nil {
		return err
	}
	defer unlock()
	var missing []string
	for _, need := range [][2]string{
		{"mmdebstrap", "mmdebstrap"}, {"/usr/share/keyrings/debian-archive-keyring.gpg", "debian-archive-keyring"},
		{"systemd-nspawn", "systemd-container"}, {"ip", "iproute2"}, {"nft", "nftables"},
		{"ssh-agent", "openssh-client"}, {"mkfs.ext4", "e2fsprogs"}, {"nsenter", "util-linux"}, {"losetup", "mount"},
	} {
		if _, err := exec.LookPath(need[0]); err != nil && !run.Exists(need[0]) {
			missing = append(missing, need[1])
		}
	}
	if missing == nil {
		return nil
	}
	if _, err := exec.LookPath("apt-get"); err != nil {
		return fmt.Errorf("the lab needs Debian or Ubuntu, or these packages installed by hand: %s", strings.Join(missing, ", "))
	}
	run.Say("installing %s (under a minute)", strings.Join(missing, ", "))
	// One broken apt source fails the update, but the install may still work.
	updateErr := run.Quietly(in.ctx, "apt-get", "update")
	install := exec.CommandContext(in.ctx, "apt-get", append([]string{"install", "-y", "--no-install-recommends"}, missing...)...)
	install.Env = append(os.Environ(), "DEBIAN_FRONTEND=noninteractive")
	if _, err := run.Output(install); err != nil {
		return cmp.Or(updateErr, err)
	}
	return nil
}

// conda installs packages from conda-forge, and returns the folder of their programs.
func (in installer) conda(name string, packages ...string) (string, error) {
	dir, err := in.cached(name, fmt.Sprint(packages), "under a minute", func(dir string) error {
		for _, client := range []string{"micromamba", "mamba", "conda"} {
			if _, err := exec.LookPath(client); err == nil {
				return run.Quietly(in.ctx, client, append([]string{"create", "-qy", "-p", dir, "--override-channels", "-c", "conda-forge"}, packages...)...)
			}
		}
		return fmt.Errorf("the lab takes %s from conda-forge; put micromamba, mamba or conda on PATH", strings.Join(packages, ", "))
	})
	return filepath.Join(dir, "bin"), err
}
