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
)

// MaxNodes is the most nodes that a stack may have.
const MaxNodes = 2000

// Pool is an entry of the nodes section: one node, or several that are alike.
type Pool struct {
	NodeSpec
	// Count makes the nodes NAME-1 to NAME-N, and counts address, mac and vmId up.
	Count *int `json:"count"`
	// Members overrides single nodes of the pool, by their full name.
	Members map[string]Member `json:"members"`
}

// Member overrides one node of a pool. Sections are merged with the pool's; other values replace them.
type Member struct {
	NodeSpec
	// Absent leaves this node out, and keeps the numbering of the others.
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
		if count := cfg.Pools[name].Count; count == nil {
			total++
		} else if c.checkRange(at.key(name, "count"), *count, 0, MaxNodes); !c.isUnknown(at.key(name, "count")) {
			total += *count
		}
	}
	if total > MaxNodes {
		c.conflict(at, "%d nodes are too many; a stack holds at most %d", total, MaxNodes)
		return false
	}

	trees, _ := tree.(map[string]any)
	if !cfg.checkPoolExtent(c, trees) {
		return false
	}
	for _, name := range sorted.Keys(cfg.Pools) {
		poolTree, _ := trees[name].(map[string]any)
		cfg.Nodes = append(cfg.Nodes, cfg.Pools[name].expand(c, name, poolTree)...)
	}
	slices.SortStableFunc(cfg.Nodes, func(a, b Node) int { return cmp.Compare(a.Name, b.Name) })
	return true
}

func (p Pool) expand(c *checker, name string, tree map[string]any) []Node {
	at := keyPath("nodes", name)
	if p.Count == nil || c.isUnknown(at.key("count")) {
		// An existing host may be named by its FQDN. checkCreated refuses that for a machine that Keelson creates.
		if !isNodeName(name) {
			c.checkName(at, name, maxLabelLength)
		}
		c.refuse(at.key("members"), p.Members != nil && !c.isUnknown(at.key("count")), "only a pool with a count has members")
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
		// Both trees have had their faults reported; this pass only needs to take what they took.
		quiet := newChecker(Source{})
		quiet.trustsNumbers = true
		quiet.decode("", mergeTrees(tree, node.overrides, "count", "members", "absent"), &node.NodeSpec)
		node.countUp(c, i)
		nodes = append(nodes, node)
	}
	for _, member := range sorted.Keys(unused) {
		c.fault(at.key("members", member), "%q is not in this pool, which has %s-1 to %[2]s-%d; rename it or take it out", member, name, *p.Count)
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
		if n.Address.IP = netip.AddrFrom4([4]byte(next)); !n.Address.IP.IsGlobalUnicast() {
			c.fault(n.at("address"), "%s counts up to %s, which no host can have; start lower", ip, n.Address.IP)
		}
	}
	if mac, err := net.ParseMAC(string(n.MAC)); err == nil && !n.overridden("mac") {
		next := binary.BigEndian.AppendUint64(nil, binary.BigEndian.Uint64(append([]byte{0, 0}, mac...))+uint64(i))
		if next[2] != mac[0] {
			c.fault(n.at("mac"), "%q counts up past the end of its range; start lower", n.MAC)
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
		return n.pool.key("members", n.Name).key(keys...)
	}
	return n.pool.key(keys...)
}
