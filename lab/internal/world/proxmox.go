package world

import (
	"cmp"
	"context"
	"os"

	"github.com/keelson/keelson/lab/internal/stackfile"
	"github.com/keelson/keelson/stacks/config"
)

func (w *World) redirectProxmox(*stackfile.File, *config.Config) {}

func (w *World) prepareProxmox(*config.Config) error { return nil }

func (w *World) bootProxmox(context.Context, *config.Config) error { return nil }

const madeUpToken = "lab@pve!lab=made-up-token"

// ProxmoxEnv returns this process's PROXMOX_VE_* variables, with made-up values for the credentials.
func ProxmoxEnv() (variables []string) {
	madeUp := map[string]string{"API_TOKEN": madeUpToken, "PASSWORD": "made-up-password"}
	for _, name := range []string{"ENDPOINT", "INSECURE", "USERNAME", "PASSWORD", "API_TOKEN"} {
		if value := os.Getenv("PROXMOX_VE_" + name); value != "" {
			variables = append(variables, "PROXMOX_VE_"+name+"="+cmp.Or(madeUp[name], value))
		}
	}
	return variables
}
