package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/keelson/keelson/internal/pluginkit"
	"github.com/keelson/keelson/lab/internal/run"
)

type mountPoint struct {
	Volume          string `json:"volume"`
	Path            string `json:"path"`
	Size            string `json:"size,omitempty"`
	Backup          *bool  `json:"backup,omitempty"`
	Replicate       *bool  `json:"replicate,omitempty"`
	PathInDatastore string `json:"pathInDatastore,omitempty"`
}

// setup holds the inputs whose change restarts a container.
type setup struct {
	Memory            memory         `json:"memory,omitzero"`
	MountPoints       []mountPoint   `json:"mountPoints,omitempty"`
	NetworkInterfaces []*card        `json:"networkInterfaces,omitzero"`
	Initialization    initialization `json:"initialization,omitzero"`
}

type container struct {
	setup
	placement
	NodeName      string `json:"nodeName"`
	VMID          int    `json:"vmId"`
	Description   string `json:"description,omitempty"`
	Unprivileged  bool   `json:"unprivileged,omitempty"`
	Started       *bool  `json:"started,omitempty"`
	StartOnBoot   *bool  `json:"startOnBoot,omitempty"`
	TimeoutDelete int    `json:"timeoutDelete,omitempty"`
	Disk          struct {
		DatastoreID string `json:"datastoreId,omitempty"`
		Size        int    `json:"size,omitempty"`
		ACL         bool   `json:"acl,omitempty"`
		Replicate   bool   `json:"replicate,omitempty"`
	} `json:"disk,omitzero"`
	CPU             cpu `json:"cpu,omitzero"`
	OperatingSystem struct {
		TemplateFileID string `json:"templateFileId"`
		Type           string `json:"type,omitempty"`
	} `json:"operatingSystem"`
	Features struct {
		Nesting bool `json:"nesting,omitempty"`
		Keyctl  bool `json:"keyctl,omitempty"`
	} `json:"features,omitzero"`
}

func containerResource(s settings) pluginkit.Type {
	replaces := []string{
		"vmId", "nodeName", "poolId", "unprivileged", "disk.datastoreId", "operatingSystem.templateFileId", "mountPoints",
		"initialization.userAccount", "initialization.userAccount.password",
	}
	for i := range 32 {
		for _, path := range []string{"mountPoints[%d]", "mountPoints[%d].size", "initialization.userAccount.keys[%d]"} {
			replaces = append(replaces, fmt.Sprintf(path, i))
		}
	}
	return operations[container, container]{
		create: (*cluster).createContainer,
		read:   (*cluster).readContainer,
		update: (*cluster).updateContainer,
		delete: func(c *cluster, ctx context.Context, old container) error { return c.destroy(ctx, old.VMID) },
	}.on(s, pluginkit.Resource[container, container]{
		Replaces:   replaces,
		Defaults:   (*container).fillDefaults,
		CreateOnly: []string{"mountPoints[*].volume", "mountPoints[*].pathInDatastore"},
	})
}

func (c *cluster) checkContainer(in container) error {
	switch features := in.Features; {
	case slices.Contains(in.NetworkInterfaces, nil):
		return errors.New("Null value found in list value") //nolint:staticcheck // The plugin's own words.
	case c.isRoot:
	case !in.Unprivileged && (features.Nesting || features.Keyctl):
		return errors.New("HTTP 403: changing feature flags for privileged container is only allowed for root@pam")
	case features.Keyctl:
		return errors.New("HTTP 403: changing feature flags (except nesting) is only allowed for root@pam")
	}
	if template := in.OperatingSystem.TemplateFileID; !slices.Contains(c.ContainerTemplates, template) {
		if _, err := c.readFile(in.NodeName, template); err != nil {
			return err
		}
	}
	return cmp.Or(c.checkPool(in.PoolID), c.checkNew(in.NodeName, in.VMID))
}

func (c *cluster) createContainer(ctx context.Context, in container) (string, container, error) {
	g := guest{ID: in.VMID, Node: in.NodeName, Container: true}
	g.VM.PoolID = in.PoolID
	if err := cmp.Or(c.checkContainer(in), c.place(&g.VM.placement, placement{}, in.placement)); err != nil {
		return "", in, err
	}
	if err := c.whileLocked(in.Disk.DatastoreID, func() error {
		return cmp.Or(c.allocateMounts(g, in.MountPoints), c.configure(g, in), c.save(g))
	}); err != nil {
		return "", in, err
	}
	if unlessOff(in.Started) {
		if err := c.startContainer(ctx, g, in); err != nil {
			return strconv.Itoa(g.ID), in, pluginkit.Partial(err)
		}
	}
	state, err := c.readContainer(ctx, in)
	return strconv.Itoa(g.ID), state, err
}

