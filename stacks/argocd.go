package stacks

import (
	"strings"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/bootstrap/argocd"
	"github.com/keelson/keelson/bootstrap/k3s"
	"github.com/keelson/keelson/internal/sorted"
	"github.com/keelson/keelson/stacks/config"
	"github.com/keelson/keelson/stacks/outputs"
)

const installationName = "argocd"

func newArgoCD(ctx *pulumi.Context, cfg *config.Config, record outputs.Record, cluster *k3s.Cluster) error {
	section := cfg.ArgoCD
	if section == nil {
		return argocd.NoInstallation(ctx, installationName)
	}
	args := argocd.Args{
		Cluster:      argocd.Cluster(deployTarget(cluster)),
		ChartSource:  section.Chart.Source,
		ChartVersion: section.Chart.Version,
		Values:       section.Values,
		Anonymous:    section.Anonymous,
		ManagedByGit: section.ManagedByGit,
		IsInstalled:  record.ReleaseLeftToGit,
		Timeout:      time.Duration(cfg.K3s.Timeout),
		Namespaces:   section.Namespaces,
		Repositories: map[string]argocd.Repository{},
		Apps:         map[string]argocd.App{},
		Manifests:    map[string]argocd.Manifest{},
	}
	for _, entry := range sorted.Keys(section.Secrets) {
		s, data := section.Secrets[entry], pulumi.StringMap{}
		for key, value := range s.Data {
			data[key] = secret(value)
		}
		args.Secrets = append(args.Secrets, argocd.Secret{Namespace: s.Namespace, Name: s.Name, Type: s.Type, Labels: s.Labels, Data: data})
	}
	for name, r := range section.Repositories {
		args.Repositories[name] = argocd.Repository{
			URL: r.URL, Username: r.Username, Password: secret(r.Password), SSHPrivateKey: secret(r.SSHPrivateKey),
		}
	}
	for name, a := range section.Apps {
		if a.Objects() != nil {
			args.Manifests[name] = argocd.Manifest{Objects: a.Objects(), IsSecret: cfg.IsSecret(a.Manifest)}
		} else {
			args.Apps[name] = rootApp(a)
		}
	}
	_, err := argocd.NewInstallation(ctx, installationName, args)
	return err
}

func rootApp(a config.App) argocd.App {
	app := argocd.App{
		Repo: a.Repo, Revision: a.Revision, Path: a.Path, File: a.File, Recurse: a.Recurse, Exclude: strings.Join(a.Excluded(), ","),
		AutoSync: *a.AutoSync, Prune: a.Prune, NoSelfHeal: a.SelfHeal != nil && !*a.SelfHeal, Namespace: a.Namespace, Project: a.Project,
	}
	// Argo CD takes one pattern, in which braces hold alternatives.
	if len(a.Excluded()) > 1 {
		app.Exclude = "{" + app.Exclude + "}"
	}
	if a.Helm != nil {
		app.Helm = &argocd.Helm{ValueFiles: a.Helm.ValueFiles, Values: a.Helm.Values}
	}
	return app
}
