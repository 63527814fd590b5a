//go:build lab

package test

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/keelson/keelson/internal/sorted"
	model "github.com/keelson/keelson/lab/internal/edits"
)

// apiTimeout allows for an etcd election, and for a K3s that an interrupted step has left starting.
const apiTimeout = 75 * time.Second

// retryFor retries a check until it passes. After the timeout, it returns the last error.
func retryFor(timeout time.Duration, check func() error) error {
	deadline := time.Now().Add(timeout)
	for {
		err := check()
		if err == nil || time.Now().After(deadline) {
			return err
		}
		time.Sleep(3 * time.Second)
	}
}

// brokenRules collects findings.
type brokenRules []error

func (b *brokenRules) require(holds bool, format string, args ...any) {
	if !holds {
		*b = append(*b, fmt.Errorf(format, args...))
	}
}

func (b *brokenRules) equal(what string, wanted, got any) {
	b.require(reflect.DeepEqual(wanted, got), "%s: %v, where the file has %v", what, got, wanted)
}

// checkSurvival checks what must be true after any update, even a failed one.
func (c *editedCluster) checkSurvival(mayLoseQuorum bool) error {
	var hosts map[string]hostState
	err := retryFor(apiTimeout, func() error {
		hosts = c.observeHosts()
		for _, host := range hosts {
			if host.hasQuorum() {
				return nil
			}
		}
		if mayLoseQuorum {
			return nil
		}
		return errors.New("etcd has lost its quorum")
	})
	if err == nil && !mayLoseQuorum {
		err = c.checkExportedVIP()
	}
	return errors.Join(err, c.checkExistingIDs(), c.checkData(hosts))
}

// checkData looks for the objects in every etcd that answers, so it also detects a second, empty cluster.
func (c *editedCluster) checkData(hosts map[string]hostState) error {
	var broken brokenRules
	for address, host := range hosts {
		for _, name := range c.objects {
			broken.require(!host.hasQuorum() || host.hasConfigMap(name), "etcd at %s has lost the ConfigMap %s", address, name)
		}
	}
	var unmounted []string
	for _, disk := range sorted.Keys(c.ledgers) {
		ledger := c.ledgers[disk]
		if host := hosts[ledger.address]; len(host.Mount) > 0 {
			broken.require(trimmed(host.Ledger) == ledger.text, "the data disk at %s has lost its file", ledger.address)
		} else {
			unmounted = append(unmounted, disk)
		}
	}
	if len(unmounted) > 0 {
		onImages := strings.Fields(c.hosts("ledgers"))
		for _, disk := range unmounted {
			broken.require(slices.Contains(onImages, c.ledgers[disk].text), "the data disk of %s has lost its file, or is gone", disk)
		}
	}
	return errors.Join(broken...)
}

// checkEquals compares the cluster with a file. It waits for etcd and the API to answer, but does not wait for the cluster to converge.
func (c *editedCluster) checkEquals(f model.File) (hosts map[string]hostState, err error) {
	var nodes map[string]nodeState
	servers := c.runningServers(f)
	err = retryFor(apiTimeout, func() (err error) {
		hosts = c.observeHosts()
		for _, address := range servers {
			if !hosts[address].hasQuorum() || len(hosts[address].Members) == 0 {
				return fmt.Errorf("etcd at %s has no quorum", address)
			}
		}
		nodes, err = c.observeNodes(servers[0])
		return err
	})
	if err != nil {
		return nil, err
	}
	return hosts, errors.Join(
		c.checkData(hosts), c.checkEtcd(f, hosts), c.checkNodes(f, nodes), c.checkHosts(f, hosts), c.checkVIP(f, hosts),
		checkAddons(f, hosts[servers[0]]), c.checkRootApp(f, servers[0], hosts[servers[0]]))
}

func (c *editedCluster) checkEtcd(f model.File, hosts map[string]hostState) error {
	var broken brokenRules
	var voters []string
	for _, server := range f.Servers() {
		voters = append(voters, f.Address(server))
	}
	slices.Sort(voters)
	for _, address := range c.runningServers(f) {
		broken.equal("etcd's members at "+address, voters, hosts[address].members())
		broken.require(f.Restore == "" || !hosts[address].hasConfigMap(newerThan(f.Restore)), "%s has not been restored at %s", f.Restore, address)
	}
	return errors.Join(broken...)
}

func (c *editedCluster) checkNodes(f model.File, nodes map[string]nodeState) error {
	var broken brokenRules
	for name := range nodes {
		broken.require(f.Node(name) != nil, "the Node %s is not in the file", name)
	}
	for _, n := range f.Nodes {
		node, isThere := nodes[n.Name]
		broken.require(isThere, "%s has no Node", n.Name)
		if !isThere || c.isDown(f, n) {
			continue
		}
		broken.require(node.isReady(), "%s is not Ready", n.Name)
		broken.require(!node.Spec.Unschedulable, "%s is cordoned", n.Name)
		broken.require(slices.Contains(node.Status.Addresses, nodeAddress{"InternalIP", f.Address(n)}), "%s is at %v", n.Name, node.Status.Addresses)
		broken.equal("the version of "+n.Name, f.Version.String(), node.Status.NodeInfo.KubeletVersion)
		broken.equal("the label tier of "+n.Name, n.Tier, node.Metadata.Labels["tier"])
		broken.equal("the annotation note of "+n.Name, n.Note, node.Metadata.Annotations["note"])
	}
	return errors.Join(broken...)
}

