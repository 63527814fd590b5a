package k3s

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/bootstrap/remote"
	"github.com/keelson/keelson/internal/sorted"
)

// errand is a step that runs once for each value of its triggers. Without a function it only records them.
type errand struct {
	name, subject string
	triggers      pulumi.Array

	function string
	host     remote.Host
	script   remote.Script
}

func (g *graph) errandFor(n *node, name string, triggers ...pulumi.Input) errand {
	return errand{name: g.stepName(n, name), subject: n.Name, triggers: triggers}
}

func (g *graph) send(e errand, opts ...pulumi.ResourceOption) (*remote.Step, error) {
	e.host.Patience = 0 // Errands go to servers that are running.
	return remote.NewStep(g.ctx, e.name, remote.StepArgs{
		Host: e.host, Script: e.script, Subject: e.subject, Create: e.function, Triggers: e.triggers, Once: true, Timeout: g.args.Timeout,
	}, append(opts, g.options)...)
}

// witness returns a server that can act for a node while that is away. An only server has none.
func (g *graph) witness(n *node) (remote.Host, bool) {
	if n != g.lead() {
		return g.lead().host, true
	}
	if peers := g.livingPeers(); len(peers) > 0 {
		return g.asItWas(peers[0]), true
	}
	return remote.Host{}, false
}

// livingPeers returns the servers beside the lead that can be counted on to be running.
func (g *graph) livingPeers() (peers []*node) {
	for _, n := range g.servers[1:] {
		if n.living && !n.Offline {
			peers = append(peers, n)
		}
	}
	return peers
}

// asItWas returns the endpoint of a server whose turn is yet to come. Asking its machine would wait for that turn.
func (g *graph) asItWas(n *node) remote.Host {
	host := remote.Host{Endpoint: n.SSH, Bastion: cmp.Or(g.bastion, n.Bastion)}
	host.Host, host.HostKey = pulumi.String(n.past.SSHHost), pulumi.String(n.past.HostKey)
	return host
}

// addDrain moves the workloads off a node that is about to be upgraded, restarted or rebuilt.
func (g *graph) addDrain(n *node, opts ...pulumi.ResourceOption) (err error) {
	e := g.errandFor(n, "drain", pulumi.String(g.args.Version), pulumi.Int(n.Generation), n.shape())
	if n.takesTurn() && !n.Offline && !g.isRestoring() {
		e.script = g.drainScript(n).With(g.releaseScript(skewSource)).With(remote.Script{
			Values: pulumi.StringMap{"FORMERLY": pulumi.String(n.Formerly), "CHANGE": g.change(n)},
		})
		if witness, ok := g.witness(n); ok {
			e.function, e.host = "make_way", witness
		} else if g.args.Version != g.args.Past.Version {
			// For any other change an only server is not dialled: the change may be what mends it.
			e.function, e.host = "make_way", g.asItWas(n)
		}
	}
	n.drain, err = g.send(e, opts...)
	return err
}

// addHalt stops a server for a restore, and leaves word for its apply step.
func (g *graph) addHalt(n *node, opts ...pulumi.ResourceOption) (err error) {
	e := g.errandFor(n, "halt", pulumi.String(g.args.Restoration), n.preflight.Life())
	if g.isRestoring() {
		e.function, e.host, e.script = "halt", n.host, g.haltScript(n)
	}
	n.halt, err = g.send(e, opts...)
	return err
}

// addVacate takes out of etcd whatever would keep a server from joining.
func (g *graph) addVacate(n *node, opts ...pulumi.ResourceOption) (*remote.Step, error) {
	e := g.errandFor(n, "vacate", n.preflight.Life())
	if witness, ok := g.witness(n); ok && (n != g.lead() || !g.isRestoring()) {
		e.function, e.host = "vacate", witness
		e.script = g.drainScript(n).With(remote.Script{
			Values: pulumi.StringMap{"LIFE": n.life()},
			Lists:  pulumi.StringArrayMap{"NAMES": names(g.servers)},
		})
	}
	return g.send(e, opts...)
}

// addAttempt records an edit before it is applied. A failed apply keeps its old inputs in the state, whatever it has done
// on the host, so without this an edit that is then taken back would be no change, and the host would stay as it was left.
func (g *graph) addAttempt(n *node) (err error) {
	var disks []string
	for _, disk := range n.DataDisks {
		disks = append(disks, disk.Name, disk.Device, disk.Mount)
	}
	n.attempt, err = g.send(g.errandFor(n, "attempt", fingerprint(pulumi.Sprintf("%s %q", n.revision, disks))), after(n.drain))
	return err
}

