package pulumicli

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"

	"github.com/keelson/keelson/stacks/config"
)

// InProject reports whether Dir is a project's folder, or below one.
func (s Stack) InProject() bool {
	dir, _ := filepath.Abs(s.Dir)
	projectFile, err := workspace.DetectProjectPathFrom(dir)
	return err == nil && projectFile != ""
}

// EnsureEmpty creates the stack without selecting it, or accepts an existing one that has no resources.
func (s Stack) EnsureEmpty(ctx context.Context, secretsProvider string) error {
	exported, err := s.run(ctx, "stack", "export")
	if err != nil {
		// If the cause was not a missing stack, this call fails for the same reason.
		args := []string{"stack", "init", "--no-select"}
		if secretsProvider != "" {
			args = append(args, "--secrets-provider="+secretsProvider)
		}
		_, err := s.run(ctx, args...)
		return err
	}
	var state struct {
		Deployment struct{ Resources []json.RawMessage }
	}
	if err := json.Unmarshal(exported, &state); err != nil {
		return fmt.Errorf("reading what `pulumi stack export` printed: %w", err)
	}
	if len(state.Deployment.Resources) > 0 {
		return fmt.Errorf("the stack %s exists and has resources, which a new stack file would replace; choose another --stack", s.Name)
	}
	if secretsProvider != "" {
		_, err = s.run(ctx, "stack", "change-secrets-provider", secretsProvider)
	}
	return err
}

// SetSecret has Pulumi encrypt a value into the stack's file. The value is passed on standard input, where no other process sees it.
func (s Stack) SetSecret(ctx context.Context, key string, value config.Secret) error {
	// Pulumi drops one final line break.
	_, err := s.runWith(ctx, strings.NewReader(string(value)+"\n"), "config", "set", "--secret", "--path", key)
	return err
}
