package k3s

import (
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/bootstrap/host"
	"github.com/keelson/keelson/components/machine"
)

type reported = map[string]string

// fitHost is what the preflight reports of a host with nothing wrong, but for some other results.
func fitHost(address string, others reported) reported {
	const disk = "/ ext4 rw,relatime 20000000000"
	results := reported{
		"size": "2 4000000", "addresses": "eth0," + address + "/24,0", "mtu": "1500", "machine-id": "id-of-" + address, "skew": "1",
		"data-fs": disk, "bin-fs": disk, "state-fs": disk, "host-key": "ssh-ed25519 key-of-" + address,
	}
	maps.Copy(results, others)
	return results
}

func newPlanOf(t *testing.T, args Args) *plan {
	t.Helper()
	args.fillDefaults()
	p, err := newPlan(args, &PreviousState{})
	require.NoError(t, err)
	return p
}

func requireFindings(t *testing.T, wanted, found []string) {
	t.Helper()
	require.Len(t, found, len(wanted), strings.Join(found, "\n"))
	for i := range wanted {
		assert.Contains(t, found[i], wanted[i])
	}
}

func TestEachFactGetsItsVerdict(t *testing.T) {
	dataDir := func(dir string) edit { return onNode("s1", func(n *Node) { n.DataDir = dir }) }
	withDisk := onNode("s1", func(n *Node) { n.DataDisks = []machine.DataDisk{{Name: "data", Mount: "/mnt/data"}} })
	const second, small = "eth0,198.51.100.21/24,0 eth0,10.0.0.11/24,0", "/ ext4 rw,noexec 500000000"
	for name, c := range map[string]struct {
		results            reported
		edits              []edit
		problems, warnings []string
	}{
		"a fit host":                       {},
		"too little":                       {results: reported{"size": "2 512000"}, problems: []string{"It has 500 MiB of memory. Its role needs 850 MiB."}},
		"a small server":                   {results: reported{"size": "1 1000000"}, warnings: []string{"asks for 2 GB on a server", "It has one CPU"}},
		"noexec":                           {results: reported{"data-fs": "/var/lib/rancher ext4 rw,noexec 9000000000"}, problems: []string{"/var/lib/rancher is mounted noexec"}},
		"a noexec program":                 {results: reported{"bin-fs": "/usr/local ext4 rw,noexec 9000000000"}, problems: []string{"programs from /usr/local/bin"}},
		"read-only":                        {results: reported{"bin-fs": "/usr ext4 ro 9000000000"}, problems: []string{"/usr is mounted read-only"}},
		"a full disk":                      {results: reported{"data-fs": "/ ext4 rw 500000000"}, problems: []string{"/var/lib/rancher/k3s has 476 MiB free"}},
		"a tight disk":                     {results: reported{"data-fs": "/ ext4 rw 2000000000"}, warnings: []string{"has 1907 MiB free"}},
		"a full disk that a rebuild frees": {results: reported{"data-fs": "/ ext4 rw 500000000", "installed": "true"}, warnings: []string{"476 MiB free"}},
		"no room for the download":         {results: reported{"state-fs": "/var ext4 rw 1000000"}, problems: []string{"/var/lib/keelson has 0 MiB"}},
		"tmpfs":                            {results: reported{"data-fs": "/var tmpfs rw 9000000000"}, warnings: []string{"loses its data at a reboot"}},
		"NFS":                              {results: reported{"data-fs": "/var nfs4 rw 9000000000"}, warnings: []string{"cannot mount overlays"}},
		"a dataDir spares /var":            {results: reported{"state-fs": small}, edits: []edit{dataDir("/srv/k3s")}},
		"a dataDir is judged": {results: reported{"data-fs": small}, edits: []edit{dataDir("/srv/k3s")},
			problems: []string{"programs from /srv/k3s", "/srv/k3s has 476 MiB free"}},
		"a disk will cover it": {results: reported{"data-fs": small, "data-device": "9000000000"}, edits: []edit{withDisk, dataDir("/mnt/data/k3s")}},
		"a small disk will": {results: reported{"data-device": "1000000000"}, edits: []edit{withDisk, dataDir("/mnt/data/k3s")},
			warnings: []string{"data disk data holds /mnt/data/k3s, and has only 953 MiB"}},
		"a disk is mounted noexec": {results: reported{"data-fs": "/mnt/data xfs rw,noexec 9000000000"}, edits: []edit{withDisk, dataDir("/mnt/data/k3s")},
			problems: []string{"/mnt/data is mounted noexec"}},
		"a disk with a similar name": {results: reported{"data-fs": "/ ext4 noexec 9000000000"}, edits: []edit{withDisk, dataDir("/mnt/data2")},
			problems: []string{"noexec"}},

		"the kernel": {results: reported{"traits": "no-memory-cgroup no-overlay no-br_netfilter no-vxlan"},
			problems: []string{"memory cgroup is off", "no overlay module", "no br_netfilter module", "no vxlan module"}},
		"a package may bring vxlan": {results: reported{"traits": "no-vxlan"}, warnings: []string{"no vxlan module"},
			edits: []edit{onNode("s1", func(n *Node) { n.Host.Packages = []string{"linux-modules-extra-raspi"} })}},
		"wireguard":             {results: reported{"traits": "no-wireguard"}, edits: []edit{set("s1", "flannel-backend", "wireguard-native")}, problems: []string{"no wireguard"}},
		"cgroup v1":             {results: reported{"traits": "cgroup-v1"}, warnings: []string{"It has cgroup v1"}},
		"cgroup v1 is allowed":  {results: reported{"traits": "cgroup-v1"}, edits: []edit{set("s1", "kubelet-arg", []any{"fail-cgroupv1=false"})}},
		"cgroup v1 before 1.35": {results: reported{"traits": "cgroup-v1"}, edits: []edit{func(a *Args) { a.Version = "v1.34.1+k3s1" }}},

		"another address":                   {results: reported{"addresses": "eth0,10.0.0.12/24,0"}, problems: []string{"does not have the address 10.0.0.11, only: 10.0.0.12."}},
		"a second address":                  {results: reported{"addresses": second}, problems: []string{"from 198.51.100.21, the first address of eth0"}},
		"a static address beside DHCP's":    {results: reported{"addresses": "eth0,10.0.0.11/24,1 eth0,10.0.0.99/24,0"}, warnings: []string{"from 10.0.0.99"}},
		"DHCP's address beside a static":    {results: reported{"addresses": "eth0,198.51.100.21/24,1 eth0,10.0.0.11/24,0"}},
		"a second interface":                {results: reported{"addresses": "eth0,198.51.100.21/24,0 eth1,10.0.0.11/24,0"}},
		"a point-to-point link":             {results: reported{"addresses": "tun0,10.0.0.11,0"}},
		"a second address that has worked":  {results: reported{"addresses": second, "installed": "true"}, warnings: []string{"from 198.51.100.21"}},
		"a second address of the only node": {results: reported{"addresses": second}, edits: []edit{remove("a1")}, warnings: []string{"from 198.51.100.21"}},
		"a second address by choice":        {results: reported{"addresses": second}, edits: []edit{set("s1", "flannel-iface", "eth0")}},
		"a second address without flannel":  {results: reported{"addresses": second}, edits: []edit{set("s1", "flannel-backend", "none")}},
		"a missing interface":               {edits: []edit{set("s1", "flannel-iface", "wg0")}, warnings: []string{"no interface wg0"}},
		"an overlap": {results: reported{"addresses": "eth0,10.0.0.11/24,0 wlan0,10.42.0.1/24,0", "routes": "10.42.0.0/24"},
			problems: []string{"overlaps 10.42.0.0/16: 10.42.0.0/24 on wlan0. Move k3s.podCidr."}},
		"K3s's own networks": {results: reported{"addresses": "eth0,10.0.0.11/24,0 cni0,10.42.0.1/24,0", "installed": "true"}},
		"a VPN's route":      {results: reported{"routes": "10.43.8.0/22"}, warnings: []string{"route to 10.43.8.0/22"}},
		"no default route":   {results: reported{"traits": "no-default-route"}, warnings: []string{"no default route"}},

		"ports": {results: reported{"ports": "tcp/2379/etcd tcp/443/nginx tcp/6444/haproxy tcp/2375/dockerd udp/443/caddy udp/8472/"},
			problems: []string{"Port 2379 is in use by etcd"},
			warnings: []string{"Port 443 is in use by nginx, and K3s's ServiceLB", "Port 6444/tcp is in use by haproxy", "8472/udp is in use by the kernel"}},
		"a web server without Traefik":   {results: reported{"ports": "tcp/80/nginx"}, edits: []edit{set("s1", "disable", []any{"traefik"})}},
		"a web server without ServiceLB": {results: reported{"ports": "tcp/80/nginx"}, edits: []edit{set("s1", "disable", "local-storage, servicelb")}},

		"no way out": {results: reported{"no-download": "https://mirror/k3s (6) Could not resolve host", "no-server": "10.0.0.12"},
			problems: []string{"cannot download https://mirror/k3s ((6) Could not resolve host)", "cannot reach the server at 10.0.0.12"}},
		"a proxy of its own":  {results: reported{"traits": "proxy"}, warnings: []string{"set host.proxy"}},
		"the stack's proxy":   {results: reported{"traits": "proxy"}, edits: []edit{onNode("s1", func(n *Node) { n.Proxy = &host.Proxy{} })}},
		"the clock":           {results: reported{"skew": "-400"}, problems: []string{"Its clock is -400 s off"}},
		"a forgotten drop-in": {results: reported{"drop-ins": "/etc/rancher/k3s/config.yaml.d/old.yaml"}, warnings: []string{"old.yaml, whose settings override"}},
		"the stack's drop-in": {results: reported{"drop-ins": "/d/a.yaml"}, edits: []edit{onNode("s1", func(n *Node) { n.Host.Files = []host.File{{Path: "/d/a.yaml"}} })}},
		"the script's own":    {results: reported{"problem-0": "100% first", "problem-1": "second"}, problems: []string{"100% first", "second"}},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPlanOf(t, newArgs(1, 1).edited(c.edits...))
			v := p.inspect(p.lead, "10.0.0.11", fitHost("10.0.0.11", c.results)).check()
			requireFindings(t, c.problems, v.problems)
			requireFindings(t, c.warnings, v.warnings)
		})
	}
}

