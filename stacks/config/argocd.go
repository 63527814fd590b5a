package config

import (
	"cmp"
	"encoding/base64"
	slashpath "path"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/keelson/keelson/internal/manifest"
	"github.com/keelson/keelson/internal/sorted"
	"github.com/keelson/keelson/stacks/config/internal/decode"
)

// ArgoCD describes the Argo CD installation, its root Applications, and the Secrets that they need.
type ArgoCD struct {
	// Repo is the URL of the Git repository that holds the root apps.
	Repo string `json:"repo"`
	// Revision is the branch, tag or commit that the root apps track. Default: HEAD.
	Revision string `json:"revision"`
	// Apps are the root apps, by name: the Argo CD Applications that Keelson creates, and that deploy the rest from Git.
	Apps map[string]App `json:"apps"`
	// Repositories holds the credentials for private Git repositories, by a name of your choice.
	Repositories map[string]Repository `json:"repositories"`
	// Namespaces lists namespaces to create before the Secrets. Keelson never deletes them.
	Namespaces []string `json:"namespaces"`
	// Secrets are Kubernetes Secrets to create before the root apps, by name.
	Secrets map[string]KubernetesSecret `json:"secrets"`
	// Chart is the Helm chart that installs Argo CD.
	Chart Chart `json:"chart"`
	// Values are Helm values for the argo-cd chart. They override those of valuesFile.
	Values map[string]any `json:"values"`
	// ValuesFile is a file of Helm values, relative to the folder of Pulumi.yaml.
	ValuesFile string `json:"valuesFile"`
	// Anonymous gives read-only access without a login to anyone who can reach the UI.
	Anonymous bool `json:"anonymous"`
	// ManagedByGit installs Argo CD once and then lets it manage itself from Git: Keelson never changes or removes the release. This cannot be
	// undone.
	ManagedByGit bool `json:"managedByGit"`
}

// App is a root app: an Application for a folder of the repository, or a manifest of your own.
type App struct {
	// Path is a folder of the repository; "." is its root. Give either this or a manifest.
	Path string `json:"path"`
	// File limits the app to one manifest file, relative to path.
	File string `json:"file"`
	// Recurse also reads the subfolders of path.
	Recurse bool `json:"recurse"`
	// Repo overrides argocd.repo.
	Repo string `json:"repo"`
	// Revision overrides argocd.revision.
	Revision string `json:"revision"`
	// AutoSync turns on Argo CD's automated sync. Default: true.
	AutoSync *bool `json:"autoSync"`
	// Prune lets the automated sync delete objects that are no longer in Git.
	Prune bool `json:"prune"`
	// SelfHeal lets the automated sync revert changes that were made in the cluster. Default: true.
	SelfHeal *bool `json:"selfHeal"`
	// Exclude lists glob patterns of files under path to skip, such as "*.md".
	Exclude *[]string `json:"exclude"`
	// Namespace is the destination namespace, for objects that have none. Argo CD creates it. Default: argocd.
	Namespace string `json:"namespace"`
	// Project is the Argo CD project, which must exist before the app can sync. Default: default.
	Project string `json:"project"`
	// Helm holds the Helm values, if path is a chart.
	Helm *AppHelm `json:"helm"`
	// Manifest is the YAML of an ApplicationSet or of any other objects. It excludes all other keys, and may be a Pulumi secret.
	Manifest Text `json:"manifest"`
	// ManifestFile is a file with such a manifest, relative to the folder of Pulumi.yaml.
	ManifestFile string `json:"manifestFile"`

	// Parsed holds the manifest's objects. It and Exclude are pointers, as programs may compare two Apps with ==.
	Parsed *[]map[string]any `json:"-"`
}

// Objects returns the objects of Manifest or ManifestFile, and nil for an app with a path.
func (a App) Objects() []map[string]any {
	if a.Parsed == nil {
		return nil
	}
	return *a.Parsed
}

// Excluded returns the patterns of Exclude.
func (a App) Excluded() []string {
	if a.Exclude == nil {
		return nil
	}
	return *a.Exclude
}

