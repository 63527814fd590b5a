// Package livecheck checks the credentials and external systems that a stack file needs, before anything is created. It changes nothing.
package livecheck

import (
	"context"
	"slices"
	"time"

	"github.com/keelson/keelson/cmd/keelson/internal/checklist"
	"github.com/keelson/keelson/stacks/config"
)

const loginTimeout = time.Minute

// providerCheck runs for every stack file, whether or not it uses the provider.
type providerCheck func(ctx context.Context, cfg *config.Config, scratch string) checklist.List

var providers = map[config.Provider]providerCheck{
	config.ProviderExisting: checkSSH,
	config.ProviderLibvirt:  func(ctx context.Context, cfg *config.Config, _ string) checklist.List { return checkLibvirt(ctx, cfg) },
	config.ProviderOCI:      func(_ context.Context, cfg *config.Config, _ string) checklist.List { return checkOCI(cfg) },
	config.ProviderProxmox:  func(ctx context.Context, cfg *config.Config, _ string) checklist.List { return checkProxmox(ctx, cfg) },
}

// Run checks credentials, SSH keys and root apps. Scratch is a private folder that the caller deletes afterwards.
func Run(ctx context.Context, cfg *config.Config, scratch string) checklist.List {
	results := checkNetBox(ctx, cfg)
	// Backwards, so that the providers' credentials come before the SSH key and the logins.
	for _, provider := range slices.Backward(config.Providers()) {
		results = append(results, providers[provider](ctx, cfg, scratch)...)
	}
	return append(results, checkApps(ctx, cfg, scratch)...)
}
