package config

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/keelson/keelson/internal/sorted"
)

// OCINode holds a node's settings in Oracle Cloud.
type OCINode struct {
	// Account is the account to create the instance in. Default: the only account.
	Account string `json:"account"`
	// Shape is the instance's shape. A shape that ends in .Flex uses the node's cpus, as OCPUs, and its memory. Default: VM.Standard.A1.Flex.
	Shape string `json:"shape"`
	// Image is an image's OCID, used when the instance is created. Default: the newest Ubuntu 24.04 at that time.
	Image string `json:"image"`
	// AvailabilityDomain is 1, 2 or 3; most regions have only the first. Default: 1.
	AvailabilityDomain *int `json:"availabilityDomain"`
}

const (
	ampereShape = "VM.Standard.A1.Flex"
	minVolume   = 50 * GiB
	maxVolume   = 32 * TiB
)

var (
	shapeName = regexp.MustCompile(`^(VM|BM)(\.[A-Za-z0-9-]+){2,}$`)
	// Oracle may add to these, so they only decide a warning.
	regionsWithThreeDomains = []string{"eu-frankfurt-1", "uk-london-1", "us-ashburn-1", "us-chicago-1", "us-phoenix-1"}
)

// refuseFixedSize must run before cpus and memory get their defaults.
func (n *Node) refuseFixedSize(c *checker) {
	if n.OCI != nil && shapeName.MatchString(n.OCI.Shape) && !strings.HasSuffix(n.OCI.Shape, ".Flex") {
		c.refuse(n.at("cpus"), n.CPUs != nil, "is fixed by the shape "+n.OCI.Shape)
		c.refuse(n.at("memory"), n.Memory != nil, "is fixed by the shape "+n.OCI.Shape)
	}
}

func (o *OCI) checkNode(c *checker, n *Node, _ string) {
	n.OCI = cmp.Or(n.OCI, &OCINode{})
	o.chooseAccount(c, n.at("oci", "account"), &n.OCI.Account)
	cidr := o.Accounts[n.OCI.Account].CIDR
	c.checkHostIn(n.at("address"), n.Address.IP, cidr, cidr.Addr().Next())
	c.checkOCID(n.at("oci", "image"), n.OCI.Image, "image")

	at := n.at("oci", "availabilityDomain")
	c.defaultInt(at, &n.OCI.AvailabilityDomain, 1, 1, 3)
	if domain := *n.OCI.AvailabilityDomain; domain > 1 && !c.IsUnknown(at) && !slices.Contains(regionsWithThreeDomains, o.Region) {
		c.Warn(at, "%d will be refused unless Oracle has added to the one availability domain of %s; remove it", domain, o.Region)
	}
	n.checkCreatedUser(c)
	n.checkShape(c)
	c.checkVolumeSize(n.at("disk"), *n.Disk)
	n.placeVolumes(c)
}

func (n *Node) checkShape(c *checker) {
	n.OCI.Shape = cmp.Or(n.OCI.Shape, ampereShape)
	if !shapeName.MatchString(n.OCI.Shape) {
		c.Fault(n.at("oci", "shape"), "%q is not a shape; write one such as %s or VM.Standard.E5.Flex", n.OCI.Shape, ampereShape)
	}
	c.checkWholeGiB(n.at("memory"), *n.Memory)
	if n.OCI.Shape != ampereShape || c.IsUnknown(n.at("oci", "shape")) {
		return
	}
	c.checkRange(n.at("cpus"), *n.CPUs, 1, 80)
	if c.IsUnknown(n.at("cpus")) {
		return
	}
	if least, most := Size(*n.CPUs)*GiB, min(Size(*n.CPUs)*64, 512)*GiB; *n.Memory < least || *n.Memory > most {
		c.Fault(n.at("memory"), "%s does not go with %s of %s; use %s to %s", *n.Memory, plural(*n.CPUs, "OCPU"), ampereShape, least, most)
		return
	}
	// These are the limits that Oracle documents. They only warn, as a larger instance may exist already.
	const maxCPUs, maxMemory = 76, 472 * GiB
	if *n.CPUs > maxCPUs {
		c.Warn(n.at("cpus"), "%d will be refused for a new instance or a new size of %s; use up to %d", *n.CPUs, ampereShape, maxCPUs)
	}
	if *n.Memory > maxMemory {
		c.Warn(n.at("memory"), "%s will be refused for a new instance or a new size of %s; use up to %s", *n.Memory, ampereShape, maxMemory)
	}
}

func (c *checker) checkVolumeSize(at path, size Size) {
	if size < minVolume || size > maxVolume {
		c.Fault(at, "%s is not a size that Oracle's volumes come in; use %s to %s", size, minVolume, maxVolume)
	}
	c.checkWholeGiB(at, size)
}

func (n *Node) placeVolumes(c *checker) {
	owners := map[string]string{}
	for _, name := range sorted.Keys(n.DataDisks) {
		disk := n.DataDisks[name]
		if !c.Given(n.at("dataDisks", name, "volumeId"), disk.VolumeID != "") {
			c.checkVolumeSize(n.at("dataDisks", name, "size"), disk.Size)
		}
		disk.Device = ociDevice(name)
		if owner, taken := owners[disk.Device]; taken {
			c.Conflict(n.at("dataDisks", name), "would be attached at %s, as %q is, since the path follows from the name; rename the newer of the two", disk.Device, owner)
		}
		n.DataDisks[name], owners[disk.Device] = disk, name
	}
}

// ociDevice derives a path from a disk's name alone, so that adding or removing a disk never moves another.
// Names that differ only in a last digit get different paths. The boot volume is oraclevda.
func ociDevice(name string) string {
	const letters = "bcdefghijklmnopqrstuvwxyz"
	slot := 0
	for _, b := range []byte(name) {
		slot = (slot*8 + int(b)) % len(letters)
	}
	return "/dev/oracleoci/oraclevd" + letters[slot:slot+1]
}
