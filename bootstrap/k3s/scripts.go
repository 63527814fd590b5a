package k3s

import (
	"slices"
	"strconv"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/bootstrap/host"
	"github.com/keelson/keelson/bootstrap/remote"
)

func boolean(value bool) pulumi.String { return pulumi.String(strconv.FormatBool(value)) }

func number(value int) pulumi.String { return pulumi.String(strconv.Itoa(value)) }

func values(values pulumi.StringMap) remote.Script { return remote.Script{Values: values} }

// ownerValues are what owner.sh compares with the host's owner file.
func (b *builder) ownerValues(n *nodePlan) remote.Script {
	return values(pulumi.StringMap{
		"CLUSTER":  b.passwords.ID().ToStringOutput(),
		"ROLE":     pulumi.String(n.role()),
		"FORMERLY": pulumi.String(strings.Join(n.record.Formerly, " ")),
	})
}

func (b *builder) releaseValues() remote.Script {
	return values(pulumi.StringMap{
		"VERSION":      pulumi.String(b.args.Version),
		"RELEASES_URL": pulumi.String(b.args.ReleasesURL),
		"SOURCE_URL":   pulumi.String(b.args.SourceURL),
	})
}

// serversToReach returns the servers, each as ADDRESS/SSH_PORT. A new host must reach at least one.
func (b *builder) serversToReach(n *nodePlan) (servers pulumi.StringArray) {
	if b.mayBlockNewHosts() {
		return nil
	}
	lead := b.plan.lead
	if !b.plan.state.isInitialized() && n != lead {
		return pulumi.StringArray{pulumi.Sprintf("%s/%d", lead.PrivateIP, lead.SSH.Port)}
	}
	for _, p := range b.otherPeers(n) {
		if p.host != nil {
			servers = append(servers, pulumi.Sprintf("%s/%d", p.address, p.host.Port))
		}
	}
	return servers
}

func (b *builder) preparation(n *nodePlan) remote.Script {
	return host.Prepare(n.Machine, host.Preparation{AuthorizedKeys: b.keysOf(n)})
}

// library is the code of all steps that run on a node after its preflight. The prepare step leaves it there.
func (b *builder) library(n *nodePlan, more ...string) remote.Library {
	sources := slices.Concat(b.preparation(n).Sources,
		[]string{ownerSource, guardSource, releaseSource, prepareSource, kubeSource, serviceSource, applySource, podsSource})
	roleSources, roleDrainSource := []string{agentSource}, drainAgentSource
	if n.Server {
		roleSources, roleDrainSource = []string{skewSource, etcdSource, restoreSource, serverSource}, drainServerSource
	}
	sources = append(sources, roleSources...)
	if n.needsDrainCode() {
		sources = append(sources, evictSource, drainSource, roleDrainSource)
	}
	sources = append(sources, b.optionalSources(n)...)
	if n.Borrowed {
		return remote.Library{Sources: append(sources, uninstallSource)}
	}
	return remote.Library{Sources: append(sources, more...)}
}

// needsDrainCode keeps the state of a large first install small. An existing host is prepared before it is drained, and so gets
// the code only then. A machine that may be replaced is drained first, and must have the code already.
func (n *nodePlan) needsDrainCode() bool {
	return !n.Borrowed || n.drain.evict || n.record.Drains
}

// libraryOn returns the library for a step on the machine that a node is about to leave, which may have an older one.
func (b *builder) libraryOn(n *nodePlan, stored *remote.Stored) remote.Script {
	library := b.library(n)
	if n.drain.uninstall || n.drain.unprepare {
		library = b.library(n, uninstallSource)
	}
	if stored.Values["LIBRARY"] == library.File() {
		return library.FromHost()
	}
	return library.Inline()
}

// installValues are what the prepare and the apply step both need.
func (b *builder) installValues(n *nodePlan) remote.Script {
	script := b.ownerValues(n).With(b.releaseValues()).With(b.plan.proxy(n).Values()).With(values(pulumi.StringMap{
		"LIFE":       b.steps[n.Name].installLabel(),
		"PRIVATE_IP": n.PrivateIP,
		// No script reads this, nor HOST_ID. The next plan does.
		"EPOCH": b.onceKnown(n.record.Epoch),
	}))
	if n.Borrowed {
		script.Values["HOST_ID"] = n.ID
	}
	if n.record.HadDataDir {
		script.Values["DATA_DIR"] = pulumi.String(n.DataDir)
	}
	if n.Server {
		script.Values["RESTORATION"] = pulumi.String(b.plan.restoration)
		script.Values["STALE"] = boolean(n.record.Stale)
	}
	return script.With(b.vipValues(n)).With(b.reapplyValues(n))
}

