package stacks

import (
	"encoding/json"
	"fmt"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/internal/stackstate"
	"github.com/keelson/keelson/stacks/outputs"
)

// readLastOutputs returns what the stack's last complete `up` exported; nothing, for a new stack.
// After a failed `up` it lags behind the hosts, so nothing that destroys may depend on it.
func readLastOutputs(ctx *pulumi.Context) (outputs.Outputs, error) {
	var last outputs.Outputs
	all, err := stackstate.Outputs(ctx)
	if err != nil {
		return last, err
	}
	values := map[string]any{}
	for _, name := range []string{
		"schemaVersion", "nodes", "addons", "argocd", "kubeconfigExpires", "record", "sshPrivateKey", "k3sVersion", "vip", "appliedSettings",
	} {
		values[name] = all[name]
	}
	encoded, err := json.Marshal(values)
	if err == nil {
		err = json.Unmarshal(encoded, &last)
	}
	if err != nil {
		return last, fmt.Errorf("reading the stack's last outputs: %w", err)
	}
	return last, nil
}
