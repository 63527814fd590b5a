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
)

// ArgoCD describes Argo CD and what it needs before Git can take over.
type ArgoCD struct {
	// Repo is the Git repository of the root apps.
	Repo string `json:"repo"`
	// Revision is their branch, tag or commit. Default: HEAD.
	Revision string `json:"revision"`
	// Apps are the root applications, by name.
	Apps map[string]App `json:"apps"`
	// Repositories hold the logins of private repositories, by a name of your choice.
	Repositories map[string]Repository `json:"repositories"`
	// Namespaces are created before the secrets, and never deleted.
	Namespaces []string `json:"namespaces"`
	// Secrets are created before the root apps, by name.
	Secrets map[string]KubernetesSecret `json:"secrets"`
	// Chart says which Helm chart installs Argo CD.
	Chart Chart `json:"chart"`
	// Values are passed to the chart.
	Values map[string]any `json:"values"`
	// ValuesFile is a file of further values, by its path from the folder of Pulumi.yaml. Those under values win.
	ValuesFile string `json:"valuesFile"`
	// Anonymous lets anyone who reaches the UI look without logging in.
	Anonymous bool `json:"anonymous"`
	// ManagedByGit installs the release once and never changes or removes it. It cannot be taken back.
	ManagedByGit bool `json:"managedByGit"`
}

// App is a root application: a folder of the repository, or a manifest.
type App struct {
	// Path is a folder of the repository; "." is its top. Required, unless the root is a manifest.
	Path string `json:"path"`
	// File limits the app to one manifest below its path.
	File string `json:"file"`
	// Recurse also reads the folders below its path.
	Recurse bool `json:"recurse"`
	// Repo overrides argocd.repo.
	Repo string `json:"repo"`
	// Revision overrides argocd.revision.
	Revision string `json:"revision"`
	// AutoSync applies what Git holds without being asked. Default: true.
	AutoSync *bool `json:"autoSync"`
	// Prune lets automatic syncs delete what has left Git.
	Prune bool `json:"prune"`
	// SelfHeal lets automatic syncs undo edits in the cluster. Default: true.
	SelfHeal *bool `json:"selfHeal"`
	// Exclude lists patterns of the files below its path that are not read, such as "*.md".
	Exclude *[]string `json:"exclude"`
	// Namespace is where objects that name none go. Argo CD creates it. Default: argocd.
	Namespace string `json:"namespace"`
	// Project is the Argo CD project, which must exist before the app can sync. Default: default.
	Project string `json:"project"`
	// Helm holds the values for a path that is a chart.
	Helm *AppHelm `json:"helm"`
	// Manifest is the text of an ApplicationSet or of any other objects, in place of all other keys. It may be a Pulumi secret.
	Manifest Text `json:"manifest"`
	// ManifestFile names such a manifest in the project, by its path from the folder of Pulumi.yaml.
	ManifestFile string `json:"manifestFile"`

	// Parsed holds the manifest's objects. It and Exclude are pointers, as programs may compare two Apps with ==.
	Parsed *[]map[string]any `json:"-"`
}

// Objects returns those of Manifest or of ManifestFile, and nil for an app with a path.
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
	// ValueFiles are files of the repository, by their paths from the app's own. Later ones win.
	ValueFiles []string `json:"valueFiles"`
	// Values win over those files. Anyone who may read the Application sees them.
	Values map[string]any `json:"values"`
}

// Repository is the login for a private Git repository: a password over HTTPS, or a key over SSH.
type Repository struct {
	// URL is the repository. Default: argocd.repo.
	URL string `json:"url"`
	// Username goes with the password. Default: git, which suits most access tokens.
	Username string `json:"username"`
	// Password is a password or an access token.
	Password Secret `json:"password"`
	// SSHPrivateKey is a deploy key without a passphrase.
	SSHPrivateKey Secret `json:"sshPrivateKey"`
}

// KubernetesSecret is a Secret that the apps need and Git must not hold.
type KubernetesSecret struct {
	// Namespace is one of argocd.namespaces, or one that every cluster has. Required.
	Namespace string `json:"namespace"`
	// Name is the object's name. Default: the entry's.
	Name string `json:"name"`
	// Type is the Secret's type. Default: Opaque.
	Type string `json:"type"`
	// Labels are set on the object.
	Labels map[string]string `json:"labels"`
	// Data holds the values as text, not in base64.
	Data map[string]Secret `json:"data"`
	// BinaryData holds values that are not text, in base64.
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
	// These exist without being listed.
	givenNamespaces = append([]string{argoCDNamespace}, manifest.SystemNamespaces...)
)