// AppHelm holds the values for a root application's chart.
type AppHelm struct {
	// ValueFiles lists files of Helm values in the repository, relative to the app's path. Later files override earlier ones.
	ValueFiles []string `json:"valueFiles"`
	// Values are Helm values that override those files. Anyone who may read the Application can see them.
	Values map[string]any `json:"values"`
}

// Repository is the login for a private Git repository: a password over HTTPS, or a key over SSH.
type Repository struct {
	// URL is the repository's URL. Default: argocd.repo.
	URL string `json:"url"`
	// Username is the user for HTTPS. Default: git, which suits most access tokens.
	Username string `json:"username"`
	// Password is a password or an access token.
	Password Secret `json:"password"`
	// SSHPrivateKey is a deploy key without a passphrase.
	SSHPrivateKey Secret `json:"sshPrivateKey"`
}

// KubernetesSecret is a Secret that the apps need and that must stay out of Git.
type KubernetesSecret struct {
	// Namespace is one of argocd.namespaces, argocd, or a built-in namespace such as default. Required.
	Namespace string `json:"namespace"`
	// Name is the Secret's name. Default: the name of this entry.
	Name string `json:"name"`
	// Type is the Secret's type. Default: Opaque.
	Type string `json:"type"`
	// Labels are the Secret's labels.
	Labels map[string]string `json:"labels"`
	// Data holds the values as plain text, not in base64.
	Data map[string]Secret `json:"data"`
	// BinaryData holds binary values, in base64.
	BinaryData map[string]Secret `json:"binaryData"`
}

// Chart locates the argo-cd Helm chart.
type Chart struct {
	// Source is a Helm repository's URL, the chart's oci:// address, or its local path. Default: Argo's repository.
	Source string `json:"source"`
	// Version is the chart's version. Default: 10.1.1.
	Version string `json:"version"`
}

const (
	argoCDNamespace = "argocd"
	argoCDChart     = "argo-cd"
)

var (
	scpStyleRepo = regexp.MustCompile(`^[\w.-]+@[\w.-]+:[^\s@]+$`)
	chartVersion = regexp.MustCompile(`^\d+\.\d+\.\d+([-+][\w.+-]+)?$`)
	// implicitNamespaces exist without being listed.
	implicitNamespaces = append([]string{argoCDNamespace}, manifest.SystemNamespaces...)
)

func (a *ArgoCD) check(c *checker) {
	at := keyPath("argocd")
	if a.Repo != "" {
		c.checkRepo(at.Key("repo"), a.Repo)
	}
	a.Revision = cmp.Or(a.Revision, "HEAD")
	a.Chart.Version = strings.TrimPrefix(a.Chart.Version, "v")
	if a.Chart.Version != "" && !chartVersion.MatchString(a.Chart.Version) {
		c.Fault(at.Key("chart", "version"), "%q is not an exact chart version; write one such as 10.1.1", a.Chart.Version)
	}
	if strings.Contains(a.Chart.Source, "://") {
		c.checkURL(at.Key("chart", "source"), a.Chart.Source, "https", "http", "oci")
	}
	if len(a.Apps) == 0 && a.Repo != "" && !c.IsUnknown(at.Key("apps")) {
		c.Warn(at.Key("apps"), "is empty, so Argo CD will deploy nothing from the repository; add a root app with a path")
	}
	for _, name := range sorted.Keys(a.Repositories) {
		a.Repositories[name] = a.checkRepository(c, at.Key("repositories", name), name)
	}
	for _, name := range sorted.Keys(a.Apps) {
		a.Apps[name] = a.checkApp(c, at.Key("apps", name), name)
	}
	for i, namespace := range a.Namespaces {
		c.checkName(at.Key("namespaces").Index(i), namespace, maxLabelLength)
	}
	a.Namespaces = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(a.Namespaces))),
		func(namespace string) bool { return slices.Contains(implicitNamespaces, namespace) })
	a.checkSecrets(c, at.Key("secrets"))
	a.Values = c.checkValues(at, a.Values, &a.ValuesFile, argoCDChart)
}

func isSSHRepo(repo string) bool {
	return scpStyleRepo.MatchString(repo) || strings.HasPrefix(repo, "ssh://")
}

