package world

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/keelson/keelson/lab/internal/run"
	"github.com/keelson/keelson/stacks/config"
)

// blankDiskBytes is the size of an existing host's data disk, which its stack file does not give. It has room for a dataDir.
const blankDiskBytes = 2 << 30

// host is an existing host, identified by its address.
type host struct {
	name    string
	address netip.Addr
	lan     lan
	login   config.NodeSSH
	keys    []string
	// devices are the paths of its blank disks.
	devices []string
}

func (w *World) container(h host) Container { return w.Container(h.address.String()) }

// start boots a new host. A host that was powered off stays off.
func (w *World) start(ctx context.Context, h host) error {
	c := w.container(h)
	isNew := !c.Exists()
	for _, device := range h.devices {
		image := w.Path("disks", c.Namespace()+strings.ReplaceAll(device, "/", "-"))
		if !run.Exists(image) {
			if err := cmp.Or(run.WriteFile(image, "", 0o600), os.Truncate(image, blankDiskBytes)); err != nil {
				return err
			}
		}
		if !run.Exists(c.path("disks", diskName(device))) {
			if err := c.Attach(ctx, device, image); err != nil {
				return err
			}
		}
	}
	if !isNew {
		return nil
	}
	err := errors.Join(
		h.lan.plug(ctx, c.Namespace(), h.address),
		c.Authorize(h.login.User, h.keys),
		c.AddFile("/etc/ssh/sshd_config.d/port.conf", fmt.Sprintf("Port %d\n", *h.login.Port), 0o644))
	if h.login.HostKey != "" {
		private, readErr := os.ReadFile(w.keyFile(hostKey))
		err = errors.Join(err, readErr,
			c.AddFile("/etc/ssh/ssh_host_ed25519_key", string(private), 0o600),
			c.AddFile("/etc/ssh/ssh_host_ed25519_key.pub", w.publicKey(hostKey)+"\n", 0o644))
	}
	if err != nil {
		return err
	}
	return c.Start(ctx, h.name)
}

// await waits until a host accepts logins, unless it is powered off.
func (w *World) await(ctx context.Context, h host) error {
	if c := w.container(h); c.Running() {
		return c.AwaitBoot(ctx)
	}
	return nil
}

// authorizedKeys returns the keys that a host's owner would have authorised for this stack.
func (w *World) authorizedKeys(privateKeys ...config.Secret) []string {
	keys := []string{w.publicKey(operatorKey)}
	for _, private := range privateKeys {
		if signer, err := ssh.ParsePrivateKey([]byte(private)); err == nil {
			keys = append(keys, strings.TrimSpace(string(ssh.MarshalAuthorizedKey(signer.PublicKey()))))
		}
	}
	return keys
}

func (w *World) bootExisting(ctx context.Context, cfg *config.Config) error {
	var hosts []host
	for _, node := range cfg.NodesOn(config.ProviderExisting) {
		h := host{name: node.Name, address: node.Address.IP, lan: lanOf(cfg, node.Address.IP), login: node.SSH, keys: w.authorizedKeys(cmp.Or(node.SSH.PrivateKey, cfg.SSH.PrivateKey))}
		for _, disk := range node.DataDisks {
			h.devices = append(h.devices, disk.Device)
		}
		var err error
		if cfg.OCI.AccountOf(node) == "" {
			err = errors.Join(w.start(ctx, h), w.routeAliases(ctx, node))
		} else {
			err = w.startInVCN(ctx, h, node)
		}
		if err != nil {
			return fmt.Errorf("starting %s: %w", node.Name, err)
		}
		hosts = append(hosts, h)
	}
	for _, h := range hosts {
		if err := w.await(ctx, h); err != nil {
			return err
		}
	}
	return nil
}

// routeAliases forwards a node's publicAddress and ssh.host to its private address.
func (w *World) routeAliases(ctx context.Context, node config.Node) (err error) {
	if node.PublicAddress.IsValid() {
		err = forward(ctx, node.PublicAddress, node.Address.IP)
	}
	if err != nil || node.SSH.Host == "" {
		return err
	}
	alias, err := w.resolve(node.SSH.Host, node.Address.IP)
	return cmp.Or(err, forward(ctx, alias, node.Address.IP))
}

// bootBastion starts the bastion, and blocks the operator's direct access to the nodes.
func (w *World) bootBastion(ctx context.Context, cfg *config.Config) error {
	bastion := cfg.SSH.Bastion
	if bastion == nil {
		return nil
	}
	if err := w.bootJumpHost(ctx, cfg, *bastion); err != nil {
		return err
	}
	rules := []string{"add table ip bastion", "flush table ip bastion", "add chain ip bastion output { type filter hook output priority -150; }"}
	for _, node := range cfg.Machines() {
		// A node that is the bastion itself stays open.
		if node.Address.IP.IsValid() && node.Address.IP.String() != bastion.Host {
			rules = append(rules, fmt.Sprintf("add rule ip bastion output meta mark 0 ip daddr %s tcp dport { %d, 6443 } drop", node.Address.IP, *node.SSH.Port))
		}
	}
	return batch(ctx, rules, "nft", "-f", "-")
}

func (w *World) bootJumpHost(ctx context.Context, cfg *config.Config, bastion config.Bastion) error {
	address, err := w.resolve(bastion.Host, bastionAddress)
	if err != nil {
		return err
	}
	h := host{name: "bastion", address: address, lan: lanOf(cfg, address), login: bastion.NodeSSH, keys: w.authorizedKeys(cfg.SSH.PrivateKey, bastion.PrivateKey)}
	if err := w.start(ctx, h); err != nil {
		return err
	}
	if err := w.await(ctx, h); err != nil {
		return err
	}
	key, err := os.ReadFile(w.container(h).Root() + "/etc/ssh/ssh_host_ed25519_key.pub")
	return cmp.Or(err, w.trustHost(bastion.Host, *bastion.Port, strings.TrimSpace(string(key))))
}

// proxyHost returns an SSH server that can reach the nodes, through which the lab provides k3s.proxyUrl.
func (w *World) proxyHost(ctx context.Context, cfg *config.Config) (string, error) {
	if remote, ok := remoteHypervisor(cfg); ok && cfg.SSH.Bastion == nil {
		return "ssh://" + remote.User + "@" + remote.Host + ":" + remote.Port, nil
	}
	bastion := cmp.Or(cfg.SSH.Bastion, &config.Bastion{NodeSSH: config.NodeSSH{Host: "proxy", User: "root", Port: new(22)}})
	return fmt.Sprintf("ssh://%s@%s:%d", bastion.User, bastion.Host, *bastion.Port), w.bootJumpHost(ctx, cfg, *bastion)
}
