package tools

import (
	"crypto/sha256"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/blang/semver"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"

	"github.com/keelson/keelson/lab/internal/run"
)

//go:embed language-host.sh
var languageHostScript string

// Compiling without optimisation takes a third of the time, and these two programs mostly wait.
var quickBuild = []string{"-gcflags=all=-N -l -dwarf=false", "-ldflags=-s -w"}

// goCommand builds static programs, as some of them run inside the hosts.
func (in installer) goCommand(dir string, args ...string) *exec.Cmd {
	command := exec.CommandContext(in.ctx, "go", args...)
	command.Dir, command.Env = filepath.Join(in.checkout, dir), append(os.Environ(), "CGO_ENABLED=0")
	return command
}

// toolchain builds a program from its own module under lab/toolchain: each needs another version of Pulumi's SDK.
func (in installer) toolchain(module, output, duration string, args ...string) (string, error) {
	source := filepath.Join("lab", "toolchain", module)
	requirements, err := os.ReadFile(filepath.Join(in.checkout, source, "go.mod"))
	if err != nil {
		return "", err
	}
	return in.cached(filepath.Base(output), string(requirements)+fmt.Sprint(args), duration, func(dir string) error {
		_, err := run.Output(in.goCommand(source, append([]string{"build", "-o", filepath.Join(dir, output)}, args...)...))
		return err
	})
}

// pulumi returns the folders of the CLI, its Go language host and the Kubernetes plugin.
func (in installer) pulumi() ([]string, error) {
	plugin, err := in.toolchain("kubernetes", "pulumi-resource-kubernetes", "about 9 minutes", append(quickBuild, ".")...)
	if err != nil {
		return nil, err
	}
	if own := in.usersPulumi(); own != "" {
		return []string{plugin, own}, nil
	}
	cli, err := in.toolchain("pulumi", "pulumi", "about 6 minutes",
		"-ldflags=-s -w -X github.com/pulumi/pulumi/sdk/v3/go/common/version.Version=v3.277.0", "github.com/pulumi/pulumi/pkg/v3/cmd/pulumi")
	if err != nil {
		return nil, err
	}
	host, err := in.toolchain("language-go", "go-language-host", "under a minute",
		append(quickBuild, "github.com/pulumi/pulumi/sdk/v3/go/pulumi-language-go")...)
	if err != nil {
		return nil, err
	}
	// Another lab may be starting this very file, so it is replaced in one step.
	wrapper := filepath.Join(host, "pulumi-language-go")
	if err := run.WriteFile(wrapper+".new", languageHostScript, 0o755); err != nil {
		return nil, err
	}
	return []string{plugin, cli, host}, os.Rename(wrapper+".new", wrapper)
}

// usersPulumi returns the folder of the Pulumi on PATH, if the project accepts its version.
func (in installer) usersPulumi() string {
	path, err := exec.LookPath("pulumi")
	if err != nil {
		return ""
	}
	command := exec.CommandContext(in.ctx, path, "version")
	command.Env = append(os.Environ(), "PULUMI_SKIP_UPDATE_CHECK=true", "PULUMI_HOME="+filepath.Join(in.cache, "pulumi-home"))
	text, _ := run.Output(command)
	version, _ := semver.ParseTolerant(text)
	if project, err := workspace.LoadProject(filepath.Join(in.checkout, "Pulumi.yaml")); err == nil {
		if accepts, err := semver.ParseRange(project.RequiredPulumiVersion); err == nil && accepts(version) {
			return filepath.Dir(path)
		}
	}
	run.Say("%s is %s, which Pulumi.yaml does not accept; the lab uses its own", path, text)
	return ""
}

// buildCheckout builds the program, the CLI and the stand-ins. Go links nothing that has not changed.
func (in installer) buildCheckout() (dir string, goEnv []string, err error) {
	dir = filepath.Join(in.cache, fmt.Sprintf("checkout-%.6x", sha256.Sum256([]byte(in.checkout))))
	if !run.Exists(dir) {
		run.Say("building the program and the stand-ins (up to 5 minutes on two cores, then seconds)")
	}
	for _, build := range [][]string{
		{".", "program", "."},
		{".", "bin/", "./cmd/keelson"},
		{"lab", "bin/", "./standin/pulumi-resource-..."},
		{"lab", "k3s", "./standin/k3s"},
	} {
		if _, err := run.Output(in.goCommand(build[0], "build", "-trimpath", "-o", dir+"/"+build[1], build[2])); err != nil {
			return "", nil, err
		}
	}
	names := []string{"GOROOT", "GOCACHE", "GOMODCACHE", "GOPATH", "CGO_ENABLED", "GOFLAGS", "GOVERSION"}
	values, err := run.Output(in.goCommand(".", append([]string{"env"}, names...)...))
	if err != nil {
		return "", nil, err
	}
	for i, value := range strings.Split(values, "\n")[:len(names)-1] {
		goEnv = append(goEnv, names[i]+"="+value)
	}
	// The lab has no route out, so the plugin that Pulumi builds there needs its modules beforehand.
	_, err = run.Output(in.goCommand(".", "list", "-deps", "./providers/..."))
	return dir, append(goEnv, "GOPROXY=off", "GOTOOLCHAIN=local"), err
}