func (c *checker) checkRepo(at path, repo string) {
	if !scpStyleRepo.MatchString(repo) {
		c.checkURL(at, repo, "https", "http", "ssh")
	}
}

// inheritRepo checks an entry's own repository, or gives it the section's.
func (a *ArgoCD) inheritRepo(c *checker, at path, repo *string) {
	if *repo != "" {
		c.checkRepo(at, *repo)
		return
	}
	*repo = a.Repo
	if !c.IsUnknown(at) {
		c.require(keyPath("argocd", "repo"), *repo != "", "give the URL of the Git repository")
	}
}

func (a *ArgoCD) checkApp(c *checker, at path, name string) App {
	app := a.Apps[name]
	c.checkName(at, name, maxLabelLength)
	if c.Given(at.Key("manifest"), app.Manifest != "") || c.Given(at.Key("manifestFile"), app.ManifestFile != "") {
		app.checkManifest(c, at)
		return app
	}
	a.inheritRepo(c, at.Key("repo"), &app.Repo)
	app.Revision = cmp.Or(app.Revision, a.Revision)
	app.AutoSync = cmp.Or(app.AutoSync, new(true))
	c.refuse(at.Key("prune"), app.Prune && !*app.AutoSync, "has no effect without autoSync")
	if c.require(at.Key("path"), app.Path != "", `give a folder of the repository, or "." for its root`) {
		c.checkRepoPath(at.Key("path"), &app.Path)
	}
	if ext := slashpath.Ext(app.Path); ext == ".yaml" || ext == ".yml" {
		c.Fault(at.Key("path"), "%q is a file; write path: %s and file: %s", app.Path, slashpath.Dir(app.Path), slashpath.Base(app.Path))
	}
	if app.File != "" {
		c.checkRepoPath(at.Key("file"), &app.File)
	}
	c.refuse(at.Key("selfHeal"), app.SelfHeal != nil && *app.SelfHeal && !*app.AutoSync, "has no effect without autoSync")
	if app.Namespace != "" {
		c.checkName(at.Key("namespace"), app.Namespace, maxLabelLength)
	}
	if app.Project != "" {
		c.checkObjectName(at.Key("project"), app.Project)
	}
	if app.Helm != nil {
		app.checkHelm(c, at)
	}
	return app
}

func (a *App) checkManifest(c *checker, at path) {
	for key, index := range decode.FieldsByKey(reflect.TypeFor[App]()) {
		if isSet := !reflect.ValueOf(*a).FieldByIndex(index).IsZero(); isSet && !strings.HasPrefix(key, "manifest") {
			c.Conflict(at, "has a manifest beside other keys, which do not apply to it; put those settings into the manifest, and remove the keys")
		}
	}
	a.Parsed = new(c.checkManifest(at.Key("manifest"), a.Manifest, at.Key("manifestFile"), a.ManifestFile))
	a.AutoSync = new(false)
}

