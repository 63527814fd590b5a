package addons

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/bootstrap/internal/deploy"
	"github.com/keelson/keelson/internal/sorted"
)

// Chart is a Helm chart with its values.
type Chart struct {
	// Source is a repository's URL, an oci:// address, an archive's URL, or a local path.
	Source string
	// Name is the chart's name in a repository. It is added to an oci:// address that does not end in it.
	Name    string
	Version string
	// Release defaults to the add-on's name.
	Release string
	// Values pass through to the chart. They are stored as a secret.
	Values map[string]any
}

// release names the resource after the Helm release and not after the add-on, so that the add-on can be renamed.
func (in *installer) release(name string) deploy.Release {
	addon := in.args.Addons[name]
	release := deploy.Release{
		Name:            cmp.Or(addon.Chart.Release, name),
		Namespace:       cmp.Or(addon.Namespace, "default"),
		Source:          addon.Chart.Source,
		Chart:           addon.Chart.Name,
		Version:         addon.Chart.Version,
		Values:          addon.Chart.Values,
		Timeout:         in.args.Timeout,
		CreateNamespace: true,
		SkipAwait:       addon.SkipAwait,
	}
	release.Resource = in.name + "-" + release.Namespace + "/" + release.Name
	if strings.HasPrefix(release.Source, "oci://") {
		release.Source = strings.TrimSuffix(release.Source, "/")
		if release.Chart != "" && path.Base(release.Source) != release.Chart {
			release.Source += "/" + release.Chart
		}
	}
	return release
}

func (in *installer) addChart(name string, handOver *deploy.HandOver, opts ...pulumi.ResourceOption) ([]pulumi.Resource, error) {
	release := in.release(name)
	// The provider compares a chart's path and version, and would not see an edit of its files.
	digest, err := in.args.Addons[name].Chart.digest()
	if err != nil {
		return nil, fmt.Errorf("reading the chart of the add-on %s: %w", name, err)
	}
	release.Description = digest
	return in.target.AddRelease(release, handOver, opts...)
}

// digest hashes a local chart, without hidden files and folders such as .git. It is empty for a remote chart.
func (c *Chart) digest() (string, error) {
	if c == nil || strings.Contains(c.Source, "://") {
		return "", nil
	}
	if archive, err := os.ReadFile(c.Source); err == nil {
		return fmt.Sprintf("sha256:%x", sha256.Sum256(archive)), nil
	}
	sum, folder := sha256.New(), os.DirFS(c.Source)
	err := fs.WalkDir(folder, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		isHidden := strings.HasPrefix(entry.Name(), ".")
		if isHidden && entry.IsDir() {
			return fs.SkipDir
		}
		if isHidden || !entry.Type().IsRegular() {
			return nil
		}
		content, err := fs.ReadFile(folder, name)
		fmt.Fprintf(sum, "%q %x\n", name, sha256.Sum256(content))
		return err
	})
	return fmt.Sprintf("sha256:%x", sum.Sum(nil)), err
}

// Describe returns a text that changes whenever the add-ons do, and is empty for none. It holds their secrets.
func Describe(addons map[string]Addon) (string, error) {
	var text strings.Builder
	for _, name := range sorted.Keys(addons) {
		described, encodeErr := json.Marshal(addons[name])
		digest, err := addons[name].Chart.digest()
		if err := cmp.Or(encodeErr, err); err != nil {
			return "", fmt.Errorf("reading the add-on %s: %w", name, err)
		}
		fmt.Fprintln(&text, name, string(described), digest)
	}
	return text.String(), nil
}
