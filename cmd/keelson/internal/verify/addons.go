package verify

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/keelson/keelson/cmd/keelson/internal/checklist"
	"github.com/keelson/keelson/internal/manifest"
	"github.com/keelson/keelson/internal/sorted"
	"github.com/keelson/keelson/stacks/config"
)

// This file checks the add-ons, and the root apps that are given as manifests.

// deployedView holds their objects and releases. The maps are nil if the API could not be reached.
type deployedView struct {
	// objects is keyed by manifest.Object.Identity. Fields are decoded only for an Application or ApplicationSet.
	objects map[string]fetched[application]
	// releases holds Helm's last record, by add-on.
	releases map[string]fetched[helmRecord]
}

// helmRecord is the Secret of one revision of a release, without its data.
type helmRecord struct {
	Metadata struct {
		Labels struct{ Status, Version string }
	}
}

func (r helmRecord) revision() int {
	revision, _ := strconv.Atoi(r.Metadata.Labels.Version)
	return revision
}

func inNamespace(objects []map[string]any, namespace string) (all []manifest.Object) {
	for _, object := range objects {
		all = append(all, manifest.Object(object).In(namespace))
	}
	return all
}

// rootObjects returns the objects of a root app that is given as a manifest, and nil for any other app.
func (o *observations) rootObjects(name string) []manifest.Object {
	if o.cfg.ArgoCD == nil || o.out.ArgoCD == nil {
		return nil
	}
	return inNamespace(o.cfg.ArgoCD.Apps[name].Objects(), o.out.ArgoCD.Namespace)
}

func (o *observations) readDeployed(get getter) {
	view := deployedView{objects: map[string]fetched[application]{}, releases: map[string]fetched[helmRecord]{}}
	var objects []manifest.Object
	for name, addon := range o.cfg.Addons {
		switch {
		case addon.ManagedByGit:
		case addon.Chart != nil:
			view.releases[name] = lastRecord(get, addon)
		default:
			objects = append(objects, inNamespace(addon.Objects, addon.Namespace)...)
		}
	}
	if o.out.ArgoCD != nil {
		for _, name := range o.out.ArgoCD.Apps {
			objects = append(objects, o.rootObjects(name)...)
		}
	}
	api := discovery{get: get, served: map[string][]apiResource{}}
	for _, object := range objects {
		view.objects[object.Identity()] = api.fetch(object)
	}
	o.api.deployed = view
}

func lastRecord(get getter, addon config.Addon) fetched[helmRecord] {
	records, err := list[helmRecord](get, "/api/v1/namespaces/"+cmp.Or(addon.Namespace, "default")+"/secrets?labelSelector="+
		url.QueryEscape("owner=helm,status!=superseded,name="+addon.Release))
	if len(records) == 0 {
		return fetched[helmRecord]{err: err}
	}
	last := slices.MaxFunc(records, func(a, b helmRecord) int { return a.revision() - b.revision() })
	return fetched[helmRecord]{object: &last}
}

// discovery finds the API path of an object of any kind. It caches the resources of each group version.
type discovery struct {
	get    getter
	served map[string][]apiResource
}

type apiResource struct {
	Name, Kind string
	Namespaced bool
}

func (d discovery) fetch(object manifest.Object) fetched[application] {
	path := "/apis/" + object.APIVersion()
	if object.Group() == "" {
		path = "/api/" + object.APIVersion()
	}
	if d.served[path] == nil {
		var answer struct{ Resources []apiResource }
		body, err := d.get(path)
		if err != nil || json.Unmarshal(body, &answer) != nil {
			return fetched[application]{err: fmt.Errorf("the API does not list the kinds of %s", object.APIVersion())}
		}
		d.served[path] = answer.Resources
	}
	at := slices.IndexFunc(d.served[path], func(r apiResource) bool { return r.Kind == object.Kind() && !strings.Contains(r.Name, "/") })
	if at < 0 {
		return fetched[application]{}
	}
	resource := d.served[path][at]
	if resource.Namespaced {
		path += "/namespaces/" + cmp.Or(object.Namespace(), "default")
	}
	if kind := object.GroupKind(); kind == manifest.Application || kind == manifest.ApplicationSet {
		return fetch[application](d.get, path+"/"+resource.Name, object.Name())
	}
	found := fetch[discarded](d.get, path+"/"+resource.Name, object.Name())
	if found.object == nil {
		return fetched[application]{err: found.err}
	}
	return fetched[application]{object: &application{}}
}

func (o *observations) checkAddons() (results checklist.List) {
	for _, name := range sorted.Keys(o.cfg.Addons) {
		result, addon := checklist.Of("add-on", name), o.cfg.Addons[name]
		switch {
		case addon.ManagedByGit:
			result = result.OK("is managed by Git")
		case o.api.deployed.objects == nil:
			result = result.Skip(apiIsDown)
		case addon.Chart != nil:
			result = checkRelease(result, o.api.deployed.releases[name])
		default:
			result = o.checkObjects(result, inNamespace(addon.Objects, addon.Namespace))
		}
		results = append(results, result)
	}
	return results
}

func checkRelease(result checklist.Result, found fetched[helmRecord]) checklist.Result {
	switch {
	case found.err != nil:
		return result.Fail("its release cannot be read: "+found.err.Error(), "See `journalctl -u k3s` on the servers.")
	case found.object == nil:
		return result.Fail("Helm has no record of its release", recreateRemedy+" If Argo CD manages it now, set its managedByGit first.")
	case found.object.Metadata.Labels.Status != "deployed":
		return result.Fail("its release is "+found.object.Metadata.Labels.Status, "`pulumi up` tries again, and says why pods do not run.")
	}
	return result.OK(fmt.Sprint("deployed, at revision ", found.object.revision()))
}

// checkObjects returns the first fault among a manifest's objects, or else the last warning.
func (o *observations) checkObjects(result checklist.Result, objects []manifest.Object) checklist.Result {
	worst := result.OK("its objects are present")
	for _, object := range objects {
		found := o.api.deployed.objects[object.Identity()]
		var own checklist.Result
		switch {
		case found.err != nil:
			return result.Fail(fmt.Sprintf("the %s cannot be read: %v", object.Title(), found.err), recreateRemedy)
		case found.object == nil:
			return result.Fail("lacks the "+object.Title(), recreateRemedy)
		case object.GroupKind() == manifest.Application:
			own = checkApp(result, found.object)
		case object.GroupKind() == manifest.ApplicationSet:
			own = checkAppSet(result, found.object)
		default:
			continue
		}
		if own.Status == checklist.Fault {
			return own
		}
		if own.Status == checklist.Warning {
			worst = own
		}
	}
	return worst
}

func checkAppSet(result checklist.Result, set *application) checklist.Result {
	if len(set.Status.Conditions) == 0 {
		return result.Fail("Argo CD has not reconciled its ApplicationSet", "Check that the ApplicationSet controller runs: `kubectl -n argocd get pods`.")
	}
	for _, c := range set.Status.Conditions {
		if c.Type == "ErrorOccurred" && c.Status == "True" {
			return result.Fail("Argo CD says: "+c.Message, "See `kubectl -n argocd describe applicationset`.")
		}
	}
	return result.OK("generates its apps")
}
