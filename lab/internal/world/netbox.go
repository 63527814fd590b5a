package world

import (
	"context"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/keelson/keelson/lab/internal/netboxadmin"
	"github.com/keelson/keelson/lab/internal/run"
	"github.com/keelson/keelson/lab/internal/tools"
	"github.com/keelson/keelson/stacks/config"
)

const netboxAddress = tools.MirrorAddress + ":8000"

// NetBoxURL is the URL of the lab's NetBox, real or stand-in.
const NetBoxURL = "http://" + netboxAddress

var (
	//go:embed netbox.sh
	netboxScript string
	//go:embed netboxusers.py
	netboxUsers string
)

// bootNetBox starts NetBox with the stack file's prefix. It accepts only the token that the file had at that first start.
// Its records last until `down`.
func (w *World) bootNetBox(ctx context.Context, cfg *config.Config) error {
	section := cfg.NetBox
	if section == nil {
		return nil
	}
	admin, log := netboxadmin.Admin{URL: NetBoxURL}, w.Path("netbox", "log")
	if !answers(netboxAddress) {
		server := exec.Command(filepath.Join(w.Tools.Built, "netbox"), netboxAddress)
		if w.Needs.RealNetBox {
			server = exec.Command("bash", "-c", netboxScript, "bash", w.Tools.NetBox.Root, w.Tools.NetBox.Path, w.Path("netbox"), netboxAddress, netboxUsers)
		}
		server.Env = append(os.Environ(), "ADMIN_TOKEN="+netboxadmin.Token, "STACK_TOKEN="+string(section.Token))
		if err := os.MkdirAll(w.Path("netbox"), 0o700); err != nil {
			return err
		}
		if err := run.Daemon(server, log); err != nil {
			return err
		}
		if err := run.Await(ctx, "NetBox", log, 5*time.Minute, func() bool { return answers(netboxAddress) }); err != nil {
			return err
		}
	}
	if err := admin.EnsurePrefix(ctx, section.Prefix, section.VRF); err != nil {
		return fmt.Errorf("adding the prefix to NetBox: %w", err)
	}
	return nil
}