func (b *builder) prepareScript(n *nodePlan) remote.Script {
	script := b.library(n).Inline().With(b.preparation(n)).With(b.installValues(n))
	// No script reads it. It makes this step rerun for a new address, so the state records the change even if the apply step then fails.
	script.Values["SETTINGS"] = fingerprintOf(pulumi.Sprintf("%s %s", b.agentPassword, b.steps[n.Name].config))
	if n.Server {
		script.Values["SNAPSHOT_DIR"] = pulumi.String(settingText(n.Settings["etcd-snapshot-dir"], ""))
	}
	return script
}

func (b *builder) configureScript(n *nodePlan) remote.Script {
	script := b.library(n).FromHost().With(b.installValues(n)).With(n.Host.Values())
	// No script reads it. With it, this step runs whenever the prepare step has, as after an edit that failed and was undone.
	script.Values["PREPARED"] = b.steps[n.Name].prepare.Result("run")
	return script
}

// outboundValues give the node's proxy to a step that has no installValues. They use the stored address, as the new one may not be known yet.
func (b *builder) outboundValues(n *nodePlan) remote.Script {
	if n.Proxy == nil {
		return remote.Script{}
	}
	return b.plan.proxy(n).Values().With(values(pulumi.StringMap{"PRIVATE_IP": pulumi.String(n.origin().address())}))
}

func (b *builder) drainValues(n *nodePlan, onNode bool) remote.Script {
	// Where the prepare step comes later, nothing has tried the release yet.
	checkRelease := n.drain.stop && n.stored.drain.Triggers[0] != b.args.Version
	script := b.ownerValues(n).With(remote.Script{
		Values: pulumi.StringMap{
			"ON_NODE":       boolean(onNode),
			"STOP":          boolean(onNode && n.drain.stop),
			"UNINSTALL":     boolean(onNode && n.drain.uninstall),
			"CHECK_RELEASE": boolean(checkRelease),
		},
		Lists: pulumi.StringArrayMap{"APIS": b.apis()},
	})
	if checkRelease || n.Server {
		script = script.With(b.releaseValues()).With(b.outboundValues(n))
	}
	if !n.Server {
		return script
	}
	script = script.With(remote.Script{
		Values: pulumi.StringMap{
			"ADDRESS":      pulumi.String(n.origin().address()),
			"LEAVE":        boolean(n.drain.leave),
			"RESTORING":    boolean(b.plan.restoring),
			"SERVER_COUNT": number(b.plan.serverCount()),
			"SNAPSHOT":     pulumi.String(""),
		},
		Lists: pulumi.StringArrayMap{"STAYING": b.staying(n)},
	})
	if b.plan.restoring && n == b.plan.lead && n.rebuilt && !n.Borrowed && n.drain.stop && b.args.SnapshotFile == "" {
		script = script.With(snapshotValues(n, b.args.Snapshot))
	}
	return script
}

func (b *builder) stopScript(n *nodePlan) remote.Script {
	script := b.ownerValues(n).With(remote.Script{
		Sources: []string{ownerSource, guardSource, serviceSource, restoreSource},
		Values:  pulumi.StringMap{"SNAPSHOT": pulumi.String("")},
	})
	if n == b.plan.lead {
		script = script.With(snapshotValues(n, b.args.Snapshot)).With(remote.Script{Sources: n.Proxy.Sources()}).With(b.plan.proxy(n).Values())
		script.Values["PRIVATE_IP"] = n.PrivateIP
	}
	return script
}

// onServer returns a script that uses a server to act on its cluster.
func (b *builder) onServer(sources ...string) remote.Script {
	return remote.Script{
		Sources: append([]string{ownerSource, guardSource}, sources...),
		Values:  pulumi.StringMap{"CLUSTER": b.passwords.ID().ToStringOutput(), "ROLE": pulumi.String("server")},
	}
}

func (b *builder) membershipScript(n *nodePlan) remote.Script {
	steps := b.steps[n.Name]
	later := b.plan.servers[slices.Index(b.plan.servers, n)+1:]
	return b.onServer(kubeSource, etcdSource, membershipSource).With(remote.Script{
		Values: pulumi.StringMap{
			"ADDRESS":      n.PrivateIP,
			"LIFE":         steps.installLabel(),
			"HAS_DATA":     steps.prepare.ResultOr("data", "false"),
			"IS_LAST":      boolean(!slices.ContainsFunc(later, func(next *nodePlan) bool { return next.changes && !next.Offline })),
			"SERVER_COUNT": number(b.plan.serverCount()),
		},
		Lists: pulumi.StringArrayMap{"APIS": b.apis(), "STAYING": b.staying(n), "OTHER_TOKEN": pulumi.ToStringArray(b.plan.otherTokenServers(n))},
	})
}

