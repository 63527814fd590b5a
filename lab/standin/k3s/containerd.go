package main

import (
	"bytes"
	"cmp"
	_ "embed"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"text/template"

	"github.com/keelson/keelson/lab/internal/run"
)

const (
	// runtimeDir holds containerd, runc, the CNI plugins and flannel, on a host where pods really run.
	runtimeDir       = "/opt/containerd"
	containerdSocket = "/run/k3s/containerd/containerd.sock"
)

var (
	containerdConfig = agentDir + "/etc/containerd/config.toml"
	// shimDir is where K3s unpacks its programs. Its killall script knows a container's shim by that path.
	shimDir = dataDir + "/data/stand-in/bin"
	// imagesDir holds archives that K3s imports at each start.
	imagesDir = agentDir + "/images"
)

//go:embed containerd.toml
var containerdTemplate string

func render(text string, values any) []byte {
	var rendered bytes.Buffer
	parsed := template.Must(template.New("").Funcs(template.FuncMap{"quote": strconv.Quote}).Parse(text))
	must(0, parsed.Execute(&rendered, values))
	return rendered.Bytes()
}

// startContainerd waits until containerd answers and has imported the image folder. Containers from an earlier start keep running.
func startContainerd(p *process, config settings) error {
	if err := writeContainerdConfig(config); err != nil {
		return err
	}
	const shim = "/containerd-shim-runc-v2"
	if !run.Exists(shimDir + shim) {
		if err := run.Quietly(p.ctx, "install", "-D", runtimeDir+shim, shimDir+shim); err != nil {
			return err
		}
	}
	if err := os.Setenv("PATH", shimDir+":"+runtimeDir+":"+os.Getenv("PATH")); err != nil {
		return err
	}
	if err := p.start(program{name: "containerd", flags: []string{"config=" + containerdConfig}}); err != nil {
		return err
	}
	if err := retryForever(p.ctx, "reach containerd", func() error {
		link, err := net.Dial("unix", containerdSocket)
		if err != nil {
			return err
		}
		return link.Close()
	}); err != nil {
		return err
	}
	archives, _ := filepath.Glob(imagesDir + "/*.tar")
	for _, archive := range archives {
		err := run.Quietly(p.ctx, "ctr", "--address", containerdSocket, "--namespace", "k8s.io", "images", "import", "--snapshotter", "native", archive)
		if err != nil {
			logf("error", "Error encountered while importing %s: %v", archive, err)
		}
	}
	return nil
}

func writeContainerdConfig(config settings) error {
	registries, err := loadRegistries(config.registriesFile())
	if err != nil {
		return err
	}
	if err := registries.writeHosts(config.isOn("disable-default-registry-endpoint")); err != nil {
		return fmt.Errorf("writing containerd's hosts: %w", err)
	}
	values := struct {
		Socket, PauseImage, CNIBin, CNIConf, Hosts string
		Root                                       string
		SystemdCgroup                              bool
		Configs                                    map[string]registryConfig
	}{
		Root: agentDir + "/containerd", Socket: containerdSocket, PauseImage: cmp.Or(config.text("pause-image"), "rancher/mirrored-pause:3.6"),
		CNIBin: runtimeDir, CNIConf: cniDir, Hosts: hostsDir, SystemdCgroup: hasCgroupV2(), Configs: registries.Configs,
	}
	if config.text("flannel-backend") == "none" {
		values.CNIBin, values.CNIConf = "/opt/cni/bin", "/etc/cni/net.d"
	}
	return writeFile(containerdConfig, render(containerdTemplate, values))
}
