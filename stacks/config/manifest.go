package config

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/keelson/keelson/internal/manifest"
	"github.com/keelson/keelson/internal/sorted"
	"github.com/keelson/keelson/stacks/config/internal/decode"
)

// These bound one manifest. The state holds each object several times, and is written at every step.
const (
	maxManifestSize    = Size(decode.MaxManifestBytes)
	maxManifestObjects = 500
)

// checkManifest returns the objects of a text or of a file. No finding shows more of them than kinds and names.
func (c *checker) checkManifest(textAt path, text Text, fileAt path, file string) []map[string]any {
	at, content, subject := textAt, []byte(text), ""
	switch {
	case file != "" && text != "":
		c.Fault(fileAt, "%q is given beside manifest; keep one of the two", file)
		return nil
	case strings.Contains(file, "://"):
		c.Fault(fileAt, "%q is a URL, whose content could change between two updates; download it into the project", hideUserinfo(file))
		return nil
	case file != "":
		at, subject = fileAt, fmt.Sprintf("%q ", file)
		var isRead bool
		content, isRead = c.readProjectFile(at, file, maxManifestSize, "split it, use a chart, or have Argo CD deploy it")
		if !isRead {
			return nil
		}
	case text == "":
		return nil // It is faulty or encrypted.
	}
	objects, err := parseManifest(content)
	switch {
	case err != nil:
		c.Fault(at, "%sis not a valid manifest: %v", subject, err)
		return nil
	case len(objects) == 0:
		c.Fault(at, "%sholds no object; add one, or remove the entry", subject)
	}
	for _, object := range objects {
		if manifest.Object(object).GroupKind() == "Secret" && file == "" && c.IsPlaintext(at) && (object["data"] != nil || object["stringData"] != nil) {
			c.Warn(at, "holds a Secret that is not encrypted; encrypt it with: pulumi config set --secret --path '%s' <FILE", at)
		}
	}
	return objects
}

func parseManifest(content []byte) (objects []map[string]any, _ error) {
	documents, err := decode.ParseManifest(content)
	if err != nil {
		return nil, err
	}
	for _, document := range documents {
		if document.Fields == nil {
			return nil, decode.ErrorAt(document.Line, "this is not a Kubernetes object; write its apiVersion, kind and metadata. "+
				"A file's name goes under file, or under manifestFile in a root app")
		}
		for _, item := range itemsOf(document.Fields) {
			if problem := objectProblem(item); problem != "" {
				return nil, decode.ErrorAt(document.Line, "%s", problem)
			}
			objects = append(objects, item)
		}
		if len(objects) > maxManifestObjects {
			return nil, decode.ErrorAt(document.Line, "there are over %d objects; use a chart, or have Argo CD deploy them", maxManifestObjects)
		}
	}
	return objects, nil
}

// itemsOf returns the items of a List, as `kubectl get -o yaml` prints, or else the object itself.
func itemsOf(object manifest.Object) (items []manifest.Object) {
	list, hasItems := object["items"].([]any)
	if !hasItems || !strings.HasSuffix(object.Kind(), "List") {
		return []manifest.Object{object}
	}
	for _, item := range list {
		fields, _ := item.(map[string]any)
		items = append(items, fields)
	}
	return items
}

var (
	apiVersion = regexp.MustCompile(`^([a-z0-9.-]+/)?[a-z][a-z0-9]*$`)
	objectKind = regexp.MustCompile(`^[A-Z][A-Za-z0-9]*$`)
)

func objectProblem(object manifest.Object) string {
	metadata := object.Section("metadata")
	_, isText := metadata["namespace"].(string)
	switch {
	case object["sops"] != nil:
		return "this object is encrypted by SOPS, which Keelson cannot read; give the manifest as a Pulumi secret"
	case object.Group() == "kustomize.config.k8s.io":
		return "this is a Kustomize file; give the output of `kubectl kustomize`"
	case !apiVersion.MatchString(object.APIVersion()):
		return "this object lacks a valid apiVersion; write one such as v1 or apps/v1"
	case !objectKind.MatchString(object.Kind()):
		return "this object lacks a valid kind; write one such as ConfigMap"
	case !isObjectName(object.Name()):
		return "this " + object.Kind() + " lacks a valid metadata.name; give it one, in quotes if it is a number"
	case metadata["namespace"] != nil && (!isText || object.Namespace() != "" && !isDNSLabel(object.Namespace())):
		return "the namespace of this " + object.Kind() + " is not valid; use lower-case letters, digits and '-'"
	}
	return cmp.Or(metadataProblem(object, "annotations", isAnnotationKey), metadataProblem(object, "labels", isLabelKey))
}

// metadataProblem checks an object's labels or its annotations. It shows no value, as any may be a secret.
func metadataProblem(object manifest.Object, field string, isKey func(string) bool) string {
	metadata := object.Section("metadata")
	entries := metadata.Section(field)
	if metadata[field] != nil && entries == nil {
		return fmt.Sprintf("the %s of the %s are not a section; write \"key: value\" lines", field, object.Title())
	}
	for _, key := range sorted.Keys(entries) {
		value, isText := entries[key].(string)
		subject := fmt.Sprintf("%q among the %s of the %s", key, field, object.Title())
		switch {
		case !isText:
			return subject + " is not text; put its value in quotes"
		case !isKey(key):
			return subject + " is not a valid key; after an optional domain and '/', use " + labelRule
		case field == "labels" && !isLabelValue(value):
			return subject + " has an invalid value; use " + labelRule
		}
	}
	return ""
}

// checkObjectOwners refuses two entries for one object: each would undo the other's edits, and removing either would delete the object.
func (cfg *Config) checkObjectOwners(c *checker) {
	owners := map[string]path{}
	claim := func(at path, identity, title string) {
		if owner, isTaken := owners[identity]; isTaken && owner == at {
			c.Conflict(at, "makes the %s twice; keep one", title)
		} else if isTaken {
			c.Conflict(at, "makes the %s, and so does %s; keep one", title, owner)
		}
		owners[identity] = at
	}
	claimAll := func(at path, objects []map[string]any, namespace string) {
		for _, given := range objects {
			object := manifest.Object(given).In(namespace)
			if identity := object.Identity(); object.GroupKind() == manifest.Namespace {
				claim(at, identity+string(at), object.Title()) // None deletes a namespace, so several may have it.
			} else {
				claim(at, identity, object.Title())
			}
		}
	}
	if argo := cfg.ArgoCD; argo != nil {
		owners["release argocd/argocd"] = "argocd"
		for name, secret := range argo.Secrets {
			owners["Secret "+secret.Namespace+"/"+secret.Name] = keyPath("argocd", "secrets", name)
		}
		for name := range argo.Repositories {
			owners["Secret argocd/repository-"+name] = keyPath("argocd", "repositories", name)
		}
		for _, name := range sorted.Keys(argo.Apps) {
			if at, app := keyPath("argocd", "apps", name), argo.Apps[name]; app.Path == "" {
				claimAll(at, app.Objects(), argoCDNamespace)
			} else {
				claim(at, manifest.Application+" argocd/"+name, "Application argocd/"+name)
			}
		}
	}
	for _, name := range sorted.Keys(cfg.Addons) {
		at, addon := keyPath("addons", name), cfg.Addons[name]
		claimAll(at, addon.Objects, addon.Namespace)
		if addon.Chart != nil && addon.Release != "" {
			release := "release " + cmp.Or(addon.Namespace, "default") + "/" + addon.Release
			claim(at, release, release)
		}
	}
}
