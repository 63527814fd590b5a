package stacks

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/stacks/config"
	"github.com/keelson/keelson/stacks/internal/changes"
)

// loadConfig returns the validated config, and the record of it that the next update compares its own with.
func loadConfig(ctx *pulumi.Context) (*config.Config, *changes.Record, error) {
	source, err := readSource(ctx)
	if err != nil {
		return nil, nil, err
	}
	cfg, report := config.Load(source)
	for _, warning := range report.Warnings {
		if err := ctx.Log.Warn(warning.String(), nil); err != nil {
			return nil, nil, fmt.Errorf("reporting a warning: %w", err)
		}
	}
	if err := report.Err(); err != nil {
		return nil, nil, err
	}
	// The file shows which values are encrypted. If it cannot be read, each value in a section with a secret counts as one.
	file, _ := config.ReadSource(filepath.Join(source.ProjectDir, source.FileName))
	return cfg, changes.NewRecord(cfg, source, file.Values), nil
}

func readSource(ctx *pulumi.Context) (config.Source, error) {
	source := config.Source{Stack: ctx.Stack(), Values: map[string]string{}, ProjectDir: ctx.RootDirectory(), Getenv: os.Getenv}
	// The context cannot list its keys, so misspelt ones are found only in the environment.
	if all := os.Getenv(pulumi.EnvConfig); all != "" {
		if err := json.Unmarshal([]byte(all), &source.Values); err != nil {
			// The parser's error may quote a secret.
			return source, fmt.Errorf("%s is not the JSON that Pulumi writes; unset it", pulumi.EnvConfig)
		}
	}
	for _, key := range config.Keys() {
		if value, ok := ctx.GetConfig(key); ok {
			source.Values[key] = value
		}
		if ctx.IsConfigSecret(key) {
			source.SecretKeys = append(source.SecretKeys, key)
		}
	}
	name := config.FileOf(ctx.RootDirectory(), ctx.Stack())
	content, err := config.ReadFile(filepath.Join(ctx.RootDirectory(), name))
	// A stack whose settings live elsewhere has no file, which config.Load allows for.
	if err == nil {
		source.FileName, source.File = name, content
	}
	return source, nil
}
