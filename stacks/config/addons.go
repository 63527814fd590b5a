package config

import (
	"cmp"
	"os"
	slashpath "path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/keelson/keelson/internal/sorted"
)

// Addon is a manifest or a Helm chart that is deployed after K3s and before Argo CD.
type Addon struct {
	// Manifest is the text of one or more Kubernetes objects. It may be a Pulumi secret.
	Manifest Text `json:"manifest"`
	// File names a manifest of the project, by its path from the folder of Pulumi.yaml, in place of manifest.
	File string `json:"file"`
	// Chart is a Helm chart to install, in place of a manifest.
	Chart *AddonChart `json:"chart"`
	// Release is the name of the chart's release. Default: the add-on's name.
	Release string `json:"release"`
	// Namespace is that of the release, or of the objects that name none. It is created and never deleted. Default: default.
	Namespace string `json:"namespace"`
	// Values are passed to the chart.
	Values map[string]any `json:"values"`
	// ValuesFile is a file of further values, by its path from the folder of Pulumi.yaml. Those under values win.
	ValuesFile string `json:"valuesFile"`
	// After lists the add-ons that must be ready first. Add-ons without an order between them are deployed at once.
	After []string `json:"after"`
	// Wait has the add-on count as ready only once its pods are. Default: true.
	Wait *bool `json:"wait"`
	// ManagedByGit installs the add-on once and never changes or removes it. It cannot be taken back.
	ManagedByGit bool `json:"managedByGit"`

	// Objects are those of Manifest or of File.
	Objects []map[string]any `json:"-"`
}

// AddonChart locates a Helm chart.
type AddonChart struct {
	// Source is a Helm repository's URL, an oci:// address, or a chart's folder or archive by its path from the folder of Pulumi.yaml. Required.
	Source string `json:"source"`
	// Name is the chart's name in a repository, or below an oci:// address. Default in a repository: the add-on's name.
	Name string `json:"name"`
	// Version is the chart's exact version. A chart from a repository or an oci:// address needs one.
	Version string `json:"version"`
}

// maxReleaseName is Helm's limit.
const maxReleaseName = 53

func (cfg *Config) checkAddons(c *checker) {
	graph := map[string][]string{}
	for _, name := range sorted.Keys(cfg.Addons) {
		addon, at := cfg.Addons[name], keyPath("addons", name)
		c.checkName(at, name, maxReleaseName)
		addon.check(c, at, name)
		cfg.Addons[name], graph[name] = addon, addon.After
		for i, earlier := range addon.After {
			c.checkReference(at.key("after").index(i), earlier, "an add-on", sorted.Keys(cfg.Addons))
		}
	}
	if _, cycle := sorted.After(graph); cycle != nil {
		c.conflict(keyPath("addons", cycle[0], "after"), "has add-ons wait for each other (%s); take one of those entries out", strings.Join(cycle, " after "))
	}
	cfg.checkObjectOwners(c)
}

func (a *Addon) check(c *checker, at path, name string) {
	a.Wait = cmp.Or(a.Wait, new(true))
	if a.Namespace != "" {
		c.checkName(at.key("namespace"), a.Namespace, maxLabelLength)
	}
	hasManifest := c.given(at.key("manifest"), a.Manifest != "") || c.given(at.key("file"), a.File != "")
	switch hasChart := c.given(at.key("chart"), a.Chart != nil); {
	case a.Chart != nil && (a.Manifest != "" || a.File != ""):
		c.fault(at.key("chart"), "is given beside a manifest; make two add-ons of them, and order them with after")
	case a.Chart != nil:
		a.checkChart(c, at, name)
	case hasChart:
	case hasManifest:
		const reason = "has no effect without a chart"
		c.refuse(at.key("values"), a.Values != nil, reason)
		c.refuse(at.key("valuesFile"), a.ValuesFile != "", reason)
		c.refuse(at.key("release"), a.Release != "", reason)
		a.Objects = c.checkManifest(at.key("manifest"), a.Manifest, at.key("file"), a.File)
	default:
		c.conflict(at, "has nothing to deploy; give it a manifest, a file or a chart")
	}
}

func (a *Addon) checkChart(c *checker, at path, name string) {
	if a.Release != "" {
		c.checkName(at.key("release"), a.Release, maxReleaseName)
	}
	a.Release = cmp.Or(a.Release, name)
	a.Chart.check(c, at.key("chart"), name)
	chartName := cmp.Or(a.Chart.Name, slashpath.Base(a.Chart.Source))
	a.Values = c.checkValues(at, a.Values, &a.ValuesFile, chartName)
}

var chartName = regexp.MustCompile(`^\w[\w.-]*$`)

func (a *AddonChart) check(c *checker, at path, addon string) {
	if !c.require(at.key("source"), a.Source != "", "give a Helm repository's URL, an oci:// address or a path") {
		return
	}
	isRemote := strings.Contains(a.Source, "://")
	if isRemote {
		c.checkURL(at.key("source"), a.Source, "https", "http", "oci")
	} else {
		c.checkLocalChart(at.key("source"), a.Source)
	}
	isOneChart := !isRemote || strings.HasSuffix(a.Source, ".tgz")
	if !isOneChart {
		c.require(at.key("version"), a.Version != "", "give the chart's exact version, so that every update installs the same one")
	}
	if !isOneChart && !strings.HasPrefix(a.Source, "oci://") {
		a.Name = cmp.Or(a.Name, addon)
	}
	if a.Name != "" && !chartName.MatchString(a.Name) {
		c.fault(at.key("name"), "%q is not a chart's name; write it without its repository, such as %s", a.Name, slashpath.Base(a.Name))
	}
	// The v stays: it is part of some charts' tags.
	if a.Version != "" && !chartVersion.MatchString(strings.TrimPrefix(a.Version, "v")) {
		c.fault(at.key("version"), "%q is not an exact chart version; write one such as 1.18.2", a.Version)
	}
}

func (c *checker) checkLocalChart(at path, given string) {
	name := c.projectFile(at, given)
	for _, file := range []string{name, filepath.Join(name, "Chart.yaml")} {
		if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() {
			return
		}
	}
	c.fault(at, "%q is neither a chart's archive nor a folder with a Chart.yaml (looked for %s); "+
		"give its path from the folder of Pulumi.yaml, or a repository's URL with https://", given, name)
}

// IsSecret reports whether a text of the stack file is a Pulumi secret, or may be one.
func (cfg *Config) IsSecret(text Text) bool { return cfg.encryptedTexts[text] }

// apiUser returns the first section that needs the Kubernetes API from where Pulumi runs, or nothing.
func (cfg *Config) apiUser() path {
	switch {
	case cfg.ArgoCD != nil:
		return "argocd"
	case len(cfg.Addons) > 0:
		return "addons"
	}
	return ""
}
