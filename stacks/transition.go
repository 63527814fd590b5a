package stacks

import (
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/bootstrap/k3s"
	"github.com/keelson/keelson/stacks/config"
	"github.com/keelson/keelson/stacks/outputs"
)

// transition is the step from what earlier updates have left to what the stack file asks for.
type transition struct {
	cfg  *config.Config
	last outputs.Outputs
	// previous is nil for a stack without outputs: its state may be empty, which the engine cannot read.
	// The cluster then reads the state itself, once it has stored a resource.
	previous *k3s.PreviousState
}

func readTransition(ctx *pulumi.Context, cfg *config.Config) (t transition, err error) {
	t.cfg = cfg
	t.last, err = readLastOutputs(ctx)
	if err != nil || t.last.SchemaVersion != outputs.SchemaVersion {
		return t, err
	}
	t.previous, err = k3s.ReadPreviousState(ctx, clusterName)
	return t, err
}

// renewWithin leaves a stack that is updated once a month two chances to renew its certificates.
const renewWithin = 60 * 24 * time.Hour

// record returns the output "record", which the next update starts from.
func (t transition) record(now time.Time) outputs.Record {
	record := t.last.Record
	record.Protect, record.Restore = t.cfg.Protect, t.cfg.K3s.Restore
	if t.needsRenewal(now) {
		record.Renewals++
	}
	if record.Restore != "" && record.Restore != t.last.Record.Restore {
		record.Restoration = fmt.Sprintf("%.6x", sha256.Sum256([]byte(record.Restoration+" "+record.Restore)))
	}
	if t.cfg.ArgoCD == nil && t.isManagedByGit() {
		record.ReleaseLeftToGit = true
	}
	return record
}

// needsRenewal is false for a stack that has no kubeconfig yet.
func (t transition) needsRenewal(now time.Time) bool {
	expires, err := time.Parse(time.RFC3339, t.last.KubeconfigExpires)
	return err == nil && expires.Sub(now) < renewWithin
}

// isManagedByGit reports whether an earlier update has handed Argo CD's release over to Git.
func (t transition) isManagedByGit() bool {
	return t.last.Record.ReleaseLeftToGit || t.last.ArgoCD != nil && t.last.ArgoCD.ManagedByGit
}
