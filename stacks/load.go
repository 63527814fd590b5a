package stacks

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/stacks/config"
)

func loadConfig(ctx *pulumi.Context) (*config.Config, error) {
	source := config.Source{
		Stack:             ctx.Stack(),
		Values:            map[string]string{},
		LibvirtDefaultURI: os.Getenv("LIBVIRT_DEFAULT_URI"),
		Getenv:            os.Getenv,
	}
	// The context answers only for keys that are asked for; the environment also has the misspelt ones.
	if all := os.Getenv(pulumi.EnvConfig); all != "" && json.Unmarshal([]byte(all), &source.Values) != nil {
		return nil, fmt.Errorf("%s is not the JSON that Pulumi writes; unset it", pulumi.EnvConfig)
	}
	for _, key := range config.Keys() {
		if value, ok := ctx.GetConfig(key); ok {
			source.Values[key] = value
		}
		if ctx.IsConfigSecret(key) {
			source.SecretKeys = append(source.SecretKeys, key)
		}
	}
	source.FileName, source.File = findStackFile(ctx)

	cfg, report := config.Load(source)
	for _, warning := range report.Warnings {
		if err := ctx.Log.Warn(warning.String(), nil); err != nil {
			return nil, fmt.Errorf("reporting a warning: %w", err)
		}
	}
	return cfg, report.Err()
}

// findStackFile returns nothing where the stack has no file in the usual place, which config.Load allows for.
func findStackFile(ctx *pulumi.Context) (name string, content []byte) {
	root, folder := ctx.RootDirectory(), ""
	if project, err := workspace.LoadProject(filepath.Join(root, "Pulumi.yaml")); err == nil {
		folder = project.StackConfigDir
	}
	name = filepath.Join(folder, "Pulumi."+ctx.Stack()+".yaml")
	content, err := config.ReadFile(filepath.Join(root, name))
	if err != nil {
		return "", nil
	}
	return name, content
}
