package main

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	"github.com/keelson/keelson/internal/yamltext"
)

const (
	seed = "/var/lib/cloud/seed/nocloud/"
	// The stand-in simulates an image that has the agent by installing it at first boot.
	withAgent = "packages: [qemu-guest-agent]\nruncmd: [[systemctl, start, qemu-guest-agent]]\n"
)

// userData has the same fields as the user data that Proxmox VE generates.
type userData struct {
	Hostname       string   `json:"hostname"`
	ManageEtcHosts bool     `json:"manage_etc_hosts"`
	User           string   `json:"user,omitempty"`
	DisableRoot    bool     `json:"disable_root"`
	Password       string   `json:"password,omitempty"`
	Keys           []string `json:"ssh_authorized_keys,omitempty"`
	Chpasswd       struct {
		Expire bool `json:"expire"`
	} `json:"chpasswd"`
	Users          []string `json:"users,omitempty"`
	PackageUpgrade bool     `json:"package_upgrade"`
}

func (c *cluster) userData(node, name string, init initialization) (string, error) {
	if init.UserDataFileID != "" {
		return c.readFile(node, init.UserDataFileID)
	}
	login := cmp.Or(init.UserAccount, &account{})
	data := userData{Hostname: name, ManageEtcHosts: true, User: login.Username, Password: login.Password, Keys: login.Keys, PackageUpgrade: true}
	if data.DisableRoot = login.Username != "root"; data.DisableRoot {
		data.Users = []string{"default"}
	}
	text, err := yamltext.Marshal(data)
	return "#cloud-config\n" + text, err
}

// startVM regenerates the cloud-init drive, as Proxmox VE does. So the snippets must exist at every start.
func (c *cluster) startVM(ctx context.Context, g guest) error {
	in := g.VM
	if err := c.requireOnGuest(g.ID, "VM.PowerMgmt"); err != nil {
		return err
	}
	if in.CPU.Hotplugged > in.CPU.Cores {
		return errors.New("start failed: maxcpus must be equal to or greater than smp")
	}
	if in.CDROM.FileID == "" {
		return errors.New("start failed: the host has no physical CD drive")
	}
	if err := c.claimDevices(g); err != nil {
		return err
	}
	host, init := c.host(g), *cmp.Or(in.Initialization, &initialization{})
	if g.MissesIDE && strings.HasPrefix(init.Interface, "ide") {
		init = initialization{}
	}
	user, err := c.userData(g.Node, in.Name, init)
	vendor := ""
	if err == nil && init.VendorDataFileID != "" {
		vendor, err = c.readFile(g.Node, init.VendorDataFileID)
	}
	if err != nil {
		return err
	}
	// The stand-in writes its own network file, as netplan needs udev, which a container lacks.
	image := "network: {config: disabled}\n"
	if g.HasAgent {
		image += withAgent
	}
	if err := errors.Join(
		address(ctx, host, init, len(in.NetworkDevices)),
		host.AddFile(seed+"user-data", user, 0o600),
		host.AddFile(seed+"vendor-data", vendor, 0o600),
		host.AddFile(seed+"meta-data", fmt.Sprintf("instance-id: i%.20x\n", sha256.Sum256(fmt.Append(nil, user, init.IPConfigs, init.DNS, len(in.NetworkDevices)))), 0o600),
		host.AddFile("/etc/cloud/cloud.cfg.d/95-image.cfg", image, 0o644),
		addFile(host, "qemu-guest-agent.service", "/etc/systemd/system/qemu-guest-agent.service"),
		enableService(host, "multi-user", "qemu-guest-agent"),
		addFile(host, "cni.conf", "/etc/systemd/system/k3s.service.d/cni.conf"),
		addFile(host, "cni.conf", "/etc/systemd/system/k3s-agent.service.d/cni.conf"),
	); err != nil {
		return err
	}
	return host.Start(ctx, "localhost")
}
