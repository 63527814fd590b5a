package host

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// Facts are what check_host reports. A number that was not reported is zero.
type Facts struct {
	Identity
	CPUs, MemoryMiB int
	// Traits name what is unusual: cgroup-v1, no-memory-cgroup, no-MODULE, no-default-route, and proxy for one in /etc/environment.
	Traits []string
	// Data holds K3s's folder, Bin its program and State Keelson's downloads.
	Data, Bin, State Filesystem
}

// Identity holds the facts by which hosts are compared with each other.
type Identity struct {
	// MachineID is a digest of /etc/machine-id.
	MachineID string
	// Addresses are in the kernel's order.
	Addresses []Address
	// MTU is that of the interface with the private address.
	MTU int
}

// Address is an IPv4 address of a host, with the length of its subnet.
type Address struct {
	Interface string
	netip.Prefix
	// Dynamic marks one with a lifetime, as DHCP gives.
	Dynamic bool
}

// Filesystem is a mount.
type Filesystem struct {
	Target, Type string
	Options      []string
	// FreeMiB is negative where it is not known.
	FreeMiB int
}

// HasFacts tells the results of check_host from those of an earlier release, which reported none.
func HasFacts(results map[string]string) bool { return results["size"] != "" }

// ParseFacts reads a step's results.
func ParseFacts(results map[string]string) Facts {
	cpus, memoryKiB, _ := strings.Cut(results["size"], " ")
	return Facts{
		Identity:  ParseIdentity(results),
		CPUs:      count(cpus),
		MemoryMiB: count(memoryKiB) >> 10,
		Traits:    strings.Fields(results["traits"]),
		Data:      parseFilesystem(results["data-fs"]),
		Bin:       parseFilesystem(results["bin-fs"]),
		State:     parseFilesystem(results["state-fs"]),
	}
}

// ParseIdentity reads the results of a step, or of a visit with IdentitySource.
func ParseIdentity(results map[string]string) Identity {
	identity := Identity{MachineID: results["machine-id"], MTU: count(results["mtu"])}
	for entry := range strings.FieldsSeq(results["addresses"]) {
		fields := append(strings.Split(entry, ","), "", "")
		// The address of a point-to-point link has no length.
		if !strings.Contains(fields[1], "/") {
			fields[1] += "/32"
		}
		if prefix, err := netip.ParsePrefix(fields[1]); err == nil {
			identity.Addresses = append(identity.Addresses, Address{Interface: fields[0], Prefix: prefix, Dynamic: fields[2] == "1"})
		}
	}
	return identity
}

func parseFilesystem(line string) Filesystem {
	fields := append(strings.Fields(line), "", "", "", "")
	fs := Filesystem{Target: strings.ReplaceAll(fields[0], `\x20`, " "), Type: fields[1], Options: strings.Split(fields[2], ","), FreeMiB: -1}
	if free, err := strconv.ParseInt(fields[3], 10, 64); err == nil {
		fs.FreeMiB = int(free >> 20)
	}
	return fs
}

func count(text string) int {
	number, _ := strconv.Atoi(text)
	return number
}

// Has reports whether the host has a trait.
func (f Facts) Has(trait string) bool { return slices.Contains(f.Traits, trait) }

// Find returns the host's entry for an address.
func (i Identity) Find(address netip.Addr) (Address, bool) {
	at := slices.IndexFunc(i.Addresses, func(a Address) bool { return a.Addr() == address })
	if at < 0 {
		return Address{}, false
	}
	return i.Addresses[at], true
}

// Preferred returns the address that flannel takes on an interface: the first that is static, or else the first.
func (i Identity) Preferred(name string) (preferred Address, exists bool) {
	for _, address := range i.Addresses {
		if address.Interface == name && (!exists || preferred.Dynamic && !address.Dynamic) {
			preferred, exists = address, true
		}
	}
	return preferred, exists
}
