package world

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/keelson/keelson/lab/internal/run"
)

// AddPackage adds a Debian package to the mirror, from the next `up` or `boot` on. This gives hosts something to upgrade.
func (w *World) AddPackage(ctx context.Context, file string) error {
	fields, err := run.Output(exec.CommandContext(ctx, "dpkg-deb", "--field", file))
	if err != nil {
		return fmt.Errorf("reading the package %s: %w", file, err)
	}
	content, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	sum := fmt.Sprintf("%x", sha256.Sum256(content))
	entry := fmt.Sprintf("%s\nFilename: ./%s.deb\nSize: %d\nSHA256: %[2]s\n\n", strings.TrimSpace(fields), sum, len(content))
	return cmp.Or(
		run.WriteFile(w.Path("packages", sum, sum+".deb"), string(content), 0o644),
		run.WriteFile(w.Path("packages", sum, "Packages"), entry, 0o644))
}

// ownPackages returns a source for apt for each package that has been added.
func (w *World) ownPackages() []string {
	folders, _ := filepath.Glob(w.Path("packages", "*")) // The pattern is well formed.
	return folders
}
