package k3s

import (
	_ "embed"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/bootstrap/remote"
	"github.com/keelson/keelson/internal/k3stoken"
)

// This file is for a stack that begins with another's snapshot, and for snapshots that need another token. See docs/recovery.md.

var (
	//go:embed recovery.sh
	recoverySource string
	//go:embed drill.yaml
	drillPolicy string
)

// recoveryRecord says how the cluster began. It is fixed once a server has data.
type recoveryRecord struct {
	Restored bool `json:"restored,omitempty"`
	Drill    bool `json:"drill,omitempty"`
}

func (p *plan) recordRecovery() recoveryRecord {
	if p.state.isInitialized() {
		return p.state.record.Recovery
	}
	return recoveryRecord{Restored: p.restoring, Drill: p.args.Drill}
}

func (p *plan) isDrill() bool { return p.recordRecovery().Drill }

// hasRecoveryPart reports whether the servers need tokens.sh and recovery.sh.
func (p *plan) hasRecoveryPart() bool {
	return p.recordRecovery().Restored || p.tokens.Rotation.Epoch != 0 || p.tokens.Given != ""
}

func (p *plan) checkRecovery() error {
	isNew := !p.state.isInitialized()
	switch {
	case p.args.Drill && !p.isDrill():
		return refusal("k3s.drill", "is true, and this stack has a cluster that is no drill; remove it, and hold the drill in a new stack")
	case !p.args.Drill && p.isDrill():
		return refusal("k3s.drill", "is not set, and this stack is a drill, which cannot become the real cluster; set it back, or destroy the stack and restore again")
	case isNew && p.args.Drill && !p.restoring:
		return refusal("k3s.restore", "is missing, and a drill begins with a snapshot; name one")
	case !p.restoring:
		return nil
	case isNew && p.args.Token == "":
		return refusal("k3s.token", "is missing, and a new stack can open a snapshot only with the server token that its cluster had; "+
			"set it with `pulumi config set --secret --path keelson:k3s.token`, or remove k3s.restore")
	case isNew && slices.ContainsFunc(p.servers, func(n *nodePlan) bool { return n.Adopt }):
		return refusal("k3s.restore", "is set, and a server is to be adopted with the data that it has; first adopt the cluster, or restore on other machines")
	case p.args.SnapshotFile == "":
		return nil
	}
	if info, err := os.Stat(p.args.SnapshotFile); err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
		return refusal("k3s.restore", "there is no snapshot at %s on this machine; give its path from the folder of Pulumi.yaml", p.args.SnapshotFile)
	}
	return nil
}

// uploadPath is where the lead gets a snapshot from the operator's machine. K3s knows an archive by its name.
func uploadPath(file string) string {
	if strings.HasSuffix(file, ".zip") {
		return "/var/lib/keelson/snapshot.zip"
	}
	return "/var/lib/keelson/snapshot"
}

// uploadSnapshot copies the file from the program. As a step, it would put the whole snapshot into the state.
func (b *builder) uploadSnapshot(lead *nodePlan, after barrier) barrier {
	if !b.plan.restoring || b.args.SnapshotFile == "" || !b.dials() {
		return after
	}
	upload := remote.Upload{
		Host: b.steps[lead.Name].host, Subject: lead.Name, Gate: &b.gate, Timeout: b.args.Timeout, From: b.args.SnapshotFile, To: b.args.Snapshot,
	}
	return b.later(after, func() (barrier, error) { return after, upload.Send(b.ctx.Context()) })
}

// recoveryValues are for the restore step.
func (b *builder) recoveryValues() remote.Script {
	p := b.plan
	if !p.hasRecoveryPart() {
		return remote.Script{}
	}
	var candidates pulumi.StringArray
	for _, password := range p.snapshotPasswords() {
		candidates = append(candidates, secret(password))
	}
	script := b.passwordValues().With(remote.Script{
		Values: pulumi.StringMap{
			"IS_RESTORED":           boolean(p.recordRecovery().Restored),
			"CA_HASH":               pulumi.String(p.expectedCAHash()),
			"ORIGINAL_MUST_BE_GONE": boolean(!p.state.isInitialized() && !p.isDrill()),
			"API_HOST":              pulumi.String(literal(b.args.APIHost)),
			"DRILL_POLICY":          pulumi.String(""),
		},
		Lists:   pulumi.StringArrayMap{"PASSWORDS": candidates, "FIXED": pulumi.ToStringArray(p.fixedLines())},
		Secrets: candidates,
	})
	if p.isDrill() {
		script.Values["DRILL_POLICY"] = pulumi.String(drillPolicy)
	}
	return script
}

// expectedCAHash is empty for a new stack whose token has the short form.
func (p *plan) expectedCAHash() string {
	if p.state.id != "" {
		return p.state.id
	}
	given, _ := k3stoken.Parse(p.args.Token) // The plan has refused a faulty one.
	return given.CAHash
}

// fixedLines holds the settings that must be those of the snapshot's cluster, as recovery.sh reads them.
func (p *plan) fixedLines() []string {
	lines := []string{
		fmt.Sprint("k3s.podCidr cluster-cidr ", defaultPodCIDR, " ", p.args.PodCIDR),
		fmt.Sprint("k3s.serviceCidr service-cidr ", defaultServiceCIDR, " ", p.args.ServiceCIDR),
	}
	for _, setting := range fixedSettings {
		fallback := setting.defaultFor(p.args.ServiceCIDR)
		lines = append(lines, fmt.Sprintf("k3s.serverConfig.%s %[1]s %s %s", setting.flag, fallback, settingText(p.lead.Settings[setting.flag], fallback)))
	}
	return lines
}

// snapshotOverrides keep a restored cluster from deleting the original cluster's snapshots, whatever its settings say.
// K3s prunes by name prefix, so a cluster with a prefix of its own deletes only its own.
func (b *builder) snapshotOverrides() remote.Script {
	switch record := b.plan.recordRecovery(); {
	case record.Drill:
		return values(pulumi.StringMap{"OVERRIDES": pulumi.String("etcd-s3: false\netcd-disable-snapshots: true")})
	case record.Restored:
		return values(pulumi.StringMap{"OVERRIDES": pulumi.Sprintf("etcd-snapshot-name: restored-%.8s", b.passwords.ID())})
	}
	return remote.Script{}
}
