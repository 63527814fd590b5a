package world

import (
	"context"

	"github.com/keelson/keelson/lab/internal/stackfile"
	"github.com/keelson/keelson/stacks/config"
)

func (w *World) redirectOCI(*stackfile.File, *config.Config) {}

func (w *World) prepareOCI(*config.Config) error { return nil }

func (w *World) bootOCI(context.Context, *config.Config) error { return nil }
