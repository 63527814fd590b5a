package world

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/keelson/keelson/lab/internal/run"
)

var (
	// PublicRange holds Oracle's public addresses. Like all of the lab's own addresses, it is in the range reserved for benchmarks.
	PublicRange = netip.MustParsePrefix("198.19.0.0/16")
	// uplinks holds the links between the operator's side and each VCN's router.
	uplinks = netip.MustParsePrefix("198.18.128.0/17")
)

// NthAddress returns the address at an offset from the start of a range.
func NthAddress(prefix netip.Prefix, n int) netip.Addr {
	return netip.AddrFrom4([4]byte(binary.BigEndian.AppendUint32(nil, binary.BigEndian.Uint32(prefix.Addr().AsSlice())+uint32(n))))
}

// VCN is one of Oracle's networks: a router in a namespace of its own. Each interface has its own link
// to it, so that security rules also apply between neighbours.
type VCN struct {
	// Number identifies the VCN.
	Number     int
	Subnet     netip.Prefix
	Interfaces []VNIC
	// Routes maps a destination to the number of the VCN that it leads to, or to Internet.
	Routes map[netip.Prefix]int
}

// Internet is the route target of an internet gateway.
const Internet = 0

// VNIC is the network interface of a Container.
type VNIC struct {
	Container       string
	Private, Public netip.Addr
	// Ingress and Egress are nftables matches for what is admitted.
	Ingress, Egress []string
}

func router(vcn int) string { return fmt.Sprint("vcn-", vcn) }

func routerAddress(vcn int) netip.Addr { return NthAddress(uplinks, 2*vcn+1) }

// Rewire updates the kernel's namespaces, links, routes and rules from one set of VCNs to the next.
func (d Datacenter) Rewire(ctx context.Context, before, after []VCN) error {
	for _, v := range after {
		if err := v.create(ctx); err != nil {
			return err
		}
	}
	routes := map[int]map[netip.Prefix]int{}
	for _, old := range before {
		routes[old.Number] = old.Routes
	}
	for _, v := range after {
		if err := cmp.Or(batch(ctx, v.firewall(), "ip", "netns", "exec", router(v.Number), "nft", "-f", "-"), d.plugAll(ctx, v), v.route(ctx, routes[v.Number])); err != nil {
			return err
		}
		delete(routes, v.Number)
	}
	for gone := range routes {
		if err := ip(ctx, "", "link delete "+router(gone), "netns delete "+router(gone)); err != nil {
			return err
		}
	}
	return nil
}

func (v VCN) create(ctx context.Context) error {
	name, own := router(v.Number), routerAddress(v.Number)
	if run.Exists("/run/netns/" + name) {
		return nil
	}
	return cmp.Or(
		ip(ctx, "", "netns add "+name, fmt.Sprintf("link add %s up type veth peer internet netns %[1]s", name), fmt.Sprintf("address add %s/31 dev %s", own.Prev(), name)),
		v.set(ctx, "1", "ip_forward"),
		v.set(ctx, "0", "conf/all/rp_filter", "conf/default/rp_filter"),
		ip(ctx, name, "link set lo up", "link set internet up", fmt.Sprintf("address add %s/31 dev internet", own)))
}

// set writes a value to some of the router's IPv4 settings.
func (v VCN) set(ctx context.Context, value string, settings ...string) error {
	command := []string{"ip", "netns", "exec", router(v.Number), "tee"}
	for _, setting := range settings {
		command = append(command, "/proc/sys/net/ipv4/"+setting)
	}
	return batch(ctx, []string{value}, command...)
}

func (n VNIC) link() string { return interfaceName("vnic", n.Container) }

