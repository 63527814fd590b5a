package world

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"net"
	"net/netip"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/keelson/keelson/lab/internal/run"
	"github.com/keelson/keelson/lab/internal/sandbox"
	"github.com/keelson/keelson/lab/internal/tools"
	"github.com/keelson/keelson/stacks/config"
)

// The sandbox's own network namespace is both the operator's machine and the router between all LANs.

// serviceLAN holds the machines that a stack file gives by host name, not by address.
var serviceLAN = lan{prefix: netip.MustParsePrefix("198.18.1.0/24"), gateway: netip.MustParseAddr("198.18.1.1")}

var (
	hypervisorAddress = netip.MustParseAddr("198.18.1.2")
	bastionAddress    = netip.MustParseAddr("198.18.1.3")
	apiAddress        = netip.MustParseAddr("198.18.1.4")
)

const proxyAddress = "127.0.0.1:1080"

// lan is a bridge with the router on it.
type lan struct {
	prefix  netip.Prefix
	gateway netip.Addr
}

// interfaceName returns a name that fits the kernel's limit of 15 bytes.
func interfaceName(kind string, of any) string {
	return fmt.Sprintf("%s-%08x", kind, crc32.ChecksumIEEE(fmt.Append(nil, of)))
}

func (l lan) bridge() string { return interfaceName("lan", l.prefix) }

func hasInterface(name string) bool {
	_, err := net.InterfaceByName(name)
	return err == nil
}

// batch feeds lines to a program that reads commands, such as `ip -batch -`.
func batch(ctx context.Context, lines []string, program ...string) error {
	command := exec.CommandContext(ctx, program[0], program[1:]...)
	command.Stdin = strings.NewReader(strings.Join(lines, "\n") + "\n")
	_, err := run.Output(command)
	return err
}

func ip(ctx context.Context, namespace string, lines ...string) error {
	if namespace == "" {
		return batch(ctx, lines, "ip", "-batch", "-")
	}
	return batch(ctx, lines, "ip", "-netns", namespace, "-batch", "-")
}

func (l lan) create(ctx context.Context) error {
	if hasInterface(l.bridge()) {
		return nil
	}
	// Without a fixed MAC, a bridge would take one of its ports', and change it as hosts come and go.
	return ip(ctx, "",
		fmt.Sprintf("link add %s address 02:00:00:00:00:01 up type bridge", l.bridge()),
		fmt.Sprintf("address add %s/%d dev %s", l.gateway, l.prefix.Bits(), l.bridge()))
}

// macOf gives a host the same MAC after a wipe, as a reinstalled machine keeps its network card.
// With a new one it would be silent until its neighbours' ARP entries had expired.
func macOf(namespace string) net.HardwareAddr {
	return binary.BigEndian.AppendUint32([]byte{0x02, 0x01}, crc32.ChecksumIEEE([]byte(namespace)))
}

// plug creates a network namespace whose eth0 is on the LAN. The zero lan does nothing: it is for a host whose namespace exists already.
func (l lan) plug(ctx context.Context, namespace string, address netip.Addr) error {
	if l == (lan{}) {
		return nil
	}
	if err := l.create(ctx); err != nil || run.Exists("/run/netns/"+namespace) {
		return err
	}
	if err := ip(ctx, "", "netns add "+namespace,
		fmt.Sprintf("link add %s master %s up type veth peer eth0 netns %s", interfaceName("to", namespace), l.bridge(), namespace)); err != nil {
		return err
	}
	return ip(ctx, namespace, "link set lo up", fmt.Sprintf("link set eth0 address %s up", macOf(namespace)),
		fmt.Sprintf("address add %s/%d dev eth0", address, l.prefix.Bits()), "route add default via "+l.gateway.String())
}

