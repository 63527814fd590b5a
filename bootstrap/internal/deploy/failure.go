package deploy

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/internal/kubeconfig"
)

// diagnosisTimeout bounds the API calls that follow a failure.
const diagnosisTimeout = 20 * time.Second

// errUnreadableKubeconfig replaces the parser's error, which might quote a key.
var errUnreadableKubeconfig = errors.New("the kubeconfig does not have one cluster and one user")

func failureHookName(component string) string { return component + "-failed" }

// FailureHook logs why the pods of a failed resource do not run, since Helm reports only a timeout.
// podsOf describes those pods and returns their namespace, or "" for a resource without pods.
func (t *Target) FailureHook(podsOf func(*pulumi.ErrorHookArgs) (subject, namespace string)) (pulumi.ResourceOption, error) {
	// It returns no error, which the engine would show in place of Helm's.
	hook, err := t.ctx.RegisterErrorHook(failureHookName(t.name), func(failure *pulumi.ErrorHookArgs) (retry bool, _ error) {
		subject, namespace := podsOf(failure)
		if failure.FailedOperation == "delete" || t.ctx.DryRun() || namespace == "" {
			return false, nil
		}
		if explanation := t.explainFailure(subject, namespace); explanation != "" {
			_ = t.ctx.Log.Error(explanation, &pulumi.LogArgs{Resource: t.component})
		}
		return false, nil
	})
	if err != nil {
		return nil, fmt.Errorf("registering a hook: %w", err)
	}
	return pulumi.ResourceHooks(&pulumi.ResourceHookBinding{OnError: []*pulumi.ErrorHook{hook}}), nil
}

// NoFailureHook registers an empty hook for a component that the program no longer has. The state still names that hook.
func NoFailureHook(ctx *pulumi.Context, component string) error {
	_, err := ctx.RegisterErrorHook(failureHookName(component), func(*pulumi.ErrorHookArgs) (retry bool, _ error) { return false, nil })
	return err
}

func (t *Target) explainFailure(subject, namespace string) string {
	hint := "See `kubectl -n " + namespace + " describe pods`, and `logs --previous` for a container that has crashed."
	ctx, cancel := context.WithTimeout(t.ctx.Context(), diagnosisTimeout)
	defer cancel()
	text, _ := Await[string](t.ctx, t.cluster.Kubeconfig.ToStringOutput())
	view, err := observe(ctx, text, namespace)
	if err != nil {
		return fmt.Sprintf("The Kubernetes API has failed with %q. %s could not be checked.\n%s", withoutCredentials(err.Error()), subject, hint)
	}
	causes := view.causes()
	if len(causes) == 0 {
		return ""
	}
	return fmt.Sprintf("%s do not run:\n  %s\n%s", subject, strings.Join(causes, "\n  "), hint)
}

func observe(ctx context.Context, kubeconfigText, namespace string) (observations, error) {
	var view observations
	admin, err := kubeconfig.Parse(kubeconfigText)
	if err != nil {
		return view, errUnreadableKubeconfig
	}
	list := func(path string, items any) error {
		body, err := admin.Get(ctx, path)
		if err != nil {
			return err
		}
		return json.Unmarshal(body, &struct{ Items any }{items})
	}
	inNamespace := "/api/v1/namespaces/" + namespace
	if err := list(inNamespace+"/pods", &view.pods); err != nil {
		return view, err
	}
	// These only add to what the pods say.
	_ = list(inNamespace+"/events?fieldSelector=type%3DWarning", &view.events)
	_ = list("/api/v1/nodes", &view.nodes)
	return view, nil
}
