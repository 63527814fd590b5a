package tools

import (
	_ "embed"
	"fmt"
	"os"
	"path/filepath"

	"github.com/keelson/keelson/lab/internal/run"
)

var (
	//go:embed bootstrap.sh
	bootstrapScript string
	//go:embed index.sh
	indexScript string
	//go:embed packages.sh
	packagesScript string
	//go:embed system.sh
	systemScript string
	//go:embed hypervisor.sh
	hypervisorScript string
	//go:embed pods.sh
	podsScript string
)

// Debian is a release of Debian, by its number.
type Debian int

// DefaultDebian is the default release for container hosts, and the only one for libvirt guests.
const DefaultDebian Debian = 12

// Codenames holds the releases that the lab's hosts can have.
var Codenames = map[Debian]string{12: "bookworm", 13: "trixie"}

// MirrorFolder is where the mirror serves a release's packages.
func (d Debian) MirrorFolder() string { return fmt.Sprint("debian-", d) }

// root runs a script that fills a folder from Debian's packages, once for each script and its arguments.
func (in installer) root(name, duration, script string, args ...string) (string, error) {
	script = bootstrapScript + script
	return in.cached(name, script+fmt.Sprint(args), duration, func(dir string) error {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
		_, err := run.Output(run.Script(in.ctx, script, append([]string{dir}, args...)...))
		return err
	})
}

func (in installer) system(release Debian) (string, error) {
	return in.root(release.MirrorFolder(), "about 2 minutes", indexScript+systemScript, Codenames[release], "http://"+MirrorAddress+"/"+release.MirrorFolder())
}

// packages returns a folder for each of these packages, with all that it needs on a host of that release.
func (in installer) packages(release Debian, names []string) (folders []string, _ error) {
	system, err := in.system(release)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		folder, err := in.root(release.MirrorFolder()+"-"+name, "seconds", indexScript+packagesScript, system, Codenames[release], name)
		if err != nil {
			return nil, err
		}
		folders = append(folders, folder)
	}
	return folders, nil
}

// proxy returns the path of Debian's tinyproxy.
func (in installer) proxy() (string, error) {
	root, err := in.root("tinyproxy", "under a minute", `bootstrap bookworm "$1" --variant=extract --include=tinyproxy-bin`)
	return filepath.Join(root, "usr", "bin", "tinyproxy"), err
}

func (in installer) hypervisor(kubernetes string) (string, error) {
	system, err := in.system(DefaultDebian)
	if err != nil {
		return "", err
	}
	return in.root("hypervisor", "about 3 minutes", hypervisorScript, system, kubernetes)
}

func (in installer) pods() (string, error) {
	coreDNS, err := in.conda("coredns", "coredns=1.8.4")
	if err != nil {
		return "", err
	}
	flannel, err := in.toolchain("flannel", "flanneld", "about 2 minutes", append(quickBuild(), ".")...)
	if err != nil {
		return "", err
	}
	return in.root("containerd", "under a minute", podsScript, filepath.Join(coreDNS, "coredns"), filepath.Join(flannel, "flanneld"))
}
