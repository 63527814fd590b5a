package verify

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/bootstrap/k3s"
	"github.com/keelson/keelson/cmd/keelson/internal/checklist"
	"github.com/keelson/keelson/cmd/keelson/internal/nodessh"
	"github.com/keelson/keelson/internal/mocks"
	"github.com/keelson/keelson/stacks/config"
	"github.com/keelson/keelson/stacks/outputs"
)

const version = "v1.36.5+k3s1"

func object[T any](text string) *T {
	var value T
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		panic(err)
	}
	return &value
}

func kubeNodeAt(ip, version, ready string) kubeNode {
	return *object[kubeNode](fmt.Sprintf(`{"metadata": {"labels": {"keelson/life": "1", "zone": "a", "others": "too"}, "annotations": {
		"owner": "team", "keelson/labels": "zone=a", "keelson/taints": "gpu=yes:NoSchedule spot:NoExecute", "k3s.io/node-args": %q}},
		"spec": {"taints": [{"key": "gpu", "value": "yes", "effect": "NoSchedule"}, {"key": "spot", "effect": "NoExecute"}]},
		"status": {"addresses": [{"type": "InternalIP", "address": %q}], "nodeInfo": {"kubeletVersion": %q},
		"conditions": [{"type": "DiskPressure", "status": "False"}, {"type": "Ready", "status": %q, "message": "so says the kubelet"}]}}`,
		startArguments, ip, version, ready))
}

// healthy is the server a and the agent b in one account, and the agent c in another.
func healthy() *observations {
	o := &observations{
		now: time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC),
		cfg: &config.Config{
			Name: "prod", K3s: config.K3s{Version: version},
			OCI: &config.OCI{LoadBalancers: map[string]config.OCILoadBalancer{"web": {Listeners: map[string]config.OCIListener{"https": {Port: 443, TargetPort: new(30443)}}}}},
			ArgoCD: &config.ArgoCD{
				Apps:    map[string]config.App{"root": {}},
				Secrets: map[string]config.KubernetesSecret{"v": {Namespace: "vault", Name: "config", Data: map[string]config.Secret{"hcl": "canary"}}},
			},
		},
		out: outputs.Outputs{
			Kubeconfig: mocks.Kubeconfig, K3sVersion: version, APIURL: "https://api:6443", PrivateAPIURL: "https://10.0.0.1:6443", Nodes: map[string]outputs.Node{},
			ArgoCD:        &outputs.ArgoCD{Namespace: "argocd", Apps: []string{"root"}},
			LoadBalancers: map[string]outputs.LoadBalancer{"web": {PublicIP: "203.0.113.1", Listeners: map[string]outputs.Listener{"https": {Port: 443, TargetPort: 30443}}}},
		},
		desired: map[string]k3s.Wanted{}, hosts: map[string]host{}, balancerDials: map[string]dialResult{"203.0.113.1:443": open},
		api: apiView{
			nodes:   map[string]kubeNode{},
			secrets: map[string]fetched[kubeSecret]{"vault/config": {object: object[kubeSecret](`{"data": {"hcl": "Y2FuYXJ5"}}`)}},
			apps:    map[string]fetched[application]{"root": {object: object[application](`{"status": {"sync": {"status": "Synced"}}}`)}},
		},
	}
	for i, words := range [][]string{{"a", "server", "one"}, {"b", "agent", "one"}, {"c", "agent", "two"}} {
		name, ip := words[0], fmt.Sprint("10.0.0.", i+1)
		spec := config.NodeSpec{Role: config.Role(words[1]), DataDisks: map[string]config.DataDisk{"data": {Mount: "/mnt/data"}}}
		o.cfg.Nodes = append(o.cfg.Nodes, config.Node{Name: name, NodeSpec: spec})
		o.out.Nodes[name] = outputs.Node{Role: words[1], Account: words[2], PrivateIP: ip, SSHPort: 22, SSHUser: "admin"}
		o.api.nodes[name] = kubeNodeAt(ip, version, "True")
		o.desired[name] = wantedContents()
		h := parseHost(fmt.Sprintf("Welcome!\n\nservice active\njoins https://10.0.0.1:6443 /etc/join.yaml\noverlay 10.42.%d.0\noverlay-mtu 1450\n"+
			"mount /mnt/data rw /dev/sdb\ndialled %s:30443 open\n", i, ip) + cleanDisk(o.unit(name), words[1]).report(o.now))
		h.now, h.certificates["/tls/ca.crt"] = o.now, o.now.AddDate(9, 0, 0)
		o.hosts[name] = h
	}
	o.answerPaths(func(path) bool { return false })
	return o
}