func (a *ArgoCD) check(c *checker) {
	at := keyPath("argocd")
	if a.Repo != "" {
		c.checkRepo(at.key("repo"), a.Repo)
	}
	a.Revision = cmp.Or(a.Revision, "HEAD")
	if a.Chart.Version = strings.TrimPrefix(a.Chart.Version, "v"); a.Chart.Version != "" && !chartVersion.MatchString(a.Chart.Version) {
		c.fault(at.key("chart", "version"), "%q is not an exact chart version; write one such as 10.1.1", a.Chart.Version)
	}
	if strings.Contains(a.Chart.Source, "://") {
		c.checkURL(at.key("chart", "source"), a.Chart.Source, "https", "http", "oci")
	}
	if len(a.Apps) == 0 && a.Repo != "" && !c.isUnknown(at.key("apps")) {
		c.warn(at.key("apps"), "is empty, so Argo CD will deploy nothing from the repository; add a root app with a path")
	}
	for _, name := range sorted.Keys(a.Repositories) {
		a.Repositories[name] = a.checkRepository(c, at.key("repositories", name), name)
	}
	for _, name := range sorted.Keys(a.Apps) {
		a.Apps[name] = a.checkApp(c, at.key("apps", name), name)
	}
	for i, namespace := range a.Namespaces {
		c.checkName(at.key("namespaces").index(i), namespace, maxLabelLength)
	}
	a.Namespaces = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(a.Namespaces))),
		func(namespace string) bool { return slices.Contains(givenNamespaces, namespace) })
	a.checkSecrets(c, at.key("secrets"))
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
	} else if *repo = a.Repo; !c.isUnknown(at) {
		c.require(keyPath("argocd", "repo"), *repo != "", "give the URL of the Git repository")
	}
}

func (a *ArgoCD) checkApp(c *checker, at path, name string) App {
	app := a.Apps[name]
	c.checkName(at, name, maxLabelLength)
	if c.given(at.key("manifest"), app.Manifest != "") || c.given(at.key("manifestFile"), app.ManifestFile != "") {
		app.checkManifest(c, at)
		return app
	}
	a.inheritRepo(c, at.key("repo"), &app.Repo)
	app.Revision = cmp.Or(app.Revision, a.Revision)
	app.AutoSync = cmp.Or(app.AutoSync, new(true))
	c.refuse(at.key("prune"), app.Prune && !*app.AutoSync, "has no effect without autoSync")
	if c.require(at.key("path"), app.Path != "", `give a folder of the repository, or "." for its top`) {
		c.checkRepoPath(at.key("path"), &app.Path)
	}
	if ext := slashpath.Ext(app.Path); ext == ".yaml" || ext == ".yml" {
		c.fault(at.key("path"), "%q is a file; write path: %s and file: %s", app.Path, slashpath.Dir(app.Path), slashpath.Base(app.Path))
	}
	if app.File != "" {
		c.checkRepoPath(at.key("file"), &app.File)
	}
	c.refuse(at.key("selfHeal"), app.SelfHeal != nil && *app.SelfHeal && !*app.AutoSync, "has no effect without autoSync")
	if app.Namespace != "" {
		c.checkName(at.key("namespace"), app.Namespace, maxLabelLength)
	}
	if app.Project != "" {
		c.checkObjectName(at.key("project"), app.Project)
	}
	if app.Helm != nil {
		app.checkHelm(c, at)
	}
	return app
}

func (a *App) checkManifest(c *checker, at path) {
	for key, index := range fieldsByKey(reflect.TypeFor[App]()) {
		if isSet := !reflect.ValueOf(*a).FieldByIndex(index).IsZero(); isSet && !strings.HasPrefix(key, "manifest") {
			c.conflict(at, "has a manifest beside other keys, which have no effect on one; write their like into the manifest, and take them out")
		}
	}
	a.Parsed = new(c.checkManifest(at.key("manifest"), a.Manifest, at.key("manifestFile"), a.ManifestFile))
	a.AutoSync = new(false)
}

