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

// host is what a node says of itself.
type host struct {
	// err is set where it could not be asked.
	err error
	// service is the state of K3s's unit.
	service string
	// joinURL is the server that an agent is set to join, and joinFile where that is written.
	joinURL, joinFile string
	// addresses and vipService, the state of keepalived's unit, are asked for only in a stack with a virtual IP.
	addresses  []string
	vipService string
	// overlayIP is its address in the pod network, where flannel has given it one.
	overlayIP  string
	overlayMTU int
	// overlaySource is the address that flannel's VXLAN sends from.
	overlaySource string
	machineID     string
	// noexecDataDir is K3s's folder, if no program can run from it.
	noexecDataDir string
	clockOffset   time.Duration
	// now is by the host's own clock. Only a server is asked for its zone.
	now       time.Time
	zone      *time.Location
	mounts    map[string]mount
	snapshots snapshots
	// devices holds those of its raw disks that are there.
	devices []string
	// certificates holds when each file's certificate ends; the zero time, if it cannot be read.
	certificates map[string]time.Time
	// listens holds how connections to its own private address ended, by ADDRESS:PORT.
	listens map[string]answer
	contents
}

// hasOverlay asks for K3s too: flannel runs inside it, and leaves its interface behind.
func (h host) hasOverlay() bool { return h.overlayIP != "" && h.service == "active" }

type mount struct {
	device   string
	readOnly bool
}

func call(words ...string) string { return shell.Join(words) + " </dev/null\n" }

func (s *survey) unit(node string) string {
	if s.isServer(node) {
		return "k3s"
	}
	return "k3s-agent"
}

func (s *survey) visitHosts(run runner) {
	names := sorted.Keys(s.out.Nodes)
	visits := checklist.Each(names, func(name string) host {
		facts, dial := []string{"facts", s.unit(name)}, []string{"dial"}
		wanted, _ := s.wanted(name)
		for _, disk := range wanted.DataDisks {
			if !disk.Raw {
				facts = append(facts, disk.Mount)
			}
		}
		for _, balancer := range s.out.LoadBalancers {
			for _, listener := range balancer.Listeners {
				for _, port := range neededPorts(listener) {
					dial = append(dial, address(s.out.Nodes[name].PrivateIP, port))
				}
			}
		}
		script := hostScript + call(facts...) + call(dial...) + s.driftCalls(name)
		if s.isServer(name) {
			script += call("snapshots", s.snapshotDir(wanted))
		}
		if raw := s.rawDevices(name); len(raw) > 0 {
			script += call(slices.AppendSeq([]string{"devices"}, maps.Values(raw))...)
		}
		if s.out.VIP != "" {
			script += call("vip", s.out.VIP)
		}
		printed, err := run(name, script+call("clock"))
		if err != nil {
			return host{err: err}
		}
		return parseHost(printed)
	})
	s.hosts = map[string]host{}
	for i, name := range names {
		s.hosts[name] = visits[i]
	}
}

// parseHost passes over lines that it does not know.
func parseHost(printed string) host {
	h := host{mounts: map[string]mount{}, certificates: map[string]time.Time{}, listens: map[string]answer{}, contents: parseContents(printed)}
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
			if h.now = parseEpoch(words[1]); !h.now.IsZero() {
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
			h.listens[words[1]] = answer(words[2])
		}
	}
	return h
}