// lanOf returns the network that a stack file puts an address in, or else the /24 around it.
func lanOf(cfg *config.Config, address netip.Addr) lan {
	if serviceLAN.prefix.Contains(address) {
		return serviceLAN
	}
	found := lan{prefix: netip.PrefixFrom(address, 24).Masked()}
	if cfg.Libvirt != nil && cfg.Libvirt.Network.CIDR.Contains(address) {
		found = lan{cfg.Libvirt.Network.CIDR, cfg.Libvirt.Network.Gateway}
	}
	if cfg.Proxmox != nil && cfg.Proxmox.Network.CIDR.Contains(address) {
		found = lan{cfg.Proxmox.Network.CIDR, cfg.Proxmox.Network.Gateway}
	}
	if !found.gateway.IsValid() {
		found.gateway = found.prefix.Addr().Next()
		for found.gateway == address || isNodeAddress(cfg, found.gateway) {
			found.gateway = found.gateway.Next()
		}
	}
	return found
}

// isNodeAddress counts the virtual IP too.
func isNodeAddress(cfg *config.Config, address netip.Addr) bool {
	return address == cfg.K3s.VIP || slices.ContainsFunc(cfg.Machines(), func(n config.Node) bool { return n.Address.IP == address })
}

// resolve returns the address of a host in the stack file. A host name gets the fallback address, by an entry in /etc/hosts.
func (w *World) resolve(host string, fallback netip.Addr) (netip.Addr, error) {
	if address, err := netip.ParseAddr(host); err == nil {
		return address, nil
	}
	return fallback, addLine("/etc/hosts", fallback.String()+" "+host)
}

// forward makes the router DNAT one address to another.
func forward(ctx context.Context, from, to netip.Addr) error {
	if from == to {
		return nil
	}
	return translate(ctx, from, "dnat to "+to.String())
}

// translate adds an address to the router, with a NAT rule for the traffic to it.
func translate(ctx context.Context, from netip.Addr, rule string) error {
	table := "ip " + strings.ReplaceAll(interfaceName("nat", from), "-", "_")
	rules := []string{"add table " + table, "flush table " + table}
	for _, hook := range []string{"output", "prerouting"} {
		rules = append(rules,
			fmt.Sprintf("add chain %s %s { type nat hook %[2]s priority -100; }", table, hook),
			fmt.Sprintf("add rule %s %s ip daddr %s %s", table, hook, from, rule))
	}
	if err := ip(ctx, "", fmt.Sprintf("address replace %s/32 dev lo", from)); err != nil {
		return err
	}
	return batch(ctx, rules, "nft", "-f", "-")
}

// routeAPI provides the load balancer behind k3s.apiHost, and the proxy behind k3s.proxyUrl.
func (w *World) routeAPI(ctx context.Context, cfg *config.Config) error {
	if err := w.balanceAPI(ctx, cfg); err != nil {
		return err
	}
	if cfg.K3s.ProxyURL == "" || answers(proxyAddress) {
		return nil
	}
	through, err := w.proxyHost(ctx, cfg)
	if err != nil {
		return err
	}
	log := w.Path("proxy.log")
	if err := run.Daemon(exec.Command("ssh", "-N", "-D", proxyAddress, through), log); err != nil {
		return err
	}
	return run.Await(ctx, "the proxy", log, time.Minute, func() bool { return answers(proxyAddress) })
}

func (w *World) balanceAPI(ctx context.Context, cfg *config.Config) error {
	var servers []netip.Addr
	for _, server := range cfg.Servers() {
		if server.Address.IP.IsValid() {
			servers = append(servers, server.Address.IP)
		}
	}
	if cfg.K3s.APIHost == "" || servers == nil {
		return nil
	}
	// With k3s.vip, the name resolves to the virtual IP.
	address, err := w.resolve(cfg.K3s.APIHost, cmp.Or(cfg.K3s.VIP, apiAddress))
	if err != nil || isNodeAddress(cfg, address) {
		return err
	}
	return cmp.Or(w.Balance(servers),
		translate(ctx, address, fmt.Sprintf("tcp dport 6443 dnat to %s:%d", tools.MirrorAddress, sandbox.BalancerPort)))
}

func answers(address string) bool {
	link, err := net.DialTimeout("tcp", address, time.Second)
	if err == nil {
		_ = link.Close()
	}
	return err == nil
}
