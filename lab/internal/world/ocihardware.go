package world

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"github.com/keelson/keelson/lab/internal/run"
)

var (
	//go:embed ociimage.yaml
	ociImageSettings string
	//go:embed ociimage.rules
	ociImageFirewall string
)

// BytesPerGiB scales the volumes that the stand-ins for Oracle Cloud and Proxmox VE make, so that checking one for data is quick.
const BytesPerGiB = 2 << 20

// Datacenter is the hardware behind the simulator of Oracle Cloud. Hosts are the IDs of containers.
type Datacenter struct{ *World }

// Launch boots a host that Rewire has connected. A host that exists already gets a fresh system disk.
func (d Datacenter) Launch(ctx context.Context, host, hostname, userData, keys string) error {
	c := d.Container(host)
	if c.Exists() {
		if err := cmp.Or(c.PowerOff(ctx), syscall.Unmount(c.Root(), syscall.MNT_DETACH), os.RemoveAll(c.path("upper"))); err != nil {
			return err
		}
	}
	metaData, err := json.Marshal(map[string]any{"instance-id": host, "local-hostname": hostname, "public-keys": strings.Split(keys, "\n")})
	if err := errors.Join(err,
		c.AddFile("/var/lib/cloud/seed/nocloud/meta-data", string(metaData), 0o600),
		c.AddFile("/var/lib/cloud/seed/nocloud/user-data", userData, 0o600),
		c.AddFile("/etc/cloud/cloud.cfg.d/95-oracle.cfg", ociImageSettings, 0o644),
		c.AddFile("/etc/oracle.rules", ociImageFirewall, 0o644),
	); err != nil {
		return err
	}
	return c.Start(ctx, hostname)
}

// Stop powers a host off.
func (d Datacenter) Stop(ctx context.Context, host string) error {
	return d.Container(host).PowerOff(ctx)
}

// Restart takes a host down, if it runs, and up again.
func (d Datacenter) Restart(ctx context.Context, host string) error {
	c := d.Container(host)
	return cmp.Or(c.PowerOff(ctx), c.Start(ctx, host))
}

// Terminate removes an instance or a balancer, with its interface.
func (d Datacenter) Terminate(ctx context.Context, host string) error {
	return d.Container(host).Remove(ctx)
}

func (d Datacenter) volumeFile(volume string) string { return d.Path("oci", volume+".img") }

// SizeVolume creates a blank volume, or grows one.
func (d Datacenter) SizeVolume(ctx context.Context, volume string, gigabytes int) error {
	image, size := d.volumeFile(volume), int64(gigabytes)*BytesPerGiB
	if !run.Exists(image) {
		return cmp.Or(run.WriteFile(image, "", 0o600), os.Truncate(image, size))
	}
	loops, err := run.Output(exec.CommandContext(ctx, "losetup", "--noheadings", "--output", "NAME", "--associated", image))
	err = cmp.Or(err, os.Truncate(image, size))
	for _, loop := range strings.Fields(loops) {
		err = cmp.Or(err, run.Quietly(ctx, "losetup", "--set-capacity", loop))
	}
	return err
}

// DeleteVolume destroys a volume's data.
func (d Datacenter) DeleteVolume(volume string) error { return os.Remove(d.volumeFile(volume)) }

// Attach makes a volume a device of a host.
func (d Datacenter) Attach(ctx context.Context, host, device, volume string) error {
	return d.Container(host).Attach(ctx, device, d.volumeFile(volume))
}

// Detach takes a device away.
func (d Datacenter) Detach(host, device string) error { return d.Container(host).Detach(device) }

// StartBalancer runs this executable, with the arguments, behind the interface that Rewire has made for a host.
func (d Datacenter) StartBalancer(host string, args ...string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	command := exec.Command("ip", append([]string{"netns", "exec", d.Container(host).Namespace(), self}, args...)...)
	return run.Daemon(command, d.Path("oci", host+".log"))
}
