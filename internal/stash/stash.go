// Package stash stores secrets that the program generates once, in the stack's state.
package stash

import (
	"fmt"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

// Secrets is a set of named values in a Stash, which is built into the engine and so needs no plugin.
type Secrets struct {
	*pulumi.Stash
}

// NewSecrets stores the candidates on the first run. Later runs ignore their candidates, and get the stored values.
func NewSecrets(ctx *pulumi.Context, name string, candidates map[string]string, opts ...pulumi.ResourceOption) (*Secrets, error) {
	stored, err := pulumi.NewStash(ctx, name, &pulumi.StashArgs{Input: pulumi.ToSecret(pulumi.ToStringMap(candidates))},
		append([]pulumi.ResourceOption{
			pulumi.IgnoreChanges([]string{"input"}),
			pulumi.AdditionalSecretOutputs([]string{"input", "output"}),
		}, opts...)...)
	if err != nil {
		return nil, fmt.Errorf("registering %s: %w", name, err)
	}
	return &Secrets{stored}, nil
}

// Get returns one value. It waits for the ID too, so that a first preview shows nothing that differs from run to run.
func (s *Secrets) Get(name string) pulumi.StringOutput {
	return pulumi.All(s.Output, s.ID()).ApplyT(func(all []any) (string, error) {
		values, _ := all[0].(map[string]any)
		value, ok := values[name].(string)
		if !ok {
			return "", fmt.Errorf("the state has lost the stack's %s secret; restore the state from a backup", name)
		}
		return value, nil
	}).(pulumi.StringOutput)
}
