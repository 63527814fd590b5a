package k3s

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/keelson/keelson/bootstrap/host"
	"github.com/keelson/keelson/components/machine"
	"github.com/keelson/keelson/internal/k3sversion"
)

// This file checks one host by the facts that its preflight has reported. What cannot work is a problem, and what might not is a warning.

type inspection struct {
	plan    *plan
	node    *nodePlan
	address netip.Addr
	host.Facts
	results map[string]string
	// clockOffset is how far its clock is ahead of the operator's.
	clockOffset time.Duration
}

func (p *plan) inspect(n *nodePlan, address string, results map[string]string) inspection {
	parsed, _ := netip.ParseAddr(address) // No host has the zero address, and checkAddress says so.
	facts := host.ParseFacts(results)
	facts.Addresses = slices.DeleteFunc(facts.Addresses, func(a host.Address) bool { return p.isVIP(n, a.Addr()) })
	return inspection{plan: p, node: n, address: parsed, Facts: facts, results: results}
}

type findings struct{ problems, warnings []string }

func (v *findings) refuse(format string, args ...any) {
	v.problems = appendOnce(v.problems, fmt.Sprintf(format, args...))
}

func (v *findings) warn(format string, args ...any) {
	v.warnings = appendOnce(v.warnings, fmt.Sprintf(format, args...))
}

func appendOnce(list []string, text string) []string {
	if slices.Contains(list, text) {
		return list
	}
	return append(list, text)
}

func (i inspection) check() (v findings) {
	for _, check := range []func(*findings){
		i.checkSize, i.checkFilesystems, i.checkKernel, i.checkAddress, i.checkRoutes, i.checkPorts, i.checkOutbound, i.checkClock, i.checkDropIns,
		i.checkAdopted,
	} {
		check(&v)
	}
	// The scripts of optional parts, such as the data disks', report problems as finished text.
	for index := 0; i.results[fmt.Sprint("problem-", index)] != ""; index++ {
		v.refuse("%s", i.results[fmt.Sprint("problem-", index)])
	}
	return v
}

// isInstalled reports whether the host already runs this stack's K3s, as before a rebuild or a rename.
func (i inspection) isInstalled() bool { return i.results["installed"] != "" }

// checkAdopted refuses a host that was adopted and later unlisted. Its K3s looks like an earlier installation of this stack's, and would be wiped.
func (i inspection) checkAdopted(v *findings) {
	if i.results["adopted"] != "" && !i.node.Adopted {
		v.refuse("Its K3s was adopted once, and a new node would wipe it. Set adopt: true, or run K3s's uninstaller there.")
	}
}

// The memory that the kernel reports on machines with 512 MiB, 1 GiB and 2 GB.
const agentMemoryMiB, serverMemoryMiB, advisedServerMemoryMiB = 400, 850, 1700

func (i inspection) checkSize(v *findings) {
	least := agentMemoryMiB
	if i.node.Server {
		least = serverMemoryMiB
	}
	switch {
	case i.MemoryMiB < least:
		v.refuse("It has %d MiB of memory. Its role needs %d MiB.", i.MemoryMiB, least)
	case i.node.Server && i.MemoryMiB < advisedServerMemoryMiB:
		v.warn("It has %d MiB of memory, and K3s asks for 2 GB on a server before any workload.", i.MemoryMiB)
	}
	if i.node.Server && i.CPUs == 1 {
		v.warn("It has one CPU, and K3s asks for two on a server.")
	}
}

// diskUnder returns the data disk that holds a path.
func (n Node) diskUnder(path string) (disk machine.DataDisk, exists bool) {
	for _, candidate := range n.DataDisks {
		if isWithin(path, candidate.Mount) && len(candidate.Mount) > len(disk.Mount) {
			disk, exists = candidate, true
		}
	}
	return disk, exists
}

func isWithin(path, folder string) bool { return strings.HasPrefix(path+"/", folder+"/") }

func (n Node) hasOwnSnapshotter() bool {
	return settingText(n.Settings["snapshotter"], "overlayfs") != "overlayfs"
}