// addReady holds the next node back until this one is Ready again. New agents hold none back: the roster waits for them all.
func (g *graph) addReady(n *node) (err error) {
	e := g.errandFor(n, "ready", n.revision, n.drain.Life(), pulumi.Bool(n.Offline))
	if !n.Offline && (n.takesTurn() || n.Server && len(g.servers) > 1) {
		e.function, e.host, e.script = "admit", g.lead().host, g.admitScript([]*node{n}, []*node{n})
		if n.Server {
			e.host = n.host
		}
	}
	n.ready, err = g.send(e, after(n.apply), g.onLead)
	return err
}

// addRoster comes last. It waits for the new nodes, sets labels and taints, and takes out the nodes that are no longer wanted.
// Pulumi deletes their machines only afterwards, and only if this has succeeded.
func (g *graph) addRoster() error {
	var newcomers []*node
	var done []*remote.Step
	entries := pulumi.StringMap{}
	for _, n := range g.nodes() {
		if done = append(done, n.ready); !n.living {
			newcomers = append(newcomers, n)
		}
		entries[n.Name] = pulumi.Sprintf("%s %s %s", n.preflight.Life(), n.labelList(), n.taintList())
	}
	roster := entries.ToStringMapOutput().ApplyT(func(entries map[string]string) string { return fmt.Sprint(entries) }).(pulumi.StringOutput)
	step, err := g.send(errand{
		name:     g.name + "-roster",
		subject:  "the cluster",
		triggers: pulumi.Array{fingerprint(roster), pulumi.String(g.args.Restoration)},
		function: "call_roll",
		host:     g.lead().host,
		script:   g.admitScript(g.nodes(), newcomers).With(g.serverScript(drainSource)),
	}, after(done...))
	if err != nil {
		return err
	}
	g.cluster.Ready = []pulumi.Resource{step.Command}
	// Unlike the step's results, its URN is known in a preview.
	g.cluster.Version = step.URN().ApplyT(func(pulumi.URN) string { return g.args.Version }).(pulumi.StringOutput)
	return nil
}

// serverScript returns a script that works on Node objects.
func (g *graph) serverScript(source string) remote.Script {
	return remote.Script{Sources: []string{nodesSource, source}}
}

// drainScript lets the lead's errands turn to other servers: a failed update may have left K3s down on their witness.
func (g *graph) drainScript(n *node) remote.Script {
	var apis pulumi.StringArray
	if n == g.lead() {
		for _, server := range append(g.livingPeers(), n) {
			apis = append(apis, pulumi.String(server.past.PrivateIP))
		}
	}
	return g.serverScript(drainSource).With(remote.Script{Lists: pulumi.StringArrayMap{"APIS": apis}})
}

// change is the value of the Node's keelson/change label: what it has joined as, or was last drained for.
func (g *graph) change(n *node) pulumi.StringOutput {
	return fingerprint(pulumi.Sprintf("%s %d %s", g.args.Version, n.Generation, n.shape()))
}

func (g *graph) admitScript(marked, awaited []*node) remote.Script {
	var labels, taints pulumi.StringArray
	for _, n := range marked {
		labels, taints = append(labels, pulumi.String(n.labelList())), append(taints, pulumi.String(n.taintList()))
	}
	return g.serverScript(admitSource).With(remote.Script{
		Values: pulumi.StringMap{
			"VERSION": pulumi.String(g.args.Version),
			// Without flannel no node is Ready until the user's own network plugin arrives.
			"NEEDS_READY": truth(g.lead().Settings["flannel-backend"] != "none"),
		},
		Lists: pulumi.StringArrayMap{"NAMES": names(marked), "LABELS": labels, "TAINTS": taints, "AWAITED": names(awaited)},
	})
}

func names(nodes []*node) (list pulumi.StringArray) {
	for _, n := range nodes {
		list = append(list, pulumi.String(n.Name))
	}
	return list
}

func (n *node) labelList() string {
	var labels []string
	for _, key := range sorted.Keys(n.Labels) {
		labels = append(labels, key+"="+n.Labels[key])
	}
	return strings.Join(labels, " ")
}

func (n *node) taintList() string { return strings.Join(n.Taints, " ") }
