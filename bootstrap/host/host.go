// Package host holds the scripts that check a machine and make it ready for K3s.
// They run inside the steps of package k3s: every further step would cost each node a connection and a resource.
package host

import (
	_ "embed"
	"net/netip"
	"strconv"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/bootstrap/remote"
	"github.com/keelson/keelson/components/machine"
)

var (
	//go:embed checks.sh
	checksSource string
	//go:embed identity.sh
	identitySource string
	//go:embed limits.sh
	limitsSource string
	//go:embed prepare.sh
	prepareSource string
	//go:embed disks.sh
	disksSource string
	//go:embed rawdisks.sh
	rawDisksSource string
	//go:embed units.sh
	unitsSource string
	//go:embed container.sh
	containerSource string
)

// KeyMark ends the lines of authorized_keys that the stack manages, and so may take out again.
const KeyMark = " keelson"

// Inspection returns a script that defines check_host, which changes nothing and reports the Facts.
// Module names one more kernel module to look for, or is empty.
func Inspection(m machine.Machine, module string) remote.Script {
	return describe(m).With(remote.Script{
		Sources: []string{checksSource, identitySource},
		Values:  pulumi.StringMap{"MODULES": pulumi.String(module)},
	})
}

// Checks is an Inspection whose script also notes as problems too little room, an unfit kernel and a wrong address.
func Checks(m machine.Machine, leastMemoryMiB int) remote.Script {
	return Inspection(m, "").With(remote.Script{
		Sources: []string{limitsSource},
		Values:  pulumi.StringMap{"LEAST_MEMORY_MIB": pulumi.String(strconv.Itoa(leastMemoryMiB))},
	})
}

// IdentitySource has a remote.Visit report the host's Identity. It reads the value PRIVATE_IP.
func IdentitySource() string { return identitySource + "on_visit_identity() { report_identity; }\n" }

// Preparation is what a host needs to know of its cluster.
type Preparation struct {
	// PodCIDR and ServiceCIDR are ignored.
	//
	// Deprecated: the firewall has a script of its own; see Firewall.
	PodCIDR, ServiceCIDR netip.Prefix
	// AuthorizedKeys each end in KeyMark. Nil leaves authorized_keys alone; an empty list revokes the marked keys.
	AuthorizedKeys pulumi.StringArrayInput
}

// Prepare returns a script that defines prepare_host: packages, kernel, keys and data disks. It reports whether there is a firewall to open.
func Prepare(m machine.Machine, p Preparation) remote.Script {
	manageKeys := p.AuthorizedKeys != nil
	if !manageKeys {
		p.AuthorizedKeys = pulumi.StringArray{}
	}
	return describe(m).With(remote.Script{
		Sources: append([]string{prepareSource}, firewallSearch(m)...),
		Values: pulumi.StringMap{
			"LOGIN":       m.SSH.User,
			"MANAGE_KEYS": pulumi.String(strconv.FormatBool(manageKeys)),
			// No script reads it: it reruns the step when the machine has restarted or a disk has grown.
			"SHAPE": pulumi.String(m.Shape),
		},
		Lists: pulumi.StringArrayMap{"AUTHORIZED_KEYS": p.AuthorizedKeys},
	})
}

func describe(m machine.Machine) remote.Script {
	var names, devices, mounts, rawNames, rawDevices pulumi.StringArray
	for _, disk := range m.DataDisks {
		// In lists of their own, raw disks are out of reach of all that formats and mounts.
		if disk.IsRaw() {
			rawNames = append(rawNames, pulumi.String(disk.Name))
			rawDevices = append(rawDevices, pulumi.String(disk.Device))
			continue
		}
		names = append(names, pulumi.String(disk.Name))
		devices = append(devices, pulumi.String(disk.Device))
		mounts = append(mounts, pulumi.String(disk.Mount))
	}
	script := remote.Script{
		Sources: []string{unitsSource},
		Values:  pulumi.StringMap{"PRIVATE_IP": m.PrivateIP},
		Lists:   pulumi.StringArrayMap{"DISK_NAMES": names, "DISK_DEVICES": devices, "DISK_MOUNTS": mounts},
	}
	if len(m.DataDisks) > 0 {
		script.Sources = append(script.Sources, disksSource)
	}
	if len(rawNames) > 0 {
		script.Sources = append(script.Sources, rawDisksSource)
		script.Lists["RAW_NAMES"], script.Lists["RAW_DEVICES"] = rawNames, rawDevices
	}
	if m.Container {
		script.Sources = append(script.Sources, containerSource)
	}
	return script
}