// The free space that K3s needs to unpack itself, that its images and Argo CD's take, and that its download needs.
const leastDataMiB, advisedDataMiB, leastDownloadMiB = 1024, 3072, 128

func (i inspection) checkFilesystems(v *findings) {
	i.checkDataFilesystem(v)
	for _, place := range []struct {
		path      string
		fs        host.Filesystem
		runsFiles bool
	}{{"/usr/local/bin", i.Bin, true}, {"/var/lib/keelson", i.State, false}} {
		checkMountOptions(v, place.path, place.fs, place.runsFiles)
		if free := place.fs.FreeMiB; free >= 0 && free < leastDownloadMiB {
			v.refuse("%s has %d MiB free. K3s's program needs %d MiB there.", place.path, free, leastDownloadMiB)
		}
	}
}

func checkMountOptions(v *findings, path string, fs host.Filesystem, runsFiles bool) {
	if slices.Contains(fs.Options, "ro") {
		v.refuse("%s is mounted read-only, and %s must be written. Mount it read-write.", fs.Target, path)
	}
	if runsFiles && slices.Contains(fs.Options, "noexec") {
		v.refuse("%s is mounted noexec, and K3s runs its programs from %s. Mount it without that option.", fs.Target, path)
	}
}

func (i inspection) checkDataFilesystem(v *findings) {
	dir, fs := i.node.dataDir(), i.Data
	disk, isOnDisk := i.node.diskUnder(dir)
	if isOnDisk && !isWithin(fs.Target, disk.Mount) {
		// The disk is not mounted yet, so the reported facts are those of the filesystem below its mount point.
		if size, err := strconv.ParseInt(i.results["data-device"], 10, 64); err == nil && size>>20 < advisedDataMiB {
			v.warn("Its data disk %s holds %s, and has only %d MiB. K3s and its images take about %d MiB.", disk.Name, dir, size>>20, advisedDataMiB)
		}
		return
	}
	checkMountOptions(v, dir, fs, true)
	// An earlier installation's data is deleted first, which frees space.
	mayBeFreed := isOnDisk || i.isInstalled()
	switch {
	case fs.FreeMiB < 0:
	case fs.FreeMiB < leastDataMiB && !mayBeFreed:
		v.refuse("%s has %d MiB free. K3s needs %d MiB. Make room, or set its dataDir.", dir, fs.FreeMiB, leastDataMiB)
	case fs.FreeMiB < advisedDataMiB:
		v.warn("%s has %d MiB free, and K3s and its images take about %d MiB. Pods are evicted when it runs low.", dir, fs.FreeMiB, advisedDataMiB)
	}
	switch kind, _, _ := strings.Cut(fs.Type, "."); kind {
	case "tmpfs", "ramfs":
		v.warn("%s is on %s, so K3s loses its data at a reboot. Set its dataDir to a folder on a disk.", dir, kind)
	case "nfs", "nfs4", "cifs", "fuse", "fuseblk", "vfat", "exfat", "ntfs3", "ecryptfs":
		if !i.node.hasOwnSnapshotter() {
			v.warn("%s is on %s, where containerd cannot mount overlays. Set its dataDir to a folder on ext4 or XFS.", dir, fs.Type)
		}
	}
}

func (p *plan) flannelBackend() string {
	return settingText(p.lead.Settings["flannel-backend"], "vxlan")
}

// flannelModule names the kernel module that the backend needs, if any.
func (p *plan) flannelModule() string {
	return map[string]string{"vxlan": "vxlan", "wireguard-native": "wireguard"}[p.flannelBackend()]
}

// From this minor release on, the kubelet does not start on cgroup v1 unless it is told to.
const firstWithoutCgroupV1 = 35

