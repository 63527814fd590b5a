package verify

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/keelson/keelson/cmd/keelson/internal/checklist"
	"github.com/keelson/keelson/internal/sorted"
)

// kubeSecret keeps a Secret's keys, and drops its values as it is decoded.
type kubeSecret struct {
	Data map[string]discarded
}

type discarded struct{}

func (*discarded) UnmarshalJSON([]byte) error { return nil }

// wantedSecrets returns the keys that each secret must have, by NAMESPACE/NAME.
func (o *observations) wantedSecrets() map[string][]string {
	if o.cfg.ArgoCD == nil || o.out.ArgoCD == nil {
		return nil
	}
	wanted := map[string][]string{}
	for _, secret := range o.cfg.ArgoCD.Secrets {
		wanted[secret.Namespace+"/"+secret.Name] = sorted.Keys(secret.Data)
	}
	for name := range o.cfg.ArgoCD.Repositories {
		wanted[o.out.ArgoCD.Namespace+"/repository-"+name] = []string{"url"}
	}
	return wanted
}

const recreateRemedy = "`pulumi up --refresh` creates it again."

func (o *observations) checkSecrets() (results checklist.List) {
	wanted := o.wantedSecrets()
	for _, name := range sorted.Keys(wanted) {
		results = append(results, o.checkSecret(name, wanted[name]))
	}
	return results
}

func (o *observations) checkSecret(name string, keys []string) checklist.Result {
	result := checklist.Of("secret", name)
	found, asked := o.api.secrets[name]
	switch {
	case !asked:
		return result.Skip(apiIsDown)
	case found.err != nil:
		return result.Fail("cannot be read: "+found.err.Error(), "See `journalctl -u k3s` on the servers.")
	case found.object == nil:
		return result.Fail("is missing, so the apps that need it cannot start", recreateRemedy)
	}
	missing := slices.DeleteFunc(keys, func(key string) bool { return hasKey(found.object.Data, key) })
	if len(missing) > 0 {
		return result.Fail("lacks "+strings.Join(missing, ", "), recreateRemedy)
	}
	return result.OK("present")
}

// application holds the fields of Argo CD's Application that are checked.
type application struct {
	Spec struct {
		SyncPolicy struct{ Automated *struct{} }
	}
	Status struct {
		Conditions     []condition
		Sync           struct{ Status, Revision string }
		Health         struct{ Status, Message string }
		OperationState struct{ Phase, Message string }
	}
}

// syncError returns Argo CD's message about why an app does not sync, if there is one.
func (a *application) syncError() string {
	for _, c := range a.Status.Conditions {
		if strings.HasSuffix(c.Type, "Error") {
			return c.Type + ": " + c.Message
		}
	}
	// A failed operation stays in the status even after the app has become Synced.
	if last := a.Status.OperationState; a.Status.Sync.Status != "Synced" && last.Phase != "Succeeded" {
		return last.Message
	}
	return ""
}

func (o *observations) checkApps() (results checklist.List) {
	if o.out.ArgoCD == nil {
		return nil
	}
	for _, name := range o.out.ArgoCD.Apps {
		result := checklist.Of("app", name)
		switch found, asked := o.api.apps[name]; {
		case !asked:
			result = result.Skip(apiIsDown)
		case o.rootObjects(name) != nil:
			result = o.checkObjects(result, o.rootObjects(name))
		case found.err != nil:
			result = result.Fail("cannot be read; the Application CRD may be gone: "+found.err.Error(), recreateRemedy)
		case found.object == nil:
			result = result.Fail("is missing", recreateRemedy)
		default:
			result = checkApp(result, found.object)
		}
		results = append(results, result)
	}
	return results
}

func checkApp(result checklist.Result, app *application) checklist.Result {
	const inspectRemedy = "See `kubectl -n argocd describe application NAME`."
	sync, health := app.Status.Sync, app.Status.Health
	switch syncError := app.syncError(); {
	case strings.Contains(syncError, "app path does not exist"):
		return result.Fail("its path is not in the repository; Argo CD says: "+syncError,
			"Correct the app's path or revision, or push the folder; `keelson check --live` checks them.")
	case syncError != "":
		return result.Fail("Argo CD says: "+syncError, inspectRemedy)
	case sync.Status == "":
		return result.Fail("Argo CD has not reconciled it", "Check that the application controller runs: `kubectl -n argocd get pods`.")
	case sync.Status == "OutOfSync" && app.Spec.SyncPolicy.Automated == nil:
		return result.Warn("is OutOfSync, and autoSync is off", "Sync it in Argo CD.")
	case sync.Status != "Synced":
		return result.Fail("is "+sync.Status, inspectRemedy)
	case health.Status == "Degraded" || health.Status == "Missing" || health.Status == "Unknown":
		return result.Warn(fmt.Sprintf("is Synced, but %s %s", health.Status, health.Message), inspectRemedy)
	}
	return result.OK(fmt.Sprintf("Synced to %.12s", cmp.Or(sync.Revision, "Git")))
}