func TestAnAgentNeedsLessThanAServer(t *testing.T) {
	p := newPlanOf(t, newArgs(1, 1))
	assert.Zero(t, p.inspect(p.agents[0], "10.0.0.21", fitHost("10.0.0.21", reported{"size": "1 480000", "ports": "tcp/2379/etcd"})).check())
}

func TestAClockThatDiffersFromTheOperatorsGetsAWarning(t *testing.T) {
	p := newPlanOf(t, newArgs(1, 0))
	found := p.inspect(p.lead, "10.0.0.11", fitHost("10.0.0.11", nil))
	found.clockOffset = -2 * time.Minute
	requireFindings(t, []string{"Its clock differs by 2m0s"}, found.check().warnings)
}

func TestNewHostsAreComparedWithAllOthers(t *testing.T) {
	for name, c := range map[string]struct {
		// s1 and a1 have joined, and a2 and a3 are new.
		s1, a1, a2, a3 reported
		edits          []edit
		wanted         []string
	}{
		"alike":                  {},
		"jumbo frames":           {a2: reported{"mtu": "9000"}, wanted: []string{"1500 on a3, s1 (when it joined), a1 (when it joined); 9000 on a2."}},
		"two new clones":         {a2: reported{"machine-id": "x"}, a3: reported{"machine-id": "x"}, wanted: []string{"a2, a3 have the same /etc/machine-id"}},
		"a clone of an old host": {a1: reported{"host-key": "x"}, a3: reported{"host-key": "x"}, wanted: []string{"a3, a1 (when it joined) have the same SSH host key"}},
		"two old clones":         {s1: reported{"machine-id": "x"}, a1: reported{"machine-id": "x"}},
		"hosts without facts":    {s1: reported{"mtu": "", "machine-id": "", "addresses": ""}, a2: reported{"machine-id": ""}},
		"Docker's bridge": {a2: reported{"addresses": "eth0,10.0.0.22/24,0 docker0,10.0.0.1/28,0"},
			wanted: []string{"a2: Its network 10.0.0.0/28 on docker0 covers the address of s1,"}},
		"Wi-Fi on the same LAN": {a2: reported{"addresses": "eth0,10.0.0.22/24,0 wlan0,10.0.0.99/24,1"}},
		"host-gw across subnets": {a2: reported{"addresses": "eth0,10.0.0.22/28,0"}, edits: []edit{set("s1", "flannel-backend", "host-gw")},
			wanted: []string{"a2: Its subnet 10.0.0.16/28 does not hold s1,"}},
		"vxlan across subnets": {a2: reported{"addresses": "eth0,10.0.0.22/28,0"}},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPlanOf(t, newArgs(1, 3).edited(c.edits...))
			var hosts []peerHost
			for i, results := range []reported{c.s1, c.a1, c.a2, c.a3} {
				n := p.nodes()[i]
				peer := p.inspect(n, literal(n.PrivateIP), fitHost(literal(n.PrivateIP), results)).asPeer()
				peer.isStale = i < 2
				hosts = append(hosts, peer)
			}
			requireFindings(t, c.wanted, p.compareHosts(hosts[2:], hosts[:2]))
		})
	}
}
