package oci

import (
	"errors"
	"fmt"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/providers/oci/core"
)

// backupPolicy is a policy as a data disk in an account names it.
type backupPolicy struct{ account, name string }

// lookUpBackupPolicies comes first because a volume loses its policy before it gets the next.
func (b *builder) lookUpBackupPolicies(spec Instance) error {
	var faults []error
	for _, disk := range spec.DataDisks {
		policy := backupPolicy{spec.Account, disk.BackupPolicy}
		if policy.name == "" || b.backupPolicies[policy] != "" {
			continue
		}
		id, err := b.findBackupPolicy(spec.account, policy.name)
		if err != nil {
			faults = append(faults, fmt.Errorf("the data disk %s of %s: backupPolicy %s %w", disk.Name, spec.Name, policy.name, err))
		}
		b.backupPolicies[policy] = id
	}
	return errors.Join(faults...)
}

func (b *builder) findBackupPolicy(a *account, name string) (string, error) {
	// Oracle's own policies are listed where no compartment is given.
	searches := []core.GetVolumeBackupPoliciesArgs{{}}
	remedy := "check the name, and that the account's user may inspect backup-policies in the tenancy"
	if isKind(name, "volumebackuppolicy") {
		for _, compartment := range slices.Compact([]string{string(a.compartment), a.TenancyID}) {
			searches = append(searches, core.GetVolumeBackupPoliciesArgs{CompartmentId: &compartment})
		}
		remedy = "name a policy that is in " + b.args.Region + ", and in the account's compartment or the root"
	}
	for _, search := range searches {
		found, err := core.GetVolumeBackupPolicies(b.ctx, &search, pulumi.Provider(a.provider))
		if err != nil {
			return "", fmt.Errorf("cannot be looked up: %w", err)
		}
		for _, policy := range found.VolumeBackupPolicies {
			if policy.Id == name || policy.DisplayName == name {
				return policy.Id, nil
			}
		}
	}
	return "", fmt.Errorf("is not found in account %s; %s", a.Name, remedy)
}

// checkUnassigned guards the policy that an existing volume has from its owner: Oracle drops it in silence when it gets another.
func (b *builder) checkUnassigned(a *account, disk DataDisk) error {
	if disk.BackupPolicy == "" {
		return nil
	}
	found, err := core.GetVolumeBackupPolicyAssignments(b.ctx, &core.GetVolumeBackupPolicyAssignmentsArgs{AssetId: disk.VolumeID}, pulumi.Provider(a.provider))
	if err != nil {
		return fmt.Errorf("has a backup policy that cannot be looked up: %w", err)
	}
	for _, assignment := range found.VolumeBackupPolicyAssignments {
		if b.stored.withID("VolumeBackupPolicyAssignment", assignment.Id) == "" {
			return fmt.Errorf("has the backup policy %s, which this stack has not assigned; take backupPolicy out to keep it, or remove it in Oracle's console",
				assignment.PolicyId)
		}
	}
	return nil
}

// addBackupPolicies uses assignments, as a change of the volume's own backupPolicyId would replace the volume.
func (b *builder) addBackupPolicies(spec Instance, volumeIDs []pulumi.StringInput) error {
	for i, disk := range spec.DataDisks {
		if disk.BackupPolicy == "" {
			continue
		}
		_, err := core.NewVolumeBackupPolicyAssignment(b.ctx, b.diskName(spec, disk), core.VolumeBackupPolicyAssignmentArgs{
			AssetId:  volumeIDs[i],
			PolicyId: pulumi.String(b.backupPolicies[backupPolicy{spec.Account, disk.BackupPolicy}]),
		}, spec.account.options, pulumi.DeleteBeforeReplace(true)) // A volume has one at a time.
		if err != nil {
			return err
		}
	}
	return nil
}
