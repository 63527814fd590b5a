// Command release builds the archives that run without a Go toolchain. `make release` runs it at the checkout's root.
package main

import (
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"
	"gopkg.in/yaml.v3"
)

var (
	versionPattern = regexp.MustCompile(`^v\d+\.\d+\.\d+(-[\w.]+)?$`)
	targetPattern  = regexp.MustCompile(`^(linux|darwin)/(amd64|arm64)$`)
)

// programs maps each binary to its package.
var programs = map[string]string{
	"keelson":                         "./cmd/keelson",
	"keelson-program":                 ".",
	"pulumi-language-prebuilt":        "./release/pulumi-language-prebuilt",
	"pulumi-resource-keelson-libvirt": "./providers/libvirt/pulumi-resource-keelson-libvirt",
	"pulumi-resource-keelson-netbox":  "./providers/netbox/pulumi-resource-keelson-netbox",
}

// copies maps each group of files to its folder in the archive. Stack files go into examples/, so that
// unpacking a newer release over a project does not overwrite the user's.
var copies = map[string]string{
	"LICENSE": ".", "README.md": ".", "docs/*.*": "docs", "examples/*.yaml": "examples", "Pulumi.*.yaml": "examples",
}

func main() {
	version := flag.String("version", "", "the release, such as v1.2.3")
	dir := flag.String("dir", "dist", "where the archives go")
	flag.Parse()
	if err := release(*version, *dir, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func release(version, dir string, targets []string) error {
	if !versionPattern.MatchString(version) {
		return fmt.Errorf("the version %q is not a release; give one such as VERSION=v1.2.3", version)
	}
	if len(targets) == 0 {
		return errors.New("no target is named; give one such as TARGETS=linux/amd64")
	}
	for _, target := range targets {
		if !targetPattern.MatchString(target) {
			return fmt.Errorf("the target %q is not supported; join linux or darwin to amd64 or arm64, as in linux/amd64", target)
		}
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	var checksums []byte
	for _, target := range targets {
		name := fmt.Sprintf("keelson-%s-%s.tar.gz", version, strings.ReplaceAll(target, "/", "-"))
		fmt.Println("building", filepath.Join(dir, name))
		archive, err := buildArchive(version, target)
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, name), archive, 0o644)
		}
		if err != nil {
			return fmt.Errorf("building for %s: %w", target, err)
		}
		checksums = fmt.Appendf(checksums, "%x  %s\n", sha256.Sum256(archive), name)
	}
	return os.WriteFile(filepath.Join(dir, "keelson-"+version+".sha256"), checksums, 0o644)
}

func buildArchive(version, target string) ([]byte, error) {
	project, err := projectFile()
	if err != nil {
		return nil, err
	}
	files := map[string][]byte{"Pulumi.yaml": project}
	for pattern, folder := range copies {
		names, _ := filepath.Glob(pattern)
		for _, name := range names {
			if files[filepath.Join(folder, filepath.Base(name))], err = os.ReadFile(name); err != nil {
				return nil, err
			}
		}
	}
	for name, source := range programs {
		if files["bin/"+name], err = compile(source, version, target); err != nil {
			return nil, err
		}
	}
	return pack(files)
}

// projectFile returns the checkout's Pulumi.yaml, pointed at the archive's binaries.
func projectFile() ([]byte, error) {
	project, err := workspace.LoadProject("Pulumi.yaml")
	if err != nil {
		return nil, err
	}
	project.Template = nil
	project.Runtime = workspace.NewProjectRuntimeInfo("prebuilt", map[string]any{"binary": "bin/keelson-program"})
	project.Plugins = &workspace.Plugins{
		Languages: []workspace.PluginOptions{{Name: "prebuilt", Path: "bin"}},
		Providers: []workspace.PluginOptions{{Name: "keelson-libvirt", Path: "bin"}, {Name: "keelson-netbox", Path: "bin"}},
	}
	return yaml.Marshal(project)
}

func compile(source, version, target string) ([]byte, error) {
	dir, err := os.MkdirTemp("", "keelson-release")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	system, arch, _ := strings.Cut(target, "/")
	build := exec.Command("go", "build", "-trimpath", "-ldflags=-s -w -X main.version="+version, "-o", filepath.Join(dir, "binary"), source)
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+system, "GOARCH="+arch), os.Stderr
	if err := build.Run(); err != nil {
		return nil, fmt.Errorf("go build %s: %w", source, err)
	}
	return os.ReadFile(filepath.Join(dir, "binary"))
}