func (i inspection) checkKernel(v *findings) {
	if i.Has("no-memory-cgroup") {
		v.refuse("The memory cgroup is off. Add 'cgroup_memory=1 cgroup_enable=memory' to the kernel's command line.")
	}
	for _, module := range []string{"overlay", "br_netfilter"} {
		if i.Has("no-" + module) {
			v.refuse("The kernel has no %s module. For a container, load it on its host.", module)
		}
	}
	if module := i.plan.flannelModule(); i.Has("no-" + module) {
		complain := v.refuse
		if len(i.node.Host.Packages) > 0 || len(i.node.Host.Commands) > 0 || i.node.Settings["flannel-conf"] != nil {
			complain = v.warn
		}
		complain("The kernel has no %s module, which flannel needs. Install it, as with linux-modules-extra-raspi on a Raspberry Pi.", module)
	}
	// A kubelet's own config file can allow it as well, so this is no refusal.
	isAllowed := strings.Contains(settingText(i.node.Settings["kubelet-arg"], ""), "fail-cgroupv1=false")
	if i.Has("cgroup-v1") && k3sversion.Minor(i.plan.args.Version) >= firstWithoutCgroupV1 && !isAllowed {
		v.warn("It has cgroup v1, on which the kubelet refuses to start from Kubernetes 1.%d on. "+
			"Boot it with systemd.unified_cgroup_hierarchy=1, or add fail-cgroupv1=false to kubelet-arg.", firstWithoutCgroupV1)
	}
}

func (i inspection) checkAddress(v *findings) {
	own, exists := i.Find(i.address)
	if !exists {
		var addresses []string
		for _, address := range i.Addresses {
			addresses = append(addresses, address.Addr().String())
		}
		v.refuse("It does not have the address %s, only: %s. Correct its address in the stack file.", i.address, strings.Join(addresses, " "))
		return
	}
	if !i.plan.hasFlannel() || i.node.Settings["vpn-auth"] != nil || i.node.Settings["vpn-auth-file"] != nil {
		return
	}
	if chosen := settingText(i.node.Settings["flannel-iface"], ""); chosen != "" {
		if _, exists := i.Preferred(chosen); !exists {
			v.warn("It has no interface %s with an IPv4 address, and K3s does not start without the one that flannel-iface names.", chosen)
		}
		return
	}
	// K3s can tell flannel an interface, but no address on it.
	taken, _ := i.Preferred(own.Interface)
	if taken.Addr() == i.address {
		return
	}
	complain := v.refuse
	mayWork := own.Contains(taken.Addr()) || len(i.plan.args.Nodes) == 1 || i.isInstalled() || i.plan.lead.Settings["flannel-external-ip"] != nil
	if mayWork {
		complain = v.warn
	}
	complain("Flannel would carry the pods' traffic from %s, the first address of %s, and not from the node's %s. Make that the first, "+
		"or use the other as the node's address. If all nodes do reach %[1]s, set 'flannel-iface: %[2]s' in its k3sConfig.", taken.Addr(), own.Interface, i.address)
}

func (i inspection) checkRoutes(v *findings) {
	if i.Has("no-default-route") {
		v.warn("It has no default route, without which it cannot reach Services by their cluster addresses. Add one, even to a dummy interface.")
	}
	if i.isInstalled() {
		return
	}
	for _, r := range []struct {
		key     string
		network netip.Prefix
	}{{"k3s.podCidr", i.plan.args.PodCIDR}, {"k3s.serviceCidr", i.plan.args.ServiceCIDR}} {
		if at := slices.IndexFunc(i.Addresses, func(a host.Address) bool { return a.Overlaps(r.network) }); at >= 0 {
			own := i.Addresses[at]
			// An address without a subnet has no route, as when a plugin has left it behind.
			complain := v.refuse
			if own.IsSingleIP() {
				complain = v.warn
			}
			complain("One of its own networks overlaps %s: %s on %s. Move %s.", r.network, own.Masked(), own.Interface, r.key)
			continue
		}
		for route := range strings.FieldsSeq(i.results["routes"]) {
			first, _, _ := strings.Cut(route, "/")
			if address, _ := netip.ParseAddr(first); r.network.Contains(address) {
				v.warn("It has a route to %s, as a VPN adds, which lies in %s. Remove the route, or move %s.", route, r.network, r.key)
			}
		}
	}
}

