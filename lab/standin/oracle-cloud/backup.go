package main

import "cmp"

// volumeBackupPolicy has no schedules, as the lab takes no backups.
type volumeBackupPolicy struct{ resource }

var backupPolicies = kind[volumeBackupPolicy]{
	path: coreAPI + "/volumeBackupPolicies",
	uses: func(in volumeBackupPolicy) []string { return []string{in.CompartmentID} },
}

// oraclePolicies holds the names of the policies that every tenancy has, by ID.
var oraclePolicies = map[string]string{
	"ocid1.volumebackuppolicy.oc1..lab0a": "silver", "ocid1.volumebackuppolicy.oc1..lab0b": "bronze", "ocid1.volumebackuppolicy.oc1..lab0c": "gold",
}

type volumeBackupPolicyAssignment struct {
	resource
	AssetID  string `json:"assetId"`
	PolicyID string `json:"policyId"`
}

var backupAssignments = kind[volumeBackupPolicyAssignment]{
	path: coreAPI + "/volumeBackupPolicyAssignments",
	save: func(r *request, _, in *volumeBackupPolicyAssignment) error {
		_, volumeErr := find[volume](r, in.AssetID)
		_, policyErr := find[volumeBackupPolicy](r, in.PolicyID)
		if oraclePolicies[in.PolicyID] != "" {
			policyErr = nil
		}
		if err := cmp.Or(volumeErr, policyErr); err != nil {
			return err
		}
		// A volume has one policy. A new assignment silently replaces the old one.
		r.unassign(in.AssetID)
		return nil
	},
}

func (c *cloud) assignmentsOf(volumeID string) []volumeBackupPolicyAssignment {
	found := []volumeBackupPolicyAssignment{}
	for _, assignment := range all[volumeBackupPolicyAssignment](c) {
		if assignment.AssetID == volumeID {
			found = append(found, assignment)
		}
	}
	return found
}

func (c *cloud) unassign(volumeID string) {
	for _, assignment := range c.assignmentsOf(volumeID) {
		c.end(assignment.ID, "")
	}
}

var backupRoutes = routes{
	"GET " + backupPolicies.path:     listBackupPolicies,
	"POST " + backupAssignments.path: backupAssignments.create,
	"GET " + backupAssignments.path: func(r *request) (any, error) {
		if !r.owns(r.query("assetId")) {
			return nil, notFound(r.query("assetId"))
		}
		return r.assignmentsOf(r.query("assetId")), nil
	},
	"GET " + backupAssignments.path + "/{id}":    backupAssignments.read,
	"DELETE " + backupAssignments.path + "/{id}": backupAssignments.delete,
}

// listBackupPolicies lists Oracle's predefined policies if the request has no compartment.
func listBackupPolicies(r *request) (any, error) {
	found, compartment := []members{}, r.query("compartmentId")
	if compartment == "" {
		for id, name := range oraclePolicies {
			found = append(found, members{"id": id, "displayName": name})
		}
		return found, nil
	}
	if !r.owns(compartment) {
		return nil, notFound(compartment)
	}
	for id, policy := range all[volumeBackupPolicy](r.cloud) {
		if policy.CompartmentID == compartment {
			found = append(found, r.Objects[id].members())
		}
	}
	return found, nil
}
