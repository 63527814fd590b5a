// Package livecheck tries what a stack file needs of the outside world, before anything is created. It changes nothing.
package livecheck

import (
	"context"
	"slices"
	"time"

	"github.com/keelson/keelson/internal/checklist"
	"github.com/keelson/keelson/stacks/config"
)

const loginTimeout = time.Minute

// Run checks credentials, SSH keys and root apps. Scratch is a private folder that the caller deletes afterwards.
func Run(ctx context.Context, cfg *config.Config, scratch string) checklist.List {
	return slices.Concat(checkOCI(cfg), checkProxmox(ctx, cfg), checkLibvirt(ctx, cfg), checkSSH(ctx, cfg, scratch), checkApps(ctx, cfg, scratch))
}
