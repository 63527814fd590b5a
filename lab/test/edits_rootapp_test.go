//go:build lab

package test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	model "github.com/keelson/keelson/lab/internal/edits"
)

// rootObject holds the fields of an Application or an ApplicationSet that generated files set.
type rootObject struct {
	Kind string
	Spec struct {
		Project     string
		Destination struct{ Namespace string }
		Source      struct {
			Directory struct{ Exclude string }
			Helm      struct {
				ValueFiles   []string
				ValuesObject struct{ Word string }
			}
		}
		SyncPolicy struct{ Automated struct{ SelfHeal bool } }
		Template   struct{ Metadata struct{ Name string } }
	}
}

func wantedRoot(app model.RootApp) rootObject {
	root := rootObject{Kind: "Application"}
	switch app.Shape {
	case model.FolderRoot:
		root.Spec.Project = app.Word
		root.Spec.Destination.Namespace = app.Word
		root.Spec.Source.Directory.Exclude = app.Word
	case model.ChartRoot:
		root.Spec.Project = "default"
		root.Spec.Destination.Namespace = "argocd"
		root.Spec.Source.Helm.ValueFiles = []string{app.Word}
		root.Spec.Source.Helm.ValuesObject.Word = app.Word
		root.Spec.SyncPolicy.Automated.SelfHeal = true
	case model.ManifestRoot:
		root.Kind = "ApplicationSet"
		root.Spec.Template.Metadata.Name = app.Word
	}
	return root
}

// checkRootApp checks that the API has the file's root app, and no field or object of an earlier one.
func (l *lab) checkRootApp(f model.File, address string, server hostState) error {
	var broken brokenRules
	wantsArgoCD := f.RootApp != model.RootApp{}
	broken.equal("Argo CD is installed", wantsArgoCD, strings.Contains(string(server.ConfigMaps), "/argocd/argocd-cm"))
	if !wantsArgoCD {
		return errors.Join(broken...)
	}
	listing, err := l.tryHosts("on", address, serverKubectl+"get applications,applicationsets --namespace=argocd --output=json")
	if err != nil {
		return fmt.Errorf("cannot list the root applications: %w", err)
	}
	var list struct{ Items []rootObject }
	if err := json.Unmarshal([]byte(listing), &list); err != nil {
		return err
	}
	broken.equal("the root applications", []rootObject{wantedRoot(f.RootApp)}, list.Items)
	return errors.Join(broken...)
}
