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
	Data map[string]dropped
}

type dropped struct{}

func (*dropped) UnmarshalJSON([]byte) error { return nil }

// wantedSecrets returns the keys that each secret must have, by NAMESPACE/NAME.
func (s *survey) wantedSecrets() map[string][]string {
	if s.cfg.ArgoCD == nil || s.out.ArgoCD == nil {
		return nil
	}
	wanted := map[string][]string{}
	for _, secret := range s.cfg.ArgoCD.Secrets {
		wanted[secret.Namespace+"/"+secret.Name] = sorted.Keys(secret.Data)
	}
	for name := range s.cfg.ArgoCD.Repositories {
		wanted[s.out.ArgoCD.Namespace+"/repository-"+name] = []string{"url"}
	}
	return wanted
}

const restore = "`pulumi up --refresh` creates it again."

func (s *survey) judgeSecrets() (results checklist.List) {
	wanted := s.wantedSecrets()
	for _, name := range sorted.Keys(wanted) {
		results = append(results, s.judgeSecret(name, wanted[name]))
	}
	return results
}

func (s *survey) judgeSecret(name string, keys []string) checklist.Result {
	result := checklist.Of("secret", name)
	found, asked := s.api.secrets[name]
	switch {
	case !asked:
		return result.Skip(apiIsDown)
	case found.err != nil:
		return result.Fail("cannot be read: "+found.err.Error(), "See `journalctl -u k3s` on the servers.")
	case found.object == nil:
		return result.Fail("is missing, so the apps that need it cannot start", restore)
	}
	if missing := slices.DeleteFunc(keys, func(key string) bool { _, has := found.object.Data[key]; return has }); len(missing) > 0 {
		return result.Fail("lacks "+strings.Join(missing, ", "), restore)
	}
	return result.OK("present")
}

// application holds the fields of Argo CD's Application that are judged.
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

// complaint returns Argo CD's own words for what stops an app.
func (a *application) complaint() string {
	for _, c := range a.Status.Conditions {
		if strings.HasSuffix(c.Type, "Error") {
			return c.Type + ": " + c.Message
		}
	}
	// The last operation stays on show after the app has come right by other means.
	if last := a.Status.OperationState; a.Status.Sync.Status != "Synced" && last.Phase != "Succeeded" {
		return last.Message
	}
	return ""
}

func (s *survey) judgeApps() (results checklist.List) {
	if s.out.ArgoCD == nil {
		return nil
	}
	for _, name := range s.out.ArgoCD.Apps {
		result := checklist.Of("app", name)
		switch found, asked := s.api.apps[name]; {
		case !asked:
			result = result.Skip(apiIsDown)
		case s.rootObjects(name) != nil:
			result = s.judgeObjects(result, s.rootObjects(name))
		case found.err != nil:
			result = result.Fail("cannot be read, as when Argo CD's Application type is gone: "+found.err.Error(), restore)
		case found.object == nil:
			result = result.Fail("is missing", restore)
		default:
			result = judgeApp(result, found.object)
		}
		results = append(results, result)
	}
	return results
}

func judgeApp(result checklist.Result, app *application) checklist.Result {
	const look = "See `kubectl -n argocd describe application NAME`."
	sync, health := app.Status.Sync, app.Status.Health
	switch complaint := app.complaint(); {
	case strings.Contains(complaint, "app path does not exist"):
		return result.Fail("its path is not in the repository; Argo CD says: "+complaint,
			"Correct the app's path or revision, or push the folder; `keelson check --live` tries them.")
	case complaint != "":
		return result.Fail("Argo CD says: "+complaint, look)
	case sync.Status == "":
		return result.Fail("Argo CD has not looked at it", "See whether the application controller runs: `kubectl -n argocd get pods`.")
	case sync.Status == "OutOfSync" && app.Spec.SyncPolicy.Automated == nil:
		return result.Warn("is OutOfSync, and autoSync is off", "Sync it in Argo CD.")
	case sync.Status != "Synced":
		return result.Fail("is "+sync.Status, look)
	case health.Status == "Degraded" || health.Status == "Missing" || health.Status == "Unknown":
		return result.Warn(fmt.Sprintf("is Synced, but %s %s", health.Status, health.Message), look)
	}
	return result.OK(fmt.Sprintf("Synced to %.12s", cmp.Or(sync.Revision, "Git")))
}