// isDisabled reports whether one of K3s's packaged components is turned off.
func (p *plan) isDisabled(component string) bool {
	return slices.Contains(strings.FieldsFunc(settingText(p.lead.Settings["disable"], ""), func(r rune) bool { return r == ',' || r == ' ' }), component)
}

func (i inspection) checkPorts(v *findings) {
	// A port in needed is fixed. A setting can move each one in usual, so those only get a warning.
	needed := []string{"tcp/10250"}
	usual := map[string]string{"tcp/6444": "K3s", "tcp/10248": "the kubelet", "tcp/10249": "kube-proxy", "tcp/10256": "kube-proxy"}
	if i.node.Server {
		needed = append(needed, "tcp/6443", "tcp/2379", "tcp/2380")
		usual["tcp/10257"], usual["tcp/10259"], usual["tcp/2381"], usual["tcp/2382"] = "the controller manager", "the scheduler", "etcd", "etcd"
	}
	usual[map[string]string{"vxlan": "udp/8472", "wireguard-native": "udp/51820"}[i.plan.flannelBackend()]] = "flannel"
	hasIngress := !i.plan.isDisabled("traefik") && !i.plan.isDisabled("servicelb")

	for listener := range strings.FieldsSeq(i.results["ports"]) {
		fields := strings.SplitN(listener, "/", 3)
		if len(fields) < 3 {
			continue // The rest of a program's name with a space in it.
		}
		socket, port, program := fields[0]+"/"+fields[1], fields[1], cmp.Or(fields[2], "the kernel")
		switch {
		case slices.Contains(needed, socket):
			v.refuse("Port %s is in use by %s. Stop what listens there.", port, program)
		case usual[socket] != "":
			v.warn("Port %s/%s is in use by %s, and %s wants it too. Stop what listens there.", port, fields[0], program, usual[socket])
		case hasIngress && (socket == "tcp/80" || socket == "tcp/443"):
			v.warn("Port %s is in use by %s, and K3s's ServiceLB will lead it to Traefik instead. "+
				"To keep it, add traefik or servicelb to k3s.serverConfig.disable.", port, program)
		}
	}
}

func (i inspection) checkOutbound(v *findings) {
	if failure := i.results["no-download"]; failure != "" {
		url, reason, _ := strings.Cut(failure, " ")
		v.refuse("It cannot download %s (%s). Check k3s.version and its outbound access, or set host.proxy, or k3s.releasesUrl and k3s.sourceUrl.", url, reason)
	}
	if servers := i.results["no-server"]; servers != "" {
		v.refuse("It cannot reach the server at %s. Check that address, and the routes and firewalls between them.", servers)
	}
	if i.Has("proxy") && i.node.Proxy == nil {
		v.warn("It has a proxy in /etc/environment, which K3s and containerd do not read. If images must come through it, set host.proxy.")
	}
}

// A certificate is refused by a host on which it is not valid yet, and tokens and leases go by the clock too.
const mostSkew, advisedSkew = 5 * time.Minute, 30 * time.Second

func (i inspection) checkClock(v *findings) {
	skew, _ := time.ParseDuration(i.results["skew"] + "s") // None where the downloads were not tried.
	switch {
	case skew.Abs() > mostSkew:
		v.refuse("Its clock is %.0f s off, so certificates would be refused. Turn on time synchronisation.", skew.Seconds())
	case i.clockOffset.Abs() > advisedSkew:
		v.warn("Its clock differs by %s from that of the machine that runs Pulumi. Turn on time synchronisation on whichever is wrong.", i.clockOffset.Abs())
	}
}

func (i inspection) checkDropIns(v *findings) {
	// An adoption removes them, as the stack file has their settings.
	if i.node.adopts() {
		return
	}
	for file := range strings.FieldsSeq(i.results["drop-ins"]) {
		if !slices.ContainsFunc(i.node.Host.Files, func(f host.File) bool { return f.Path == file }) {
			v.warn("It has %s, whose settings override those of the stack file. Remove it, or move them there.", file)
		}
	}
}
