package world

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/keelson/keelson/internal/libvirturi"
	"github.com/keelson/keelson/internal/shell"
	"github.com/keelson/keelson/lab/internal/run"
	"github.com/keelson/keelson/stacks/config"
)

//go:embed hypervisor.sh
var hypervisorScript string

const hypervisorNamespace = "hypervisor"

func remoteHypervisor(cfg *config.Config) (libvirturi.URI, bool) {
	if cfg.Libvirt == nil {
		return libvirturi.URI{}, false
	}
	uri, _ := libvirturi.Parse(cfg.Libvirt.URI)
	uri.User, uri.Port = cmp.Or(uri.User, "root"), cmp.Or(uri.Port, "22")
	return uri, uri.Host != ""
}

func (w *World) hypervisorRoot() string { return w.Path("hypervisor", "root") }

func (w *World) bootHypervisor(ctx context.Context, cfg *config.Config) error {
	if cfg.Libvirt == nil {
		return nil
	}
	if !run.Exists(w.Path("hypervisor")) {
		run.Say("starting libvirt")
		if err := w.startLibvirt(ctx, cfg); err != nil {
			return fmt.Errorf("starting libvirt: %w", err)
		}
	}
	if err := w.providePool(ctx, cfg.Libvirt); err != nil {
		return err
	}
	if network := cfg.Libvirt.Network; network.Bridge != "" {
		return w.provideBridge(ctx, cfg)
	} else if network.Name != "" {
		return w.provideNetwork(ctx, cfg)
	}
	return nil
}

func (w *World) startLibvirt(ctx context.Context, cfg *config.Config) error {
	dir, log := w.Path("hypervisor"), w.Path("hypervisor.log")
	virsh := "#!/bin/sh\nexec chroot " + shell.Quote(w.hypervisorRoot()) + " /usr/bin/virsh -c qemu:///system \"$@\"\n"
	if err := run.WriteFile(w.Path("bin", "virsh"), virsh, 0o755); err != nil {
		return err
	}
	command := run.Script(ctx, hypervisorScript, filepath.Join(w.Tools.Images, "hypervisor"), dir)
	remote, isRemote := remoteHypervisor(cfg)
	if isRemote {
		address, err := w.resolve(remote.Host, hypervisorAddress)
		keys := w.Path("hypervisor.keys")
		if err := errors.Join(err, lanOf(cfg, address).plug(ctx, hypervisorNamespace, address),
			run.WriteFile(keys, w.publicKey(hypervisorKey)+"\n"+w.publicKey(operatorKey)+"\n", 0o600)); err != nil {
			return err
		}
		args := append([]string{"--net=/run/netns/" + hypervisorNamespace}, command.Args...)
		command = exec.Command("nsenter", append(args, remote.User, remote.Port, keys)...)
	}
	if err := run.Daemon(command, log); err != nil {
		return err
	}
	if err := run.Await(ctx, "libvirt", log, 2*time.Minute, func() bool { return run.Quietly(ctx, "virsh", "version") == nil }); err != nil || !isRemote {
		return err
	}
	key, err := os.ReadFile(w.hypervisorRoot() + "/etc/ssh/ssh_host_ed25519_key.pub")
	port, _ := strconv.Atoi(remote.Port)
	return cmp.Or(err, w.trustHost(remote.Host, port, strings.TrimSpace(string(key))))
}

// providePool creates the stack file's storage pool. It skips "default", which a new hypervisor lacks, unless that must hold imageVolume.
func (w *World) providePool(ctx context.Context, section *config.Libvirt) error {
	if section.Pool == "default" && section.ImageVolume == "" || run.Quietly(ctx, "virsh", "pool-info", section.Pool) == nil {
		return nil
	}
	target := "/var/lib/libvirt/images/" + filepath.Base(section.Pool)
	err := os.MkdirAll(w.hypervisorRoot()+target, 0o755)
	if section.ImageVolume != "" {
		err = cmp.Or(err, run.Quietly(ctx, "cp", w.image(), filepath.Join(w.hypervisorRoot(), target, filepath.Base(section.ImageVolume))))
	}
	return cmp.Or(err, run.Quietly(ctx, "virsh", "pool-define-as", section.Pool, "dir", "--target", target), run.Quietly(ctx, "virsh", "pool-start", section.Pool))
}

// guestLAN returns the network that the guests' addresses lie in.
func guestLAN(cfg *config.Config) lan {
	inside := netip.MustParseAddr("192.168.122.2")
	for _, node := range cfg.NodesOn(config.ProviderLibvirt) {
		inside = cmp.Or(node.Address.IP, inside)
	}
	if cidr := cfg.Libvirt.Network.CIDR; cidr.IsValid() && !cidr.Contains(inside) {
		inside = cidr.Addr().Next().Next()
	}
	return lanOf(cfg, inside)
}

// dhcpRange returns a range of a LAN's addresses that contains no node's static address.
func dhcpRange(cfg *config.Config, l lan) (first, last netip.Addr) {
	isFree := func(address netip.Addr) bool { return address != l.gateway && !isNodeAddress(cfg, address) }
	for address := l.prefix.Addr().Next(); l.prefix.Contains(address.Next()); address = address.Next() {
		if !isFree(address) {
			first = netip.Addr{}
			continue
		}
		if first, last = cmp.Or(first, address), address; last.As4()[3]-first.As4()[3] >= 50 {
			break
		}
	}
	return first, last
}

func (w *World) provideNetwork(ctx context.Context, cfg *config.Config) error {
	name := cfg.Libvirt.Network.Name
	if active, _ := run.Output(exec.CommandContext(ctx, "virsh", "net-list", "--name")); strings.Contains("\n"+active+"\n", "\n"+name+"\n") {
		return nil
	}
	l := guestLAN(cfg)
	first, last := dhcpRange(cfg, l)
	_ = run.Quietly(ctx, "virsh", "net-undefine", name) // Debian ships a stopped one called default.
	definition := fmt.Sprintf(`<network><name>%s</name><forward/><ip address="%s" prefix="%d"><dhcp><range start="%s" end="%s"/></dhcp></ip></network>`,
		name, l.gateway, l.prefix.Bits(), first, last)
	return cmp.Or(
		run.WriteFile(w.hypervisorRoot()+"/network.xml", definition, 0o600),
		run.Quietly(ctx, "virsh", "net-define", "/network.xml"),
		run.Quietly(ctx, "virsh", "net-start", name))
}

// provideBridge joins the hypervisor's bridge to a LAN whose router, not libvirt, serves DHCP.
func (w *World) provideBridge(ctx context.Context, cfg *config.Config) error {
	l, bridge, namespace := guestLAN(cfg), cfg.Libvirt.Network.Bridge, ""
	uplink := interfaceName("up", bridge)
	if hasInterface(uplink) {
		return nil
	}
	peer := fmt.Sprintf("link add %s master %s up type veth peer uplink", uplink, l.bridge())
	if _, isRemote := remoteHypervisor(cfg); isRemote {
		namespace = hypervisorNamespace
		peer += " netns " + namespace
	}
	first, last := dhcpRange(cfg, l)
	return cmp.Or(
		l.create(ctx),
		ip(ctx, "", peer),
		ip(ctx, namespace, "link add "+bridge+" up type bridge", "link set uplink up master "+bridge),
		run.Quietly(ctx, "chroot", w.hypervisorRoot(), "dnsmasq", "--conf-file=/dev/null", "--no-resolv", "--bind-interfaces",
			"--except-interface=lo", "--interface="+l.bridge(), "--dhcp-authoritative", fmt.Sprintf("--dhcp-range=%s,%s,12h", first, last)))
}