func (o *observations) answerPaths(isBlocked func(path) bool) {
	o.paths = nil
	for _, from := range o.reached() {
		for _, p := range o.pathsFrom(from, o.reached()) {
			if p.answer = refused; isBlocked(p) {
				p.answer = noReply
			}
			o.paths = append(o.paths, p)
		}
	}
}

func (o *observations) cutOff(name string, err error) {
	o.hosts[name] = host{err: err}
	o.answerPaths(func(path) bool { return false })
}

func (o *observations) setApp(text string) {
	o.api.apps["root"] = fetched[application]{object: object[application](text)}
}

// TestChecks lists, for each way to break, the start of every fault and warning that must be found.
func TestChecks(t *testing.T) {
	timedOut := fmt.Errorf("%w: Connection timed out", nodessh.ErrNoLogin)
	for name, test := range map[string]struct {
		damage func(*observations)
		wanted []string
	}{
		"nothing": {func(*observations) {}, nil},
		"an edit that was not applied": {func(o *observations) {
			o.cfg.Nodes[1].Address.IP = netip.MustParseAddr("10.0.0.9")
			o.cfg.Nodes[2].Name, o.cfg.OCI.LoadBalancers = "d", nil
		}, []string{
			"fault outputs b: stale outputs: the stack file has the address 10.0.0.9, and the outputs have 10.0.0.2",
			"fault outputs c: stale outputs: this node is in the outputs, but no longer",
			"fault outputs d: stale outputs: this node is in the stack file, but not",
			"fault outputs web: stale outputs: this balancer",
		}},
		"nodes differ": {func(o *observations) {
			o.api.nodes["a"], o.api.nodes["b"] = kubeNodeAt("10.0.0.7", version, "True"), kubeNodeAt("10.0.0.2", "v1.35.1+k3s1", "True")
			o.api.nodes["x"] = o.api.nodes["c"]
			delete(o.api.nodes, "c")
		}, []string{
			"fault node a: stale outputs: it is at 10.0.0.7", "fault node b: runs v1.35.1+k3s1, not " + version,
			"fault node c: is in the stack, but missing", "fault node x: is in the cluster, but not in the stack",
		}},
		"a dead machine is not blamed on the network": {func(o *observations) {
			o.api.nodes["c"] = kubeNodeAt("10.0.0.3", version, "Unknown")
			o.cutOff("c", timedOut)
		}, []string{"fault ssh c: cannot log in", "fault node c: is not Ready: so says the kubelet"}},
		"port 22 is closed": {func(o *observations) { o.cutOff("c", timedOut) }, []string{"fault ssh c: the node is Ready, but port 22 is unreachable from this machine"}},
		"port 6443 is closed": {func(o *observations) { o.api.directErr, o.api.viaServer = errors.New("i/o timeout"), "a" },
			[]string{"fault api https://api:6443: answers on a, but is unreachable from this machine"}},
		"the API is down": {func(o *observations) { o.api = apiView{directErr: errors.New("refused")} }, []string{"fault api https://api:6443: no server answers"}},
		"a route is gone": {func(o *observations) { o.answerPaths(func(p path) bool { return p.from == "c" || p.to == "c" }) },
			[]string{"fault network one to two: nothing passes between the accounts either way", "fault network two to one: nothing passes"}},
		"one account admits nothing of the other": {func(o *observations) {
			o.answerPaths(func(p path) bool { return p.to == "c" || p.from == "c" && p.purpose == podNetwork })
		}, []string{"fault network one to two: a security list or a host's firewall blocks the kubelet (10250/tcp) from a to c"}},
		"the overlay's port is closed": {func(o *observations) {
			o.answerPaths(func(p path) bool { return p.from == "b" && p.target == "10.42.0.0:10250" })
		},
			[]string{"fault network one: a security list or a host's firewall blocks the pod network (8472/udp, or 51820/udp) from b to a or back"}},
		"a stopped K3s is not blamed on the pod network": {func(o *observations) {
			stopped := o.hosts["b"]
			stopped.service = "inactive"
			o.hosts["b"] = stopped
			delete(o.api.nodes, "b")
			o.answerPaths(func(p path) bool { return (p.from == "b" || p.to == "b") && strings.HasPrefix(p.target, "10.42.") })
		}, []string{"fault node b: is in the stack, but missing"}},
		"one node has jumbo frames": {func(o *observations) {
			jumbo := o.hosts["b"]
			jumbo.overlayMTU = 8950
			o.hosts["b"] = jumbo
		}, []string{"fault network mtu: the pod network has unequal MTUs, so large packets between pods are lost: 1450 on a, c; 8950 on b"}},
		"flannel's interface is deleted": {func(o *observations) {
			bare := o.hosts["b"]
			bare.overlayIP, bare.overlayMTU = "", 0
			o.hosts["b"], o.api.nodes["b"].Metadata.Annotations["flannel.alpha.coreos.com/backend-type"] = bare, "vxlan"
		}, []string{"fault network b: flannel's interface is gone"}},
		"no server has a quorum": {func(o *observations) { clear(o.hosts["a"].members) }, []string{"fault etcd members: no server that was reached is part of a quorum"}},
		"a switch drops full-size packets": {func(o *observations) {
			at := slices.IndexFunc(o.paths, func(p path) bool { return p.from == "b" && p.target == "10.42.0.0:10250" })
			o.paths[at].answer = stalled
		}, []string{"fault network one: the network's MTU is below the nodes': small packets pass, and full-size ones are lost to the pod network"}},
		"disks": {func(o *observations) {
			o.hosts["a"].mounts["/mnt/data"] = mount{device: "/dev/sdb", readOnly: true}
			clear(o.hosts["b"].mounts)
		}, []string{"fault disk a/data: /dev/sdb is read-only", "fault disk b/data: no data disk is mounted at /mnt/data"}},
		"nothing is behind the balancer": {func(o *observations) {
			clear(o.balancerDials)
			for _, h := range o.hosts {
				clear(h.dials)
			}
		}, []string{"fault balancer web/https: 203.0.113.1:443 does not answer, as nothing listens on port 30443"}},
		"a secret has lost a key": {func(o *observations) { clear(o.api.secrets["vault/config"].object.Data) }, []string{"fault secret vault/config: lacks hcl"}},
		"no controller":           {func(o *observations) { o.setApp(`{}`) }, []string{"fault app root: Argo CD has not reconciled it"}},
		"a sync failed": {func(o *observations) {
			o.setApp(`{"status": {"sync": {"status": "OutOfSync"}, "operationState": {"phase": "Failed", "message": "one\n\u001b[2Jtwo"}}}`)
		}, []string{"fault app root: Argo CD says: one [2Jtwo"}},
		"an old failure": {func(o *observations) {
			o.setApp(`{"status": {"sync": {"status": "Synced"}, "operationState": {"phase": "Failed", "message": "past"}}}`)
		}, nil},
		"out of sync": {func(o *observations) {
			o.setApp(`{"spec": {"syncPolicy": {"automated": {}}}, "status": {"sync": {"status": "OutOfSync"}}}`)
		}, []string{"fault app root: is OutOfSync"}},
		"synced by hand": {func(o *observations) { o.setApp(`{"status": {"sync": {"status": "OutOfSync"}}}`) }, []string{"warning app root: is OutOfSync, and autoSync is off"}},
		"certificates": {func(o *observations) {
			o.hosts["a"].certificates["/tls/serving.crt"] = o.now.AddDate(0, 0, -1)
			o.hosts["b"].certificates["/tls/serving.crt"] = o.now.AddDate(0, 0, 29)
			o.hosts["c"].certificates["/tls/serving.crt"] = o.now.AddDate(0, 0, 31)
		}, []string{"fault certificate a: /tls/serving.crt expired on 2029-12-31", "warning certificate b: /tls/serving.crt expires on 2030-01-30"}},
	} {
		t.Run(name, func(t *testing.T) {
			o := healthy()
			test.damage(o)
			var found []string
			for _, r := range o.checkAll() {
				if r.Status == checklist.Fault || r.Status == checklist.Warning {
					require.NotEmpty(t, r.Remedy, r)
					found = append(found, fmt.Sprintf("%s %s %s: %s", r.Status, r.Check, r.Subject, r.Detail))
				}
			}
			require.Len(t, found, len(test.wanted))
			for i, wanted := range test.wanted {
				require.True(t, strings.HasPrefix(found[i], wanted), "wanted %q, found %q", wanted, found[i])
			}
		})
	}
}

func TestAHealthyClusterSkipsNothing(t *testing.T) {
	results := healthy().checkAll()
	require.Empty(t, notOK(results))
	var checks []string
	for _, result := range results {
		checks = append(checks, result.Check)
	}
	// Scripts select rows of --json by these names.
	require.Equal(t, "annotations api app balancer certificate disk etcd files join keys labels network node outputs reboot secret "+
		"settings snapshot ssh sysctls taints", strings.Join(sortedSet(checks), " "))
}

func TestACertificateThatWasNotReadIsNoPass(t *testing.T) {
	o := healthy()
	o.out.Kubeconfig = ""
	clear(o.hosts["a"].certificates)
	o.hosts["b"] = parseHost("certificate /tls/empty.crt\n")
	require.Equal(t, 3, o.checkCertificates().Count(checklist.Skipped))
}
