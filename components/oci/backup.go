package oci

import (
	"errors"
	"fmt"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/providers/oci/core"
)

// backupPolicy identifies a policy by its account, and by the name or OCID that a data disk gives.
type backupPolicy struct{ account, name string }

// lookUpBackupPolicies runs before anything changes. A volume's old policy is unassigned before the new one is assigned,
// so an unknown policy would otherwise leave the volume without backups.
func (b *builder) lookUpBackupPolicies(spec Instance) error {
	var errs []error
	for _, disk := range spec.DataDisks {
		policy := backupPolicy{spec.Account, disk.BackupPolicy}
		if policy.name == "" || b.backupPolicies[policy] != "" {
			continue
		}
		id, err := b.findBackupPolicy(spec.account, policy.name)
		if err != nil {
			errs = append(errs, fmt.Errorf("the data disk %s of %s: backupPolicy %s %w", disk.Name, spec.Name, policy.name, err))
		}
		b.backupPolicies[policy] = id
	}
	return errors.Join(errs...)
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

// checkNoForeignPolicy refuses an existing volume with a policy that the stack has not assigned.
// Oracle would silently drop that policy when it assigns another.
func (b *builder) checkNoForeignPolicy(a *account, disk DataDisk) error {
	if disk.BackupPolicy == "" {
		return nil
	}
	found, err := core.GetVolumeBackupPolicyAssignments(b.ctx, &core.GetVolumeBackupPolicyAssignmentsArgs{AssetId: disk.VolumeID}, pulumi.Provider(a.provider))
	if err != nil {
		return fmt.Errorf("has a backup policy that cannot be looked up: %w", err)
	}
	for _, assignment := range found.VolumeBackupPolicyAssignments {
		if b.stored.withID("VolumeBackupPolicyAssignment", assignment.Id) == "" {
			return fmt.Errorf("has the backup policy %s, which this stack has not assigned; remove backupPolicy to keep that policy, or unassign it in Oracle's console",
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
