package tools

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/keelson/keelson/lab/internal/run"
)

// target is a package of the checkout, and where its program goes.
type target struct{ module, pkg, output string }

func (in installer) targets(needs Needs) []target {
	targets := []target{{".", ".", "program"}, {".", "./cmd/keelson", "bin/"}, {"lab", "./standin/k3s", "k3s"}}
	if in.officialPlugin("command") == "" {
		targets = append(targets, target{"lab", "./standin/pulumi-resource-command", "bin/"})
	}
	if needs.Proxmox {
		targets = append(targets, target{"lab", "./standin/pulumi-resource-proxmoxve", "bin/"})
	}
	if needs.NetBox {
		targets = append(targets, target{"lab", "./standin/netbox", "netbox"})
	}
	if needs.Oracle {
		targets = append(targets, target{"lab", oracleStandIn, "bin/"})
	}
	return targets
}

// buildCheckout builds the program, the CLI and the stand-ins. It skips Go if no source has changed, as even a cached build takes seconds.
func (in installer) buildCheckout(needs Needs) (dir string, goEnv []string, err error) {
	dir = filepath.Join(in.cache, fmt.Sprintf("checkout-%.6x", sha256.Sum256([]byte(in.checkout))))
	if goEnv, err = in.goEnv(); err != nil {
		return "", nil, err
	}
	unlock, err := lock(dir + ".lock")
	if err != nil {
		return "", nil, err
	}
	defer unlock()
	sources, err := in.fingerprint(goEnv)
	if err != nil {
		return "", nil, err
	}
	if !run.Exists(dir) {
		run.Say("building the program and the stand-ins (up to 5 minutes on two cores, then seconds)")
	}
	goOnce := func(module string, args ...string) error {
		stamp := filepath.Join(dir, "stamps", fmt.Sprintf("%.6x", sha256.Sum256(fmt.Append(nil, module, args))))
		if built, _ := os.ReadFile(stamp); string(built) == sources {
			return nil
		}
		_ = os.Remove(stamp)
		if _, err := run.Output(in.goCommand(module, args...)); err != nil {
			return err
		}
		return run.WriteFile(stamp, sources, 0o644)
	}
	for _, t := range in.targets(needs) {
		if err := goOnce(t.module, "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o", dir+"/"+t.output, t.pkg); err != nil {
			return "", nil, err
		}
	}
	if needs.Libvirt || needs.NetBox {
		// The lab has no route out, so the plugin that Pulumi builds there needs its modules beforehand.
		err = goOnce(".", "list", "-deps", "./providers/...")
	}
	return dir, goEnv, err
}

func (in installer) goEnv() ([]string, error) {
	// GOVERSION comes last because it is never empty: run.Output would trim an empty last line.
	names := []string{"GOROOT", "GOCACHE", "GOMODCACHE", "GOPATH", "CGO_ENABLED", "GOFLAGS", "GOVERSION"}
	values, err := run.Output(in.goCommand(".", append([]string{"env"}, names...)...))
	if err != nil {
		return nil, err
	}
	env := []string{"GOPROXY=off", "GOTOOLCHAIN=local"}
	for i, value := range strings.Split(values, "\n") {
		env = append(env, names[i]+"="+value)
	}
	return env, nil
}

// fingerprint changes whenever a file that could affect a build does.
func (in installer) fingerprint(goEnv []string) (string, error) {
	sum := sha256.New()
	fmt.Fprintln(sum, goEnv)
	err := fs.WalkDir(os.DirFS(in.checkout), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains([]string{".git", "bin", "dist", "docs", "lab/test"}, path):
			return fs.SkipDir
		case entry.IsDir() || strings.HasSuffix(path, "_test.go"):
			return nil
		}
		info, err := entry.Info()
		if err == nil {
			fmt.Fprintln(sum, path, info.Size(), info.ModTime().UnixNano())
		}
		return err
	})
	return fmt.Sprintf("%x", sum.Sum(nil)), err
}