// installScript holds what K3s is installed with, for the apply and the restore step.
func (b *builder) installScript(n *nodePlan) remote.Script {
	steps := b.steps[n.Name]
	script := b.library(n).FromHost().With(b.installValues(n)).With(remote.Script{
		Values: pulumi.StringMap{
			"CHANGE":         pulumi.String(n.drain.key.changeLabel()),
			"RENEWALS":       number(b.args.Renewals),
			"CONFIG":         steps.config,
			"REGISTRIES":     pulumi.String(b.args.Registries),
			"NODE_PASSWORD":  b.nodePassword(n),
			"PICK_INTERFACE": boolean(n.picksInterface()),
			// No script reads these. The next plan does.
			"LIFE_ID":    steps.installID,
			"GENERATION": number(n.Generation),
			"PREPARED":   steps.prepare.Result("run"),
		},
		Lists:   pulumi.StringArrayMap{"TAINTS": pulumi.ToStringArray(n.Taints)},
		Secrets: slices.Concat(pulumi.StringArray{b.agentToken}, pulumi.ToStringArray(b.args.Secrets), secretSettings(n.Settings), n.Host.Masks()),
	})
	script = script.With(b.adoptedValues(n))
	if !n.Borrowed {
		script.Values["KEYS"] = pulumi.String(n.machineKey().keysText())
		script.Values["MACHINE"] = fingerprintOf(n.ID.ToStringOutput())
	}
	switch {
	case !n.Server:
		script.Values["TOKEN"] = b.cluster.AgentToken.ApplyT(tokenInYAML).(pulumi.StringOutput)
		return script
	case n == b.plan.lead:
		// The CA that a full token names does not exist before this server has run.
		script.Values["TOKEN"] = b.serverToken.ApplyT(tokenInYAML).(pulumi.StringOutput)
	default:
		script.Values["TOKEN"] = b.cluster.ServerToken.ApplyT(tokenInYAML).(pulumi.StringOutput)
	}
	script.Values["S3_RETENTION"] = pulumi.String(s3Retention(n.Settings, b.args.Version, len(b.plan.servers)))
	script.Secrets = append(script.Secrets, b.serverToken)
	return script.With(b.snapshotOverrides())
}

func (b *builder) applyScript(n *nodePlan) remote.Script {
	steps := b.steps[n.Name]
	script := b.installScript(n)
	script.Values["REVISION"] = steps.revision
	script.Values["NEEDS_READY"] = boolean(b.plan.needsReady(n))
	if !n.Server {
		join := pulumi.StringArray{b.plan.lead.PrivateIP}
		if b.args.APIHost != nil {
			join = append(pulumi.StringArray{b.args.APIHost}, join...)
		}
		if b.args.VIP.IsValid() {
			join = pulumi.StringArray{pulumi.String(b.plan.vip())}
		}
		script.Lists["JOIN"] = join
		return script
	}

	var fallback pulumi.StringInput = pulumi.String("")
	if shared := sharedSettings(b.plan.servers); len(shared) < len(n.Settings) {
		plain := n.Node
		plain.Settings = shared
		fallback = b.configFile(plain)
	}
	return script.With(values(pulumi.StringMap{
		"IS_LEAD":         boolean(n == b.plan.lead),
		"MAY_FOUND":       boolean(n.record.Founds),
		"FALLBACK_CONFIG": fallback,
		"JOINS":           steps.etcd.ResultOr("join", "false"),
		"PEERS":           steps.etcd.ResultOr("peers", ""),
		"SERVER_COUNT":    steps.etcd.ResultOr("servers", "1"),
		"WAIT":            steps.etcd.ResultOr("wait", "true"),
	}))
}

func (b *builder) reconcileScript() remote.Script {
	var names, installs, labels, taints, annotations, addresses, offline pulumi.StringArray
	for _, n := range b.plan.nodes() {
		var address, install pulumi.StringInput = pulumi.String(""), pulumi.String("")
		if n.Server {
			address = n.PrivateIP
		}
		if !n.Offline {
			install = b.steps[n.Name].installLabel()
		}
		names = append(names, pulumi.String(n.Name))
		installs = append(installs, install)
		labels = append(labels, pulumi.String(n.labelList()))
		taints = append(taints, pulumi.String(n.taintList()))
		annotations = append(annotations, pulumi.String(n.annotationList()))
		addresses = append(addresses, address)
		offline = append(offline, boolean(n.Offline))
	}
	return b.onServer(kubeSource, evictSource, serviceSource, etcdSource, reconcileSource).With(b.vipOnLead()).With(b.reapplyOnLead()).With(remote.Script{
		Values: pulumi.StringMap{"VERSION": pulumi.String(b.args.Version), "NEEDS_READY": boolean(b.plan.reconcileNeedsReady())},
		Lists: pulumi.StringArrayMap{
			"NAMES": names, "LIVES": installs, "LABELS": labels, "TAINTS": taints, "ANNOTATIONS": annotations, "ADDRESSES": addresses, "OFFLINE": offline,
			"UNMANAGED": pulumi.ToStringArray(b.plan.unmanagedNames()),
		},
	})
}
