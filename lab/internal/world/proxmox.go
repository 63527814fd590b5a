package world

import (
	"context"

	"github.com/keelson/keelson/lab/internal/stackfile"
	"github.com/keelson/keelson/stacks/config"
)

func (w *World) redirectProxmox(*stackfile.File, *config.Config) {}

func (w *World) prepareProxmox(*config.Config) error { return nil }

func (w *World) bootProxmox(context.Context, *config.Config) error { return nil }