// allocateMounts makes a volume for each mount point that names only a storage.
func (c *cluster) allocateMounts(g guest, mounts []mountPoint) error {
	for i := range mounts {
		mount := &mounts[i]
		if !strings.Contains(mount.Volume, ":") {
			if err := c.checkStorage(mount.Volume, c.DiskStorages); err != nil {
				return err
			}
			mount.Volume += fmt.Sprintf(":subvol-%d-disk-%d", g.ID, i+1)
			if err := os.MkdirAll(c.volume(mount.Volume), 0o755); err != nil {
				return err
			}
		}
		if mount.PathInDatastore = mount.Volume; !run.Exists(c.volume(mount.Volume)) {
			return fmt.Errorf("volume '%s' does not exist", mount.Volume)
		}
	}
	return nil
}

// configure writes the container's file in /etc/pve/lxc, and sets up the channel through which pct controls it.
func (c *cluster) configure(g guest, in container) error {
	dir, err := c.world.ProxmoxHostDir(g.Node)
	digit := map[bool]int{true: 1}
	conf := fmt.Sprintf("features: keyctl=%d,nesting=%d\nunprivileged: %d\n", digit[in.Features.Keyctl], digit[in.Features.Nesting], digit[in.Unprivileged])
	own := fmt.Sprintf("%s/lxc/%d", dir, g.ID)
	return cmp.Or(err,
		run.WriteFile(fmt.Sprintf("%s/conf/%d.conf", dir, g.ID), conf, 0o640),
		run.WriteFile(own+"/id", strconv.Itoa(g.ID), 0o644),
		syscall.Mkfifo(own+"/control", 0o600))
}

func (c *cluster) startContainer(ctx context.Context, g guest, in container) error {
	host := c.host(g)
	dir, err := c.world.ProxmoxHostDir(g.Node)
	// An overlay needs a real filesystem, which the container's own root is not.
	rancher := c.volume(fmt.Sprintf("%s:subvol-%d-disk-0", in.Disk.DatastoreID, g.ID))
	binds := []string{
		fmt.Sprintf("--bind=%s/lxc/%d:/opt/lxc", dir, g.ID), "--bind-ro=" + dir + "/conf:/opt/pve", "--bind-ro=" + dir + "/kernel:/opt/kernel",
		"--bind=" + rancher + ":/var/lib/rancher",
	}
	for _, mount := range in.MountPoints {
		binds = append(binds, "--bind="+c.volume(mount.Volume)+":"+mount.Path)
	}
	if configs := in.Initialization.IPConfigs; len(configs) > 0 && configs[0].IPv4.Address != "dhcp" {
		g.StaticAddress, _, _ = strings.Cut(configs[0].IPv4.Address, "/")
	}
	if err := cmp.Or(err, c.connect(ctx, &g, in.NetworkInterfaces), c.save(g), os.MkdirAll(rancher, 0o755), host.SetOptions("lxc", binds...),
		addFile(host, "lxc.sh", "/usr/local/lib/lxc.sh"), addFile(host, "lxc.service", "/etc/systemd/system/lxc.service"), enableService(host, "sysinit", "lxc"),
		host.KeepRealISCSID(),
	); err != nil {
		return err
	}
	// For the default type, "unmanaged", Proxmox VE sets up nothing.
	if in.OperatingSystem.Type != "unmanaged" {
		login := cmp.Or(in.Initialization.UserAccount, &account{})
		if err := cmp.Or(address(ctx, host, in.Initialization, len(in.NetworkInterfaces)), host.Authorize("root", login.Keys)); err != nil {
			return err
		}
	}
	return host.Start(ctx, cmp.Or(in.Initialization.Hostname, fmt.Sprint("CT", g.ID)))
}

func (c *cluster) readContainer(_ context.Context, old container) (container, error) {
	g, err := c.guest(old.VMID)
	old.Started, old.NetworkInterfaces = new(c.host(g).Running()), readBack(old.NetworkInterfaces)
	// A container's pool is never read.
	old.Tags, old.Startup = g.VM.Tags, g.VM.Startup
	return old, err
}

func (c *cluster) updateContainer(ctx context.Context, old, in container) (container, error) {
	g, err := c.guest(in.VMID)
	if err != nil {
		return old, fmt.Errorf("container %d %v", in.VMID, err) //nolint:errorlint // Only a read may find it gone.
	}
	if err := c.place(&g.VM.placement, old.placement, in.placement); err != nil {
		return old, err
	}
	if err := c.save(g); err != nil {
		return old, err
	}
	for i := range min(len(in.MountPoints), len(old.MountPoints)) {
		in.MountPoints[i].Volume, in.MountPoints[i].PathInDatastore = old.MountPoints[i].Volume, old.MountPoints[i].Volume
	}
	if !unlessOff(in.Started) || !reflect.DeepEqual(old.setup, in.setup) {
		err = c.host(g).PowerOff(ctx)
	}
	if err == nil && unlessOff(in.Started) && !c.host(g).Running() {
		err = c.startContainer(ctx, g, in)
	}
	if err != nil {
		return old, err
	}
	return c.readContainer(ctx, in)
}