func (a *App) checkHelm(c *checker, at path) {
	if a.File != "" || a.Recurse || len(a.Excluded()) > 0 {
		c.Conflict(at.Key("helm"), "is given beside file, recurse or exclude, and Argo CD reads a path either as a chart or as plain manifests; keep one kind")
	}
	for i, file := range a.Helm.ValueFiles {
		if !strings.Contains(file, "://") && (strings.Contains(file, `\`) || within(a.ValueFilePath(file), "..")) {
			c.Fault(at.Key("helm", "valueFiles").Index(i), "%q is not inside the repository; write a path relative to the app's, with '/' between folders", file)
		}
	}
	c.warnOfNulls(at.Key("helm", "values"), a.Helm.Values)
}

// ValueFilePath returns the path of a file of Helm values from the root of the repository. Argo CD takes an absolute path to start there.
func (a App) ValueFilePath(file string) string {
	if fromTop, isAbsolute := strings.CutPrefix(file, "/"); isAbsolute {
		return slashpath.Clean(fromTop)
	}
	return slashpath.Join(a.Path, file)
}

func (c *checker) checkRepoPath(at path, location *string) {
	clean := slashpath.Clean(strings.TrimLeft(*location, "/"))
	if strings.Contains(clean, `\`) || within(clean, "..") {
		c.Fault(at, "%q is not inside the repository; write a path from its root, with '/' between folders", *location)
	}
	*location = clean
}

func (a *ArgoCD) checkRepository(c *checker, at path, name string) Repository {
	repository := a.Repositories[name]
	c.checkName(at, name, maxLabelLength)
	a.inheritRepo(c, at.Key("url"), &repository.URL)
	switch {
	case repository.URL == "":
	case isSSHRepo(repository.URL):
		c.refuse(at.Key("password"), repository.Password != "", "has no effect on a repository that is reached over SSH")
		c.require(at.Key("sshPrivateKey"), repository.SSHPrivateKey != "", "give a deploy key")
		c.checkPrivateKey(at.Key("sshPrivateKey"), &repository.SSHPrivateKey)
	default:
		c.refuse(at.Key("sshPrivateKey"), repository.SSHPrivateKey != "", "needs an SSH URL, such as git@example.com:team/infra.git")
		c.require(at.Key("password"), repository.Password != "", "give a password or an access token")
		repository.Username = cmp.Or(repository.Username, "git")
	}
	return repository
}

func (a *ArgoCD) checkSecrets(c *checker, section path) {
	owners, namespaces := map[string]string{}, slices.Concat(a.Namespaces, implicitNamespaces)
	for _, entry := range sorted.Keys(a.Secrets) {
		secret, at := a.Secrets[entry], section.Key(entry)
		secret.Name, secret.Type = cmp.Or(secret.Name, entry), cmp.Or(secret.Type, "Opaque")
		c.checkObjectName(at, secret.Name)
		c.checkLabels(secret.Labels, func(key string) path { return at.Key("labels", key) })
		c.require(at.Key("namespace"), secret.Namespace != "", "say where the secret goes")
		if !slices.Contains(namespaces, secret.Namespace) && !c.IsUnknown(keyPath("argocd", "namespaces")) {
			c.Fault(at.Key("namespace"), "%q is not created; add it to argocd.namespaces", secret.Namespace)
		}
		object := secret.Namespace + "/" + secret.Name
		if owner, taken := owners[object]; taken {
			c.Conflict(at, "makes the secret %s, and so does %q; keep one", object, owner)
		}
		owners[object] = entry

		secret.checkData(c, at)
		a.Secrets[entry] = secret
	}
}

// checkData also decodes BinaryData into Data, which then holds every value as the Secret will.
func (s *KubernetesSecret) checkData(c *checker, at path) {
	c.require(at.Key("data"), len(s.Data) > 0 || c.Given(at.Key("binaryData"), len(s.BinaryData) > 0),
		"add a value with: pulumi config set --secret --path '"+at.Key("data", "KEY").String()+"'")
	c.checkSecretEntries(at.Key("data"), s.Data)
	c.checkSecretEntries(at.Key("binaryData"), s.BinaryData)
	if s.Data == nil {
		s.Data = map[string]Secret{}
	}
	for _, key := range sorted.Keys(s.BinaryData) {
		if _, isTaken := s.Data[key]; isTaken {
			c.Conflict(at.Key("binaryData"), "has the key %q, and so has data; keep one", key)
		}
		// The base64 command wraps its lines, and YAML may have folded those into spaces.
		decoded, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(string(s.BinaryData[key])), ""))
		if err != nil {
			c.Fault(at.Key("binaryData", key), "is not base64; set it with: base64 <FILE | pulumi config set --secret --path '%s'", at.Key("binaryData", key))
		}
		s.Data[key] = Secret(decoded)
	}
}

func (c *checker) checkSecretEntries(at path, entries map[string]Secret) {
	for _, key := range sorted.Keys(entries) {
		if !isSecretKey(key) {
			c.Conflict(at.Key(key), "cannot be a secret's key; use letters, digits, '.', '_' and '-', and do not start with '..'")
		}
		if entries[key] == "" {
			c.Fault(at.Key(key), "is empty; set it with: pulumi config set --secret --path '%s'", at.Key(key))
		}
	}
}
