package k3s

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/components/machine"
)

// This file says which edit does what to a node. The first three rows are stored in the state, so how they are computed never changes.
//
//	A change of           made of                                                        does
//	preflightTriggers     machine ID, generation, role                                   reinstalls the node
//	drainKey              version, generation, shape, restart key, replace key           drains it
//	revision              installation, version, config.yaml, registries, restoration,   restarts K3s
//	                      renewals, proxy, image bundle and the files that K3s reads
//	hostFingerprint       all that the file says of the node, but labels and annotations runs prepare and apply
//	clusterFingerprint    every node's epoch, labels and annotations                     runs reconcile

func preflightTriggers(n Node, machineID pulumi.StringInput) pulumi.Array {
	return pulumi.Array{machineID, pulumi.Int(n.Generation), pulumi.String(n.role())}
}

// machineKey says which installation a node is, and on what kind of machine.
type machineKey struct {
	generation int
	// host is the ID of an existing host, and empty for any other machine.
	host string
	// keys are empty where an earlier release has stored none, or the machine's component has none.
	keys machine.Keys
}

func (n Node) machineKey() machineKey {
	if n.Borrowed {
		return machineKey{generation: n.Generation, host: n.shape()}
	}
	return machineKey{generation: n.Generation, keys: n.Keys}
}

func parseMachineKey(generation, host, keys string) machineKey {
	key := machineKey{host: host}
	// Keelson wrote both texts, so they parse.
	key.generation, _ = strconv.Atoi(generation)
	_ = json.Unmarshal([]byte(keys), &key.keys)
	return key
}

func (k machineKey) hasKeys() bool { return len(k.keys.Replace) > 0 }

func (k machineKey) keysText() string {
	text, _ := json.Marshal(k.keys) // Maps of text cannot fail.
	return string(text)
}

// drainKey holds the triggers of a node's drain step. Earlier releases stored only the first three.
type drainKey struct {
	machineKey
	version, shape string
}

func (k drainKey) triggers() pulumi.Array {
	return pulumi.Array{pulumi.String(k.version), pulumi.Int(k.generation), pulumi.String(k.shape), pulumi.String(k.keysText())}
}

// changeLabel is the value of the Node's keelson/change label.
func (k drainKey) changeLabel() string {
	return fingerprint(fmt.Sprintf("%s %d %s", k.version, k.generation, k.shape))
}

// installLabel is the value of the Node's keelson/life label. The host's owner file has it too.
func (s *nodeSteps) installLabel() pulumi.StringOutput { return fingerprintOf(s.installID) }

// revision holds whatever K3s reads only when it starts. It is salted, because the hash is stored unencrypted.
func (b *builder) revision(n *nodePlan, installID, config pulumi.StringOutput) pulumi.StringOutput {
	var clusterID pulumi.StringInput = pulumi.String("")
	if !n.Server {
		clusterID = b.cluster.ID
	}
	return fingerprintOf(pulumi.Sprintf("%q %q %q %q %q %q %q %d%s", b.agentPassword, clusterID, installID,
		b.args.Version, config, b.args.Registries, b.plan.restoration, b.args.Renewals, b.plan.startInputs(n)))
}

// nodePassword is derived from the node's name. K3s would generate a random one, and then refuse the rebuilt node for not knowing it.
func (b *builder) nodePassword(n *nodePlan) pulumi.StringOutput {
	return pulumi.Sprintf("%s.%s", b.serverPassword, n.Name).ApplyT(digest).(pulumi.StringOutput)
}

// hostFingerprint needs no machine, so it is known before any work starts. Addresses that a provider allocates are
// not in it: they reach the prepare step as a digest of config.yaml.
func (p *plan) hostFingerprint(n *nodePlan) string {
	args := p.args
	text, _ := json.Marshal([]any{ // The settings came from JSON, or are marshalled to YAML later, which reports their faults.
		p.facts.salt, p.facts.authorizedKeys, args.Version, args.Registries, args.Renewals, p.restoration, args.PodCIDR, args.ServiceCIDR,
		n.Generation, n.shape(), n.Keys, n.Offline, n.Settings, n.Taints, n.DataDisks, literal(n.PrivateIP),
	})
	return fingerprint(string(text) + p.hostInputs(n))
}

func (p *plan) clusterFingerprint() string {
	entries := map[string]string{}
	for _, n := range p.nodes() {
		entries[n.Name] = n.record.Epoch + " " + n.labelList() + n.annotationList()
	}
	return fingerprint(fmt.Sprint(entries))
}

func digest(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

// fingerprint is a short hash, which is stored unencrypted.
func fingerprint(text string) string { return digest(text)[:16] }

func fingerprintOf(text pulumi.StringOutput) pulumi.StringOutput {
	return pulumi.Unsecret(text.ApplyT(fingerprint)).(pulumi.StringOutput)
}

// runsFingerprint changes whenever a node's steps have run again, and not with their order.
func runsFingerprint(runs []string) string {
	return fingerprint(fmt.Sprint(slices.Sorted(slices.Values(runs))))
}