func (c *editedCluster) checkHosts(f model.File, hosts map[string]hostState) error {
	var broken brokenRules
	for address, host := range hosts {
		isListed := slices.ContainsFunc(f.Nodes, func(n model.Node) bool { return f.Address(n) == address })
		broken.require(isListed || c.mayKeepK3s[address] || len(host.Binary) == 0, "%s is not in the file, and has K3s", address)
		broken.require(isListed || c.mayKeepK3s[address] || hasOwnBanner(host) && len(host.Credentials) == 0, "%s is not in the file, and has files of the stack", address)
		broken.require(isListed || c.mayKeepK3s[address] || !inboundOpening.Match(host.Firewall), "%s is not in the file, and has openings in its firewall", address)
	}
	for _, n := range f.Nodes {
		if c.isDown(f, n) {
			continue
		}
		host := hosts[f.Address(n)]
		broken = append(broken, c.checkSettings(f, n, host), checkHostSection(f, n, host), checkOpenings(f, n, host))
		broken.equal("the data disk of "+n.Name+" is mounted", n.HasDisk, len(host.Mount) > 0)
		if ledger, isWritten := c.ledgers[diskOwner(f, n)]; isWritten && n.HasDisk {
			broken.require(trimmed(host.Ledger) == ledger.text, "%s does not have its own data disk", n.Name)
		}
		for _, key := range model.PublicKeys {
			broken.equal(n.Name+" authorises "+key, slices.Contains(f.PublicKeys, key), strings.Contains(string(host.AuthorizedKeys), key))
		}
		was := trimmed(host.InstalledAs)
		broken.require(was == "" || was == installation(n), "%s is still the installation of %s", installation(n), was)
	}
	return errors.Join(broken...)
}

func hasOwnBanner(host hostState) bool {
	return strings.HasPrefix(string(host.Banner), "Debian GNU/Linux")
}

// checkHostSection checks that a host matches the host sections, and has its original values for everything else.
func checkHostSection(f model.File, n model.Node, host hostState) error {
	var broken brokenRules
	wanted := f.HostSectionOf(n)
	broken.require(wanted.Banner == "" && hasOwnBanner(host) || wanted.Banner == string(host.Banner), "%s of %s holds %q", model.BannerFile, n.Name, host.Banner)
	broken.equal(model.RestartFile+" of "+n.Name, wanted.RestartText, string(host.RestartText))
	broken.equal(model.Sysctl+" of "+n.Name, cmp.Or(wanted.KeepAlive, "7200"), trimmed(host.KeepAlive))
	broken.equal("the last command on "+n.Name, cmp.Or(wanted.Word, trimmed(host.Word)), trimmed(host.Word))
	broken.equal("K3s on "+n.Name+" has the proxy", f.HasProxy, strings.Contains(string(host.Environment), "HTTPS_PROXY="+model.ProxyURL))
	broken.equal(n.Name+" has the image bundle", f.AirgapImages, len(host.Images) > 0)
	broken.equal("K3s's data on "+n.Name, cmp.Or(n.DataDir, "/var/lib/rancher/k3s")+"/agent/kubelet.kubeconfig", trimmed(host.Credentials))
	return errors.Join(broken...)
}

// editedFlags are the K3s settings that tests put into a file and take out again.
var editedFlags = []string{
	"debug", "misspelt", "kubelet-arg", "kube-apiserver-arg", "kube-scheduler-arg", "kube-controller-manager-arg", "secrets-encryption",
}

func (c *editedCluster) checkSettings(f model.File, n model.Node, host hostState) error {
	var broken brokenRules
	var written map[string]any
	if err := yaml.Unmarshal(host.Config, &written); err != nil {
		return fmt.Errorf("config.yaml of %s: %w", n.Name, err)
	}
	wanted := f.SettingsOf(n)
	broken.equal("node-name on the host of "+n.Name, n.Name, written["node-name"])
	for _, flag := range editedFlags {
		broken.equal(flag+" of "+n.Name, wanted[flag], written[flag])
	}
	invocation := trimmed(host.Invocation)
	broken.require(invocation != "", "K3s has not been started on %s", n.Name)
	if startedWith, isKnown := c.startedWith[invocation]; isKnown {
		broken.equal("the settings that "+n.Name+" was started with", startedAs(f, n), startedWith)
	}
	return errors.Join(broken...)
}

// startedAs returns all that K3s reads only when it starts.
func startedAs(f model.File, n model.Node) model.Settings {
	return f.SettingsOf(n).With(model.Settings{"files and environment": f.StartInputs(n)})
}

// checkStack compares what Pulumi has stored with a file that it has applied.
func (c *editedCluster) checkStack(f model.File) error {
	var broken brokenRules
	out := c.outputs()
	wanted, got := map[string]string{}, map[string]string{}
	for _, n := range f.Nodes {
		wanted[n.Name] = fmt.Sprintf("%s %s %d", n.Role, f.Address(n), n.Generation)
	}
	for name, n := range out.Nodes {
		got[name] = fmt.Sprintf("%s %s %d", n.Role, n.PrivateIP, n.Generation)
	}
	broken.equal("the output nodes", wanted, got)
	broken.equal("the output k3sVersion", f.Version.String(), out.K3sVersion)
	broken.equal("the output vip", f.VIP, out.VIP)
	lead := f.Node(out.LeadServer)
	broken.require(lead != nil && !lead.Offline && slices.ContainsFunc(f.Servers(), func(n model.Node) bool { return n.Name == lead.Name }),
		"the output leadServer is %q, which is no online server", out.LeadServer)
	_, err := c.tryExec("pulumi", "preview", "--expect-no-changes")
	broken.require(err == nil, "the next preview is not empty: %v", err)
	return errors.Join(broken...)
}