func (a *App) checkHelm(c *checker, at path) {
	if a.File != "" || a.Recurse || len(a.Excluded()) > 0 {
		c.conflict(at.key("helm"), "is given beside file, recurse or exclude, and Argo CD reads a path either as a chart or as plain manifests; keep one kind")
	}
	for i, file := range a.Helm.ValueFiles {
		if !strings.Contains(file, "://") && (strings.Contains(file, `\`) || within(a.ValueFilePath(file), "..")) {
			c.fault(at.key("helm", "valueFiles").index(i), "%q is not inside the repository; write a path from the app's own, with '/' between folders", file)
		}
	}
	c.warnOfNulls(at.key("helm", "values"), a.Helm.Values)
}

// ValueFilePath returns the path of a file of Helm values from the top of the repository, which to Argo CD is also "/".
func (a App) ValueFilePath(file string) string {
	if fromTop, isAbsolute := strings.CutPrefix(file, "/"); isAbsolute {
		return slashpath.Clean(fromTop)
	}
	return slashpath.Join(a.Path, file)
}

func (c *checker) checkRepoPath(at path, location *string) {
	clean := slashpath.Clean(strings.TrimLeft(*location, "/"))
	if strings.Contains(clean, `\`) || within(clean, "..") {
		c.fault(at, "%q is not inside the repository; write a path from its top, with '/' between folders", *location)
	}
	*location = clean
}

func (a *ArgoCD) checkRepository(c *checker, at path, name string) Repository {
	repository := a.Repositories[name]
	c.checkName(at, name, maxLabelLength)
	a.inheritRepo(c, at.key("url"), &repository.URL)
	switch {
	case repository.URL == "":
	case isSSHRepo(repository.URL):
		c.refuse(at.key("password"), repository.Password != "", "has no effect on a repository that is reached over SSH")
		c.require(at.key("sshPrivateKey"), repository.SSHPrivateKey != "", "give a deploy key")
		c.checkPrivateKey(at.key("sshPrivateKey"), &repository.SSHPrivateKey)
	default:
		c.refuse(at.key("sshPrivateKey"), repository.SSHPrivateKey != "", "needs an SSH URL, such as git@example.com:team/infra.git")
		c.require(at.key("password"), repository.Password != "", "give a password or an access token")
		repository.Username = cmp.Or(repository.Username, "git")
	}
	return repository
}

func (a *ArgoCD) checkSecrets(c *checker, section path) {
	owners, namespaces := map[string]string{}, slices.Concat(a.Namespaces, givenNamespaces)
	for _, entry := range sorted.Keys(a.Secrets) {
		secret, at := a.Secrets[entry], section.key(entry)
		secret.Name, secret.Type = cmp.Or(secret.Name, entry), cmp.Or(secret.Type, "Opaque")
		c.checkObjectName(at, secret.Name)
		c.checkLabels(secret.Labels, func(key string) path { return at.key("labels", key) })
		c.require(at.key("namespace"), secret.Namespace != "", "say where the secret goes")
		if !slices.Contains(namespaces, secret.Namespace) && !c.isUnknown(keyPath("argocd", "namespaces")) {
			c.fault(at.key("namespace"), "%q is not created; add it to argocd.namespaces", secret.Namespace)
		}
		object := secret.Namespace + "/" + secret.Name
		if owner, taken := owners[object]; taken {
			c.conflict(at, "makes the secret %s, and so does %q; keep one", object, owner)
		}
		owners[object] = entry

		secret.checkData(c, at)
		a.Secrets[entry] = secret
	}
}

// checkData also decodes BinaryData into Data, which then holds every value as the Secret will.
func (s *KubernetesSecret) checkData(c *checker, at path) {
	c.require(at.key("data"), len(s.Data) > 0 || c.given(at.key("binaryData"), len(s.BinaryData) > 0),
		"add a value with: pulumi config set --secret --path '"+at.key("data", "KEY").String()+"'")
	c.checkSecretEntries(at.key("data"), s.Data)
	c.checkSecretEntries(at.key("binaryData"), s.BinaryData)
	if s.Data == nil {
		s.Data = map[string]Secret{}
	}
	for _, key := range sorted.Keys(s.BinaryData) {
		if _, isTaken := s.Data[key]; isTaken {
			c.conflict(at.key("binaryData"), "has the key %q, and so has data; keep one", key)
		}
		// The base64 command wraps its lines, and YAML may have folded those into spaces.
		decoded, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(string(s.BinaryData[key])), ""))
		if err != nil {
			c.fault(at.key("binaryData", key), "is not base64; set it with: base64 <FILE | pulumi config set --secret --path '%s'", at.key("binaryData", key))
		}
		s.Data[key] = Secret(decoded)
	}
}

func (c *checker) checkSecretEntries(at path, entries map[string]Secret) {
	for _, key := range sorted.Keys(entries) {
		if !isSecretKey(key) {
			c.conflict(at.key(key), "cannot be a secret's key; use letters, digits, '.', '_' and '-', and do not start with '..'")
		}
		if entries[key] == "" {
			c.fault(at.key(key), "is empty; set it with: pulumi config set --secret --path '%s'", at.key(key))
		}
	}
}
