// Package stackref reads a Keelson stack's outputs from another Pulumi program.
// It stands apart from package outputs so that a program which only parses JSON needs no Pulumi SDK.
package stackref

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/stacks/outputs"
)

// Stack holds another stack's outputs.
type Stack struct {
	// Outputs are plain values, in a preview too, so they may decide the names and number of resources.
	// Its secret fields are empty.
	outputs.Outputs

	// These stay Pulumi secrets, and hide the empty fields of the same names.
	Kubeconfig, PrivateKubeconfig, ServerToken, AgentToken, SSHPrivateKey pulumi.StringOutput
}

// Read registers a reference to a stack, named as ORGANIZATION/PROJECT/STACK, and waits for its outputs.
// It fails with outputs.ErrNoSchema or outputs.ErrNewerSchema where they cannot be read.
func Read(ctx *pulumi.Context, stack string, opts ...pulumi.ResourceOption) (*Stack, error) {
	reference, err := pulumi.NewStackReference(ctx, stack, nil, opts...)
	if err != nil {
		return nil, fmt.Errorf("reading the stack %s: %w", stack, err)
	}
	s := &Stack{}
	secrets := map[string]*pulumi.StringOutput{
		"kubeconfig": &s.Kubeconfig, "privateKubeconfig": &s.PrivateKubeconfig,
		"serverToken": &s.ServerToken, "agentToken": &s.AgentToken, "sshPrivateKey": &s.SSHPrivateKey,
	}
	plain := map[string]any{}
	for field := range reflect.TypeFor[outputs.Outputs]().Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		details, err := reference.GetOutputDetails(name)
		if err != nil {
			return nil, fmt.Errorf("reading the stack %s: %w", stack, err)
		}
		target, isSecret := secrets[name]
		switch {
		case name == "formerServerTokens" || name == "appliedSettings":
			// These secrets serve only the stack's own restores and previews.
		case isSecret:
			text, _ := details.SecretValue.(string)
			*target = pulumi.ToSecret(pulumi.String(text)).(pulumi.StringOutput)
		case details.SecretValue != nil:
			return nil, fmt.Errorf("the output %s of the stack %s holds a secret, so it cannot be a plain value; read it with pulumi.StackReference", name, stack)
		default:
			plain[name] = details.Value
		}
	}
	text, err := json.Marshal(plain)
	if err == nil {
		s.Outputs, err = outputs.Parse(text)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the stack %s: %w", stack, err)
	}
	return s, nil
}
