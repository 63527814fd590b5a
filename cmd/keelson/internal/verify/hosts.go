package verify

import (
	_ "embed"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/keelson/keelson/cmd/keelson/internal/checklist"
	"github.com/keelson/keelson/internal/kubeconfig"
	"github.com/keelson/keelson/internal/shell"
	"github.com/keelson/keelson/internal/sorted"
)

//go:embed host.sh
var hostScript string

// host is what a node reported over SSH.
type host struct {
	// err is set if the login or the script failed.
	err error
	// service is the state of K3s's unit.
	service string
	// joinURL is the server that an agent is set to join, and joinFile where that is written.
	joinURL, joinFile string
	// addresses and vipService, the state of keepalived's unit, are read only in a stack with a virtual IP.
	addresses  []string
	vipService string
	// overlayIP is its address in the pod network, where flannel has given it one.
	overlayIP  string
	overlayMTU int
	// overlaySource is the address that flannel's VXLAN sends from.
	overlaySource string
	machineID     string
	// noexecDataDir is K3s's data directory if that is mounted noexec.
	noexecDataDir string
	clockOffset   time.Duration
	// now is the host's own time. Only a server reports its zone.
	now       time.Time
	zone      *time.Location
	mounts    map[string]mount
	snapshots snapshots
	// devices lists the raw disks that are attached.
	devices []string
	// certificates holds the expiry of each certificate file, or the zero time if it cannot be read.
	certificates map[string]time.Time
	// dials holds the results of the connections that the host has tried, by ADDRESS:PORT.
	dials map[string]dialResult
	hostConfig
}

// hasOverlay also requires a running K3s: flannel runs inside K3s, and its interface remains after K3s stops.
func (h host) hasOverlay() bool { return h.overlayIP != "" && h.service == "active" }

type mount struct {
	device   string
	readOnly bool
}

func call(words ...string) string { return shell.Join(words) + " </dev/null\n" }

func (o *observations) unit(node string) string {
	if o.isServer(node) {
		return "k3s"
	}
	return "k3s-agent"
}

// inspectScript returns the script whose output parseHost reads.
func (o *observations) inspectScript(name string) string {
	node, _ := o.nodeConfig(name)
	facts := []string{"facts", o.unit(name)}
	for _, disk := range node.DataDisks {
		if !disk.Raw {
			facts = append(facts, disk.Mount)
		}
	}
	dial := []string{"dial"}
	for _, balancer := range o.out.LoadBalancers {
		for _, listener := range balancer.Listeners {
			for _, port := range neededPorts(listener) {
				dial = append(dial, address(o.out.Nodes[name].PrivateIP, port))
			}
		}
	}
	script := hostScript + call(facts...) + call(dial...) + o.driftCalls(name)
	if o.isServer(name) {
		script += call("snapshots", o.snapshotDir(node))
	}
	if raw := o.rawDevices(name); len(raw) > 0 {
		script += call(slices.AppendSeq([]string{"devices"}, maps.Values(raw))...)
	}
	if o.out.VIP != "" {
		script += call("vip", o.out.VIP)
	}
	return script + call("clock")
}

func (o *observations) inspectHosts(run runner) {
	names := sorted.Keys(o.out.Nodes)
	hosts := checklist.Each(names, func(name string) host {
		printed, err := run(name, o.inspectScript(name))
		if err != nil {
			return host{err: err}
		}
		return parseHost(printed)
	})
	o.hosts = map[string]host{}
	for i, name := range names {
		o.hosts[name] = hosts[i]
	}
}

// parseHost ignores lines that it does not know.
func parseHost(printed string) host {
	h := host{mounts: map[string]mount{}, certificates: map[string]time.Time{}, dials: map[string]dialResult{}, hostConfig: parseHostConfig(printed)}
	for line := range strings.Lines(printed) {
		words := append(strings.Fields(line), "", "", "", "")
		switch words[0] {
		case "service":
			h.service = words[1]
		case "joins":
			h.joinURL, h.joinFile = words[1], words[2]
		case "address":
			h.addresses = append(h.addresses, words[1])
		case "vip-service":
			h.vipService = words[1]
		case "overlay":
			h.overlayIP = words[1]
		case "overlay-mtu":
			h.overlayMTU, _ = strconv.Atoi(words[1])
		case "overlay-source":
			h.overlaySource = words[1]
		case "machine-id":
			h.machineID = words[1]
		case "noexec":
			h.noexecDataDir = words[1]
		case "clock":
			h.now = parseEpoch(words[1])
			if !h.now.IsZero() {
				h.clockOffset = time.Until(h.now).Round(time.Second)
			}
		case "time-zone":
			h.zone = parseZone(words[1], words[2])
		case "mount":
			h.mounts[words[1]] = mount{readOnly: words[2] == "ro", device: words[3]}
		case "device":
			h.devices = append(h.devices, words[1])
		case "certificate":
			h.certificates[words[1]], _ = kubeconfig.Expiry(words[2])
		case "no-snapshot-folder":
			h.snapshots.folderIsMissing = true
		case "snapshot":
			h.snapshots.newest = snapshot{name: words[2], taken: parseEpoch(words[1])}
		case "bucket-listed":
			h.snapshots.isBucketListed = true
		case "bucket-snapshot":
			if taken, err := time.Parse(time.RFC3339, words[2]); err == nil {
				h.snapshots.inBucket = append(h.snapshots.inBucket, snapshot{name: words[1], taken: taken})
			}
		case "dialled":
			h.dials[words[1]] = dialResult(words[2])
		}
	}
	return h
}
