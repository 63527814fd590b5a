package config

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/keelson/keelson/internal/sorted"
	"github.com/keelson/keelson/stacks/config/internal/decode"
)

// MaxNodes is the most nodes that a stack may have.
const MaxNodes = decode.MaxEntries

// Pool is an entry of the nodes section: one node, or a pool of like nodes.
type Pool struct {
	NodeSpec
	// Count makes a pool of the nodes NAME-1 to NAME-N. The values of address, mac and vmId go up by one for each node.
	Count *int `json:"count"`
	// Members holds overrides for single nodes of the pool, by full name, such as worker-2.
	Members map[string]Member `json:"members"`
}

// Member overrides one node of a pool. Sections are merged with the pool's; other values replace them.
type Member struct {
	NodeSpec
	// Absent removes this node from the pool. The other nodes keep their numbers.
	Absent bool `json:"absent"`
}

// expandPools fills cfg.Nodes from the pools and the tree that they were decoded from.
// It reports whether there are nodes to check.
func (cfg *Config) expandPools(c *checker, tree any) bool {
	at := keyPath("nodes")
	if !c.require(at, len(cfg.Pools) > 0, "list at least one node, with role: server") {
		return false
	}
	total := 0
	for _, name := range sorted.Keys(cfg.Pools) {
		count := cfg.Pools[name].Count
		if count == nil {
			total++
			continue
		}
		c.checkRange(at.Key(name, "count"), *count, 0, MaxNodes)
		if !c.IsUnknown(at.Key(name, "count")) {
			total += *count
		}
	}
	if total > MaxNodes {
		c.Conflict(at, "%d nodes are too many; a stack holds at most %d", total, MaxNodes)
		return false
	}

	trees, _ := tree.(map[string]any)
	if !cfg.checkExpandedSize(c, trees) {
		return false
	}
	for _, name := range sorted.Keys(cfg.Pools) {
		poolTree, _ := trees[name].(map[string]any)
		cfg.Nodes = append(cfg.Nodes, cfg.Pools[name].expand(c, name, poolTree)...)
	}
	slices.SortStableFunc(cfg.Nodes, func(a, b Node) int { return cmp.Compare(a.Name, b.Name) })
	return true
}

// maxNodeBytes bounds the text of all nodes together, once the pools are expanded.
const maxNodeBytes = 16 * MiB

// checkExpandedSize reports whether the pools are small enough to expand: each node gets a copy of its pool's settings.
func (cfg *Config) checkExpandedSize(c *checker, trees map[string]any) bool {
	var totalValues, totalBytes int
	for _, name := range sorted.Keys(cfg.Pools) {
		at, count := keyPath("nodes", name), cfg.Pools[name].Count
		if count == nil || c.IsUnknown(at.Key("count")) {
			continue
		}
		tree, _ := trees[name].(map[string]any)
		values, bytes := decode.Measure(mergeTrees(tree, nil, "members"))
		totalValues += *count * values
		totalBytes += *count * bytes
		if totalValues > decode.MaxValues || Size(totalBytes) > maxNodeBytes {
			c.Conflict(at, "with these %d nodes of %d values each, the pools expand to over %d values or %s; give them fewer or shorter settings",
				*count, values, decode.MaxValues, maxNodeBytes)
			return false
		}
	}
	return true
}

func (p Pool) expand(c *checker, name string, tree map[string]any) []Node {
	at := keyPath("nodes", name)
	if p.Count == nil || c.IsUnknown(at.Key("count")) {
		// An existing host may be named by its FQDN. checkCreated refuses that for a machine that Keelson creates.
		if !isNodeName(name) {
			c.checkName(at, name, maxLabelLength)
		}
		c.refuse(at.Key("members"), p.Members != nil && !c.IsUnknown(at.Key("count")), "only a pool with a count has members")
		return []Node{{Name: name, NodeSpec: p.NodeSpec, pool: at}}
	}

	c.checkName(at, name, maxLabelLength-len("-"+strconv.Itoa(*p.Count)))
	memberTrees, _ := tree["members"].(map[string]any)
	unused := maps.Clone(p.Members)
	var nodes []Node
	for i := range *p.Count {
		node := Node{Name: name + "-" + strconv.Itoa(i+1), pool: at}
		delete(unused, node.Name)
		if p.Members[node.Name].Absent {
			continue
		}
		node.overrides, _ = memberTrees[node.Name].(map[string]any)
		// Each node is decoded afresh, so that none shares a map or pointer with another.
		c.DecodeAgain(mergeTrees(tree, node.overrides, "count", "members", "absent"), &node.NodeSpec)
		node.countUp(c, i)
		nodes = append(nodes, node)
	}
	for _, member := range sorted.Keys(unused) {
		c.Fault(at.Key("members", member), "%q is not in this pool, which has %s-1 to %[2]s-%d; rename it or remove it", member, name, *p.Count)
	}
	return nodes
}

func mergeTrees(base, over map[string]any, without ...string) map[string]any {
	merged := make(map[string]any, len(base))
	maps.Copy(merged, base)
	for key, value := range over {
		baseSection, _ := merged[key].(map[string]any)
		if section, ok := value.(map[string]any); ok {
			value = mergeTrees(baseSection, section)
		}
		if value != nil || merged[key] == nil {
			merged[key] = value
		}
	}
	for _, key := range without {
		delete(merged, key)
	}
	return merged
}

// countUp gives the pool's i-th node its own address, MAC and VM ID, unless its member entry does.
func (n *Node) countUp(c *checker, i int) {
	if ip := n.Address.IP; ip.IsValid() && !n.overridden("address") {
		next := binary.BigEndian.AppendUint32(nil, binary.BigEndian.Uint32(ip.AsSlice())+uint32(i))
		n.Address.IP = netip.AddrFrom4([4]byte(next))
		if !n.Address.IP.IsGlobalUnicast() {
			c.Fault(n.at("address"), "%s counts up to %s, which no host can have; start lower", ip, n.Address.IP)
		}
	}
	if mac, err := net.ParseMAC(string(n.MAC)); err == nil && !n.overridden("mac") {
		next := binary.BigEndian.AppendUint64(nil, binary.BigEndian.Uint64(append([]byte{0, 0}, mac...))+uint64(i))
		if next[2] != mac[0] {
			c.Fault(n.at("mac"), "%q counts up past the end of its range; start lower", n.MAC)
		}
		n.MAC = MAC(net.HardwareAddr(next[2:]).String())
	}
	if n.Proxmox != nil && n.Proxmox.VMID != nil && !n.overridden("proxmox", "vmId") {
		*n.Proxmox.VMID += i
	}
	n.countUpInterfaces(i)
}

// stableMAC derives a locally administered address from names alone, so that it outlives the machine.
// Forty bits of hash keep a collision among MaxNodes near one in half a million.
func stableMAC(cluster, node string) MAC {
	hash := sha256.Sum256([]byte(strings.Join([]string{cluster, node}, "/")))
	return MAC(net.HardwareAddr(append([]byte{0x52}, hash[:5]...)).String())
}

func (n *Node) overridden(keys ...string) bool {
	var value any = n.overrides
	for _, key := range keys {
		section, _ := value.(map[string]any)
		value = section[key]
	}
	return value != nil
}

// at returns the path where a key of this node is written: in its member entry, or else in its pool.
func (n *Node) at(keys ...string) path {
	if n.overridden(keys...) {
		return n.pool.Key("members", n.Name).Key(keys...)
	}
	return n.pool.Key(keys...)
}