func (d Datacenter) plugAll(ctx context.Context, v VCN) error {
	gateway := v.Subnet.Addr().Next()
	var published []string
	for _, n := range v.Interfaces {
		if n.Public.IsValid() {
			published = append(published, fmt.Sprintf("route replace %s/32 via %s", n.Public, routerAddress(v.Number)))
		}
		namespace := d.Container(n.Container).Namespace()
		if run.Exists("/run/netns/" + namespace) {
			continue
		}
		if err := cmp.Or(
			ip(ctx, "", "netns add "+namespace),
			ip(ctx, router(v.Number), fmt.Sprintf("link add %s up type veth peer eth0 netns %s", n.link(), namespace),
				fmt.Sprintf("address add %s/32 dev %s", gateway, n.link()), fmt.Sprintf("route replace %s/32 dev %s", n.Private, n.link())),
			// The router answers ARP for the other interfaces in the subnet, without the default delay.
			v.set(ctx, "1", "conf/"+n.link()+"/proxy_arp"),
			v.set(ctx, "0", "neigh/"+n.link()+"/proxy_delay"),
			ip(ctx, namespace, "link set lo up", "link set eth0 up",
				fmt.Sprintf("address add %s/%d dev eth0", n.Private, v.Subnet.Bits()), "route add default via "+gateway.String()),
		); err != nil {
			return err
		}
	}
	return ip(ctx, "", published...)
}

func (v VCN) route(ctx context.Context, before map[netip.Prefix]int) error {
	var commands []string
	for destination := range before {
		if _, stays := v.Routes[destination]; !stays {
			commands = append(commands, "route flush exact "+destination.String())
		}
	}
	for destination, target := range v.Routes {
		if target == Internet {
			commands = append(commands, fmt.Sprintf("route replace %s via %s", destination, routerAddress(v.Number).Prev()))
			continue
		}
		// In each of two peered routers, the link between them is named after the other.
		own, peer := router(v.Number), router(target)
		if ip(ctx, own, "link show "+peer) != nil {
			if err := cmp.Or(ip(ctx, own, fmt.Sprintf("link add %s up type veth peer %s netns %[1]s", peer, own)), ip(ctx, peer, "link set "+own+" up")); err != nil {
				return err
			}
		}
		commands = append(commands, fmt.Sprintf("route replace %s via %s dev %s onlink", destination, routerAddress(target), peer))
	}
	return ip(ctx, router(v.Number), commands...)
}

// firewall maps public addresses to private ones, and enforces the security rules, all of which are stateful.
func (v VCN) firewall() []string {
	var inward, outward, chains []string
	filter := []string{"ct state established,related accept", `iifname "internet" ct status & dnat == 0 drop`}
	for i, n := range v.Interfaces {
		if n.Public.IsValid() {
			inward = append(inward, fmt.Sprintf(`iifname "internet" ip daddr %s dnat to %s`, n.Public, n.Private))
			outward = append(outward, fmt.Sprintf(`oifname "internet" ip saddr %s snat to %s`, n.Private, n.Public))
		} else {
			filter = append(filter, fmt.Sprintf(`iifname %q oifname "internet" drop`, n.link()))
		}
		filter = append(filter,
			fmt.Sprintf("iifname %q ip saddr != %s drop", n.link(), n.Private),
			fmt.Sprintf("iifname %q jump egress%d", n.link(), i),
			fmt.Sprintf("oifname %q jump ingress%d", n.link(), i))
		chains = append(chains, allowChain(fmt.Sprint("egress", i), n.Egress), allowChain(fmt.Sprint("ingress", i), n.Ingress))
	}
	return slices.Concat([]string{"flush ruleset", "table ip vcn {"}, chains, []string{
		chain("inward", "type nat hook prerouting priority -100", inward...),
		chain("outward", "type nat hook postrouting priority 100", outward...),
		chain("security", "type filter hook forward priority 0", filter...),
		"}",
	})
}

func chain(name, first string, rules ...string) string {
	return fmt.Sprintf("chain %s {\n%s\n%s\n}", name, first, strings.Join(rules, "\n"))
}

func allowChain(name string, matches []string) string {
	var rules []string
	for _, match := range matches {
		rules = append(rules, match+" return")
	}
	return chain(name, "", append(rules, "drop")...)
}
