package verify

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/keelson/keelson/stacks/config"
)

func TestAddonsAndManifestsAreLookedFor(t *testing.T) {
	const (
		records = "/api/v1/namespaces/default/secrets?labelSelector=owner%3Dhelm%2Cstatus%21%3Dsuperseded%2Cname%3Dcni"
		widgets = "/apis/example.com/v1/widgets?fieldSelector=metadata.name%3Da"
		sets    = "/apis/argoproj.io/v1alpha1/namespaces/argocd/applicationsets?fieldSelector=metadata.name%3Da"
	)
	one := func(apiVersion, kind string) []map[string]any {
		return []map[string]any{{"apiVersion": apiVersion, "kind": kind, "metadata": map[string]any{"name": "a"}}}
	}
	checked := func(path, body string) (faults []string) {
		answers := map[string]string{
			"/apis/example.com/v1":       `{"resources": [{"name": "widgets/status", "kind": "Widget"}, {"name": "widgets", "kind": "Widget"}]}`,
			"/apis/argoproj.io/v1alpha1": `{"resources": [{"name": "applicationsets", "kind": "ApplicationSet", "namespaced": true}]}`,
			records:                      `{"items": [{"metadata": {"labels": {"version": "10", "status": "deployed"}}}, {"metadata": {"labels": {"version": "9", "status": "failed"}}}]}`,
			widgets:                      `{"items": [{"status": "of any shape"}]}`,
			sets:                         `{"items": [{"status": {"conditions": [{"type": "ErrorOccurred", "status": "False"}]}}]}`,
		}
		answers[path] = body
		o := healthy()
		o.cfg.ArgoCD.Apps["root"] = config.App{Parsed: new(one("argoproj.io/v1alpha1", "ApplicationSet"))}
		o.cfg.Addons = map[string]config.Addon{
			"cni": {Chart: &config.AddonChart{}, Release: "cni"}, "own": {Objects: one("example.com/v1", "Widget")}, "gits": {ManagedByGit: true},
		}
		o.readDeployed(func(path string) ([]byte, error) {
			if answers[path] == "" {
				return nil, errors.New("404 Not Found")
			}
			return []byte(answers[path]), nil
		})
		for _, result := range append(o.checkAddons(), o.checkApps()...) {
			if result.Status != "ok" {
				faults = append(faults, result.Subject+": "+result.Detail)
			}
		}
		return faults
	}
	assert.Empty(t, checked("", ""))
	for wanted, answer := range map[string][2]string{
		"cni: Helm has no record of its release":              {records, `{}`},
		"cni: its release is failed":                          {records, `{"items": [{"metadata": {"labels": {"status": "failed"}}}]}`},
		"own: lacks the Widget a":                             {widgets, `{}`},
		"own: the Widget a cannot be read: 404 Not Found":     {widgets, ""},
		"root: Argo CD has not reconciled its ApplicationSet": {sets, `{"items": [{}]}`},
		"root: Argo CD says: no repository":                   {sets, `{"items": [{"status": {"conditions": [{"type": "ErrorOccurred", "status": "True", "message": "no repository"}]}}]}`},
	} {
		assert.Equal(t, []string{wanted}, checked(answer[0], answer[1]))
	}
}
