package edits

import "strings"

// usesExistingIDs is true for every second Oracle Cloud seed. Those seeds use an existing subnet, reserved IP and volumes.
func usesExistingIDs(seed int) bool { return seed%16 == 11 }

// The IDs in a file that has UsesExistingIDs set.
const (
	SubnetID   = "ocid1.subnet.oc1..existing"
	PublicIPID = "ocid1.publicip.oc1..existing"
)

// VolumeID returns the ID of a node's data disk in such a file.
func VolumeID(n Node) string { return "ocid1.volume.oc1.." + strings.ReplaceAll(n.Name, "-", "") }

func (f File) ociSection() section {
	account := section{"tenancyId": "ocid1.tenancy.oc1..aaaaaaaaexample0214", "cidr": "10.0.0.0/16"}
	setIf(account, f.UsesExistingIDs, "subnetId", SubnetID)
	oci := section{"region": "ap-seoul-1", "adminCidrs": []string{"203.0.113.0/24"}, "accounts": section{"main": account}}
	setIf(oci, f.UsesExistingIDs, "loadBalancers", section{"web": section{"publicIpId": PublicIPID, "listeners": section{"https": section{"port": 443}}}})
	return oci
}
