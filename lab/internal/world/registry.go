package world

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"net/netip"
	"net/url"
	"os/exec"
	"path/filepath"
	"time"

	"golang.org/x/crypto/bcrypt"

	"github.com/keelson/keelson/lab/internal/run"
	"github.com/keelson/keelson/lab/standin"
	"github.com/keelson/keelson/stacks/config"
)

//go:embed registry.yaml
var registrySettings string

// bootRegistries starts the registry that stands for Docker Hub, and one for each mirror that the stack file gives as http://ADDRESS:PORT.
// All have the same images. Any other mirror cannot be reached, so containerd goes on to the next.
func (w *World) bootRegistries(ctx context.Context, cfg *config.Config) error {
	if w.Tools.Pods == "" {
		return nil
	}
	if err := w.startRegistry(ctx, netip.MustParseAddrPort(standin.Registry), nil); err != nil || cfg.K3s.Registries == nil {
		return err
	}
	for _, mirror := range cfg.K3s.Registries.Mirrors {
		for _, endpoint := range mirror.Endpoint {
			location, err := url.Parse(endpoint)
			if err != nil || location.Scheme != "http" {
				continue
			}
			address, err := netip.ParseAddrPort(location.Host)
			if err != nil || isNodeAddress(cfg, address.Addr()) {
				continue
			}
			if err := w.startRegistry(ctx, address, cfg.K3s.Registries.Configs[location.Host].Auth); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *World) startRegistry(ctx context.Context, address netip.AddrPort, login *config.RegistryAuth) error {
	dir := w.Path("registries", address.String())
	settings, passwords, log := dir+"/config.yaml", dir+"/htpasswd", dir+"/log"
	registry := exec.Command(filepath.Join(w.Tools.Pods, "docker-registry"), "serve", settings)
	registry.Env = []string{"REGISTRY_HTTP_ADDR=" + address.String(), "REGISTRY_STORAGE_FILESYSTEM_ROOTDIRECTORY=" + filepath.Join(w.Tools.Pods, "registry")}
	if login != nil && login.Username != "" {
		// A running registry reloads this file.
		hash, err := bcrypt.GenerateFromPassword([]byte(login.Password), bcrypt.MinCost)
		if err := cmp.Or(err, run.WriteFile(passwords, fmt.Sprintf("%s:%s\n", login.Username, hash), 0o600)); err != nil {
			return err
		}
		registry.Env = append(registry.Env, "REGISTRY_AUTH_HTPASSWD_REALM=lab", "REGISTRY_AUTH_HTPASSWD_PATH="+passwords)
	}
	if run.Exists(log) {
		return nil
	}
	if err := ip(ctx, "", fmt.Sprintf("address replace %s/32 dev lo", address.Addr())); err != nil {
		return err
	}
	if err := cmp.Or(run.WriteFile(settings, registrySettings, 0o600), run.Daemon(registry, log)); err != nil {
		return err
	}
	return run.Await(ctx, "the registry at "+address.String(), log, time.Minute, func() bool { return answers(address.String()) })
}
