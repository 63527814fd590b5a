package deploy

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/internal/kubeconfig"
)

// An adopted cluster, or one that was restored into a new stack, runs things that are not in the stack's state.
// Before the program installs something there for the first time, it checks whether that is already running.

// Inventory is what runs in such a cluster. It is empty for any other cluster, and in a preview that cannot reach the API.
type Inventory struct {
	Workloads []Metadata
	// helmRecords are the Secrets in which Helm keeps each revision of a release.
	helmRecords []Metadata
}

// Metadata identifies an object in the cluster.
type Metadata struct {
	Name, Namespace     string
	Labels, Annotations map[string]string
}

// hasRecord reports whether Helm has a revision of the release, in one of the given states.
func (inv Inventory) hasRecord(r Release, states ...string) bool {
	return slices.ContainsFunc(inv.helmRecords, func(record Metadata) bool {
		return record.Namespace == r.Namespace && record.Labels["name"] == r.Name && slices.Contains(states, record.Labels["status"])
	})
}

// HasRecord reports whether Helm would refuse the release's name, as it is already installed.
func (inv Inventory) HasRecord(r Release) bool { return inv.hasRecord(r, "deployed", "superseded") }

// IsUnfinished reports whether the release's first install was interrupted, as when this stack's own update was killed.
func (inv Inventory) IsUnfinished(r Release) bool { return inv.hasRecord(r, "pending-install") }

// HasRelease reports whether the release is installed. It also checks the workloads, as Argo CD deploys a chart without a Helm record.
func (inv Inventory) HasRelease(r Release) bool {
	return inv.HasRecord(r) || !inv.IsUnfinished(r) && slices.ContainsFunc(inv.Workloads, func(w Metadata) bool {
		return w.Namespace == r.Namespace && (w.Annotations["meta.helm.sh/release-name"] == r.Name || w.Labels["app.kubernetes.io/instance"] == r.Name)
	})
}

// HasWorkloadOf reports whether one of a manifest's workloads exists.
func (inv Inventory) HasWorkloadOf(objects []Object) bool {
	return slices.ContainsFunc(objects, func(object Object) bool {
		return slices.Contains(workloadKinds, object.Kind()) && slices.ContainsFunc(inv.Workloads, func(w Metadata) bool {
			return w.Namespace == object.Namespace() && w.Name == object.Name()
		})
	})
}

// Inventory waits for the cluster and lists what it runs. Later calls return the same result.
func (t *Target) Inventory() (Inventory, error) {
	if !t.cluster.IsAdopted && !t.cluster.IsRestored {
		return Inventory{}, nil
	}
	if t.inventory != nil {
		return *t.inventory, nil
	}
	inventory := &Inventory{}
	for _, query := range []struct {
		path string
		into *[]Metadata
	}{
		{"/apis/apps/v1/deployments", &inventory.Workloads},
		{"/apis/apps/v1/statefulsets", &inventory.Workloads},
		{"/apis/apps/v1/daemonsets", &inventory.Workloads},
		{"/api/v1/secrets?labelSelector=owner%3Dhelm", &inventory.helmRecords},
	} {
		objects, err := t.list(query.path)
		if err != nil && t.ctx.DryRun() {
			break
		}
		if err != nil {
			return Inventory{}, fmt.Errorf("the Kubernetes API has failed with %q, so Keelson cannot tell what is already installed; "+
				"check that the API is reachable from here, and run pulumi up again", withoutCredentials(err.Error()))
		}
		*query.into = append(*query.into, objects...)
	}
	t.inventory = inventory
	return *inventory, nil
}

func (t *Target) list(path string) (objects []Metadata, _ error) {
	body, err := t.call(http.MethodGet, path)
	if err != nil || body == nil {
		return nil, err
	}
	var list struct{ Items []struct{ Metadata Metadata } }
	if err := json.Unmarshal(body, &list); err != nil {
		return nil, err
	}
	for _, item := range list.Items {
		objects = append(objects, item.Metadata)
	}
	return objects, nil
}

// ForgetRelease deletes Helm's record of a release and keeps its objects. The next install then adopts them.
func (t *Target) ForgetRelease(r Release) error {
	if t.ctx.DryRun() {
		return nil
	}
	selector := url.QueryEscape("owner=helm,name=" + r.Name)
	if _, err := t.call(http.MethodDelete, "/api/v1/namespaces/"+r.Namespace+"/secrets?labelSelector="+selector); err != nil {
		return fmt.Errorf("the Kubernetes API has failed with %q, so Keelson cannot take over the restored release %s; run pulumi up again",
			withoutCredentials(err.Error()), r.Name)
	}
	return nil
}

// call returns no body and no error if the cluster does not exist yet, or has failed. The engine reports such a failure by itself.
func (t *Target) call(method, path string) ([]byte, error) {
	id, _ := Await[pulumi.ID](t.ctx, t.provider.ID())
	text, isKnown := Await[string](t.ctx, t.cluster.Kubeconfig.ToStringOutput())
	if id == "" || !isKnown {
		return nil, nil
	}
	admin, err := kubeconfig.Parse(text)
	if err != nil {
		return nil, errUnreadableKubeconfig
	}
	ctx, cancel := context.WithTimeout(t.ctx.Context(), time.Minute)
	defer cancel()
	return admin.Call(ctx, method, path)
}
