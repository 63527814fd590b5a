package tools

import (
	_ "embed"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/blang/semver"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"

	"github.com/keelson/keelson/lab/internal/run"
)

//go:embed language-host.sh
var languageHostScript string

// quickBuild returns flags that optimise only the standard library and the named packages.
// Most other code never runs, and compiles in a third of the time without optimisation.
func quickBuild(optimised ...string) []string {
	flags := []string{"-trimpath", "-ldflags=-s -w", "-gcflags=all=-N -l -dwarf=false", "-gcflags=std="}
	for _, pattern := range optimised {
		flags = append(flags, "-gcflags="+pattern+"/...=-dwarf=false")
	}
	return flags
}

// goCommand builds static binaries, as some of them run inside the hosts. Its GC settings trade memory for speed.
func (in installer) goCommand(dir string, args ...string) *exec.Cmd {
	command := exec.CommandContext(in.ctx, "go", args...)
	command.Dir, command.Env = filepath.Join(in.checkout, dir), append(os.Environ(), "CGO_ENABLED=0", "GOGC=1000", "GOMEMLIMIT=2GiB")
	return command
}

// toolchain builds a program from its own module under lab/toolchain: each needs another version of Pulumi's SDK.
func (in installer) toolchain(module, output, duration string, args ...string) (string, error) {
	source := filepath.Join("lab", "toolchain", module)
	recipe, err := moduleText(os.DirFS(filepath.Join(in.checkout, source)))
	if err != nil {
		return "", err
	}
	return in.cached(filepath.Base(output), recipe+fmt.Sprint(args), duration, func(dir string) error {
		_, err := run.Output(in.goCommand(source, append([]string{"build", "-buildvcs=false", "-o", filepath.Join(dir, output)}, args...)...))
		return err
	})
}

// moduleText joins a module's requirements and its Go files.
func moduleText(module fs.FS) (string, error) {
	var text []byte
	err := fs.WalkDir(module, ".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || path != "go.mod" && filepath.Ext(path) != ".go" {
			return err
		}
		content, err := fs.ReadFile(module, path)
		text = append(text, content...)
		return err
	})
	return string(text), err
}

// pulumi returns the folders of the CLI and its Go language host.
func (in installer) pulumi() ([]string, error) {
	if own := in.usersPulumi(); own != "" {
		return []string{own}, nil
	}
	cli, err := in.toolchain("pulumi", "pulumi", "about 6 minutes", append(
		quickBuild("github.com/pulumi/pulumi", "google.golang.org/grpc", "google.golang.org/protobuf", "golang.org/x", "github.com/segmentio"),
		"-ldflags=-s -w -X github.com/pulumi/pulumi/sdk/v3/go/common/version.Version=v3.277.0", "github.com/pulumi/pulumi/pkg/v3/cmd/pulumi")...)
	if err != nil {
		return nil, err
	}
	host, err := in.toolchain("language-go", "go-language-host", "under a minute",
		append(quickBuild(), "github.com/pulumi/pulumi/sdk/v3/go/pulumi-language-go")...)
	if err != nil {
		return nil, err
	}
	wrapper, err := in.cached("pulumi-language-go", languageHostScript, "a moment", func(dir string) error {
		return run.WriteFile(filepath.Join(dir, "pulumi-language-go"), languageHostScript, 0o755)
	})
	return []string{cli, wrapper, host}, err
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
