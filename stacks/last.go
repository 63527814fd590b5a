package stacks

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/stacks/config"
	"github.com/keelson/keelson/stacks/outputs"
)

// readLastOutputs returns what the stack's last complete `up` exported; nothing, for a new stack.
// After a failed `up` it lags behind the hosts, so it may decide order and early refusals, and nothing that destroys.
func readLastOutputs(ctx *pulumi.Context) (outputs.Outputs, error) {
	var last outputs.Outputs
	reference, err := pulumi.NewStackReference(ctx, "last-outputs", &pulumi.StackReferenceArgs{
		Name: pulumi.String(ctx.Organization() + "/" + ctx.Project() + "/" + ctx.Stack()),
	})
	if err != nil {
		return last, fmt.Errorf("reading the stack's last outputs: %w", err)
	}
	values := map[string]any{}
	for _, name := range []string{"schemaVersion", "nodes", "leadServer", "argocd", "sshPrivateKey"} {
		details, err := reference.GetOutputDetails(name)
		if err != nil {
			return last, fmt.Errorf("reading the stack's last outputs: %w", err)
		}
		if values[name] = details.Value; details.SecretValue != nil {
			values[name] = details.SecretValue
		}
	}
	encoded, err := json.Marshal(values)
	if err = cmp.Or(err, json.Unmarshal(encoded, &last)); err != nil {
		return last, fmt.Errorf("reading the stack's last outputs: %w", err)
	}
	return last, nil
}

// checkTransition refuses a stack file that is valid in itself, but cannot follow the last one.
func checkTransition(cfg *config.Config, last outputs.Outputs) error {
	if last.SchemaVersion > outputs.SchemaVersion {
		return fmt.Errorf("a newer Keelson (output schema %d) has run this stack; use that one", last.SchemaVersion)
	}
	if last.ArgoCD != nil && last.ArgoCD.ManagedByGit && cfg.ArgoCD != nil && !cfg.ArgoCD.ManagedByGit {
		return errors.New("keelson:argocd.managedByGit: is false, but the release has been handed over to Git, " +
			"and Helm would now undo what Git has applied; set it back to true")
	}
	return nil
}
