package world

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/keelson/keelson/bootstrap/argocd"
	"github.com/keelson/keelson/lab/internal/run"
	"github.com/keelson/keelson/lab/internal/tools"
	"github.com/keelson/keelson/lab/standin"
	"github.com/keelson/keelson/stacks/config"
)

const imageBundle = "k3s-airgap-images-amd64.tar"

// fillMirror publishes what the stack will download.
func (w *World) fillMirror(cfg *config.Config) error {
	err := w.publishK3s(string(cfg.K3s.Version))
	for release, system := range w.Tools.Systems {
		err = errors.Join(err, w.publishPackages(release, slices.Concat([]string{filepath.Join(system, "packages")}, w.Tools.Packages[release], w.ownPackages())))
	}
	if w.Needs.Libvirt {
		err = errors.Join(err, link(w.image(), w.Path("mirror", "image.qcow2")), link(w.image(), imageFile))
	}
	if cfg.ArgoCD != nil {
		err = errors.Join(err, w.publishChart(cmp.Or(cfg.ArgoCD.Chart.Version, argocd.DefaultChartVersion)))
	}
	return err
}

// publishPackages merges several folders into one apt source.
func (w *World) publishPackages(release tools.Debian, folders []string) error {
	dir := w.Path("mirror", release.MirrorFolder())
	var index []byte
	for _, folder := range folders {
		entries, readErr := os.ReadFile(filepath.Join(folder, "Packages"))
		packages, err := filepath.Glob(filepath.Join(folder, "*.deb"))
		for _, file := range packages {
			if published := filepath.Join(dir, filepath.Base(file)); !run.Exists(published) {
				err = errors.Join(err, link(file, published))
			}
		}
		if err := cmp.Or(readErr, err); err != nil {
			return err
		}
		index = append(index, entries...)
	}
	return run.WriteFile(filepath.Join(dir, "Packages"), string(index), 0o644)
}

// publishK3s never overwrites a published release, so that tests can corrupt it.
func (w *World) publishK3s(version string) error {
	dir := w.Path("mirror", "k3s", version)
	if run.Exists(dir) {
		return nil
	}
	binary, err := os.ReadFile(filepath.Join(w.Tools.Built, "k3s"))
	installer := standin.Installer
	if err == nil && w.RealInstaller != "" {
		installer, err = os.ReadFile(w.RealInstaller)
	}
	if err != nil {
		return err
	}
	binary = append(binary, "\n"+version...)
	var bundle []byte
	if w.Tools.Pods != "" {
		if bundle, err = os.ReadFile(filepath.Join(w.Tools.Pods, imageBundle)); err != nil {
			return err
		}
	}
	// As in a real release, other file names start with "k3s" too, and the checksums list the bundle in three formats.
	// As on many mirrors, only one of those formats is present.
	checksums := fmt.Sprintf("%x  %s\n%x  %[2]s.gz\n%[3]x  %[2]s.zst\n%[4]x  k3s\n", sha256.Sum256(bundle), imageBundle, sha256.Sum256(nil), sha256.Sum256(binary))
	return errors.Join(
		run.WriteFile(dir+"/k3s", string(binary), 0o644),
		run.WriteFile(dir+"/"+imageBundle, string(bundle), 0o644),
		run.WriteFile(dir+"/sha256sum-amd64.txt", checksums, 0o644),
		run.WriteFile(dir+"/install.sh", string(installer), 0o644))
}

// publishChart adds a version to a Helm repository.
func (w *World) publishChart(version string) error {
	files, err := fs.Sub(standin.Chart, "chart")
	if err != nil {
		return err
	}
	extra := map[string][]byte{"Chart.yaml": fmt.Appendf(nil, "{apiVersion: v2, name: argo-cd, version: %q}\n", version)}
	if w.RealChart != "" {
		files, extra = os.DirFS(w.RealChart), map[string][]byte{}
	}
	archive, err := packChart(files, extra)
	if err != nil {
		return fmt.Errorf("packing the Argo CD chart: %w", err)
	}
	if err := run.WriteFile(w.Path("mirror", "charts", "argo-cd-"+version+".tgz"), string(archive), 0o644); err != nil {
		return err
	}
	archives, err := filepath.Glob(w.Path("mirror", "charts", "*.tgz"))
	index := "apiVersion: v1\nentries:\n  argo-cd:\n"
	for _, path := range archives {
		name := filepath.Base(path)
		index += fmt.Sprintf("    - {apiVersion: v2, name: argo-cd, version: %q, urls: [%q]}\n", strings.TrimSuffix(name[len("argo-cd-"):], ".tgz"), name)
	}
	return cmp.Or(err, run.WriteFile(w.Path("mirror", "charts", "index.yaml"), index, 0o644))
}

func packChart(files fs.FS, contents map[string][]byte) ([]byte, error) {
	err := fs.WalkDir(files, ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			contents[path], err = fs.ReadFile(files, path)
		}
		return err
	})
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	archive := tar.NewWriter(zipped)
	for path, content := range contents {
		headerErr := archive.WriteHeader(&tar.Header{Name: "argo-cd/" + path, Mode: 0o644, Size: int64(len(content))})
		_, writeErr := archive.Write(content)
		err = cmp.Or(err, headerErr, writeErr)
	}
	err = cmp.Or(err, archive.Close(), zipped.Close())
	return packed.Bytes(), err
}
