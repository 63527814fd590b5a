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
	// Manifest is the YAML of one or more Kubernetes objects. It may be a Pulumi secret.
	Manifest Text `json:"manifest"`
	// File is a manifest file, relative to the folder of Pulumi.yaml. Use it instead of manifest.
	File string `json:"file"`
	// Chart is a Helm chart to install, instead of a manifest.
	Chart *AddonChart `json:"chart"`
	// Release is the name of the Helm release. Default: the add-on's name.
	Release string `json:"release"`
	// Namespace is the namespace of the release, or of the objects that have none. Keelson creates it and never deletes it. Default: default.
	Namespace string `json:"namespace"`
	// Values are the chart's Helm values. They override those of valuesFile.
	Values map[string]any `json:"values"`
	// ValuesFile is a file of Helm values, relative to the folder of Pulumi.yaml.
	ValuesFile string `json:"valuesFile"`
	// After lists the add-ons that must be ready before this one is deployed. All others are deployed in parallel with it.
	After []string `json:"after"`
	// Wait waits for the add-on's pods to be ready. With false, the add-on counts as ready once it is applied. Default: true.
	Wait *bool `json:"wait"`
	// ManagedByGit installs the add-on once and then leaves it to Argo CD: Keelson never changes or removes it. This cannot be undone.
	ManagedByGit bool `json:"managedByGit"`

	// Objects are parsed from Manifest or File.
	Objects []map[string]any `json:"-"`
}

// AddonChart locates a Helm chart.
type AddonChart struct {
	// Source is a Helm repository's URL, an oci:// address, or a chart folder or archive relative to the folder of Pulumi.yaml. Required.
	Source string `json:"source"`
	// Name is the chart's name in the repository, or under the oci:// address. For a repository, it defaults to the add-on's name.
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
			c.checkReference(at.Key("after").Index(i), earlier, "an add-on", sorted.Keys(cfg.Addons))
		}
	}
	if _, cycle := sorted.After(graph); cycle != nil {
		c.Conflict(keyPath("addons", cycle[0], "after"), "makes add-ons wait for each other (%s); remove one of those entries", strings.Join(cycle, " after "))
	}
	cfg.checkObjectOwners(c)
}

func (a *Addon) check(c *checker, at path, name string) {
	a.Wait = cmp.Or(a.Wait, new(true))
	if a.Namespace != "" {
		c.checkName(at.Key("namespace"), a.Namespace, maxLabelLength)
	}
	hasManifest := c.Given(at.Key("manifest"), a.Manifest != "") || c.Given(at.Key("file"), a.File != "")
	hasChart := c.Given(at.Key("chart"), a.Chart != nil)
	switch {
	case a.Chart != nil && (a.Manifest != "" || a.File != ""):
		c.Fault(at.Key("chart"), "is given beside a manifest; make two add-ons of them, and order them with after")
	case a.Chart != nil:
		a.checkChart(c, at, name)
	case hasChart: // It is faulty or encrypted.
	case hasManifest:
		const reason = "has no effect without a chart"
		c.refuse(at.Key("values"), a.Values != nil, reason)
		c.refuse(at.Key("valuesFile"), a.ValuesFile != "", reason)
		c.refuse(at.Key("release"), a.Release != "", reason)
		a.Objects = c.checkManifest(at.Key("manifest"), a.Manifest, at.Key("file"), a.File)
	default:
		c.Conflict(at, "has nothing to deploy; give it a manifest, a file or a chart")
	}
}

func (a *Addon) checkChart(c *checker, at path, name string) {
	if a.Release != "" {
		c.checkName(at.Key("release"), a.Release, maxReleaseName)
	}
	a.Release = cmp.Or(a.Release, name)
	a.Chart.check(c, at.Key("chart"), name)
	chartName := cmp.Or(a.Chart.Name, slashpath.Base(a.Chart.Source))
	a.Values = c.checkValues(at, a.Values, &a.ValuesFile, chartName)
}

var chartName = regexp.MustCompile(`^\w[\w.-]*$`)

func (a *AddonChart) check(c *checker, at path, addon string) {
	if !c.require(at.Key("source"), a.Source != "", "give a Helm repository's URL, an oci:// address or a path") {
		return
	}
	isRemote := strings.Contains(a.Source, "://")
	if isRemote {
		c.checkURL(at.Key("source"), a.Source, "https", "http", "oci")
	} else {
		c.checkLocalChart(at.Key("source"), a.Source)
	}
	isOneChart := !isRemote || strings.HasSuffix(a.Source, ".tgz")
	if !isOneChart {
		c.require(at.Key("version"), a.Version != "", "give the chart's exact version, so that every update installs the same one")
	}
	if !isOneChart && !strings.HasPrefix(a.Source, "oci://") {
		a.Name = cmp.Or(a.Name, addon)
	}
	if a.Name != "" && !chartName.MatchString(a.Name) {
		c.Fault(at.Key("name"), "%q is not a chart's name; write it without its repository, such as %s", a.Name, slashpath.Base(a.Name))
	}
	// A leading v is kept, as some charts' tags have one.
	if a.Version != "" && !chartVersion.MatchString(strings.TrimPrefix(a.Version, "v")) {
		c.Fault(at.Key("version"), "%q is not an exact chart version; write one such as 1.18.2", a.Version)
	}
}

func (c *checker) checkLocalChart(at path, given string) {
	name := c.projectFile(at, given)
	for _, file := range []string{name, filepath.Join(name, "Chart.yaml")} {
		if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() {
			return
		}
	}
	c.Fault(at, "%q is neither a chart's archive nor a folder with a Chart.yaml (looked for %s); "+
		"give its path from the folder of Pulumi.yaml, or a repository's URL with https://", given, name)
}

// IsSecret reports whether a text of the stack file is a Pulumi secret, or may be one.
func (cfg *Config) IsSecret(text Text) bool { return cfg.encryptedTexts[string(text)] }

// apiUser returns the first section for which Pulumi must reach the Kubernetes API, or "".
func (cfg *Config) apiUser() path {
	switch {
	case cfg.ArgoCD != nil:
		return "argocd"
	case len(cfg.Addons) > 0:
		return "addons"
	}
	return ""
}
