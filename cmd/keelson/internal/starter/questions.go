// Package starter makes a first stack file for a provider from a few answers.
package starter

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/keelson/keelson/stacks/config"
)

// Question is asked at a terminal, or answered by the flag of its name.
type Question struct {
	Flag, Text string
	// Providers are those that need the answer. Nil means all.
	Providers []config.Provider
	// Default is the answer if there is no other. A question without one is required, unless it is Optional.
	Default  string
	Optional bool
	// IsList takes several values, with commas between them.
	IsList bool
	// check finds a typing error while the question can still be asked again. The stack file's validation checks the rest.
	check func(answer string) error
}

// Answers holds an answer for each question's flag.
type Answers map[string]string

var (
	existing = []config.Provider{config.ProviderExisting}
	libvirt  = []config.Provider{config.ProviderLibvirt}
	oci      = []config.Provider{config.ProviderOCI}
	proxmox  = []config.Provider{config.ProviderProxmox}
	created  = slices.Concat(libvirt, oci, proxmox)
)

const debianImage = "https://cloud.debian.org/images/cloud/bookworm/latest/debian-12-generic-amd64.qcow2"

// Questions are in the order in which they are asked.
var Questions = []Question{
	{Flag: "provider", Text: "where the machines come from: existing, libvirt, oci or proxmox", check: checkProvider},
	{Flag: "server", Text: "the servers' private IPv4 addresses, separated by commas", Providers: existing, IsList: true, check: checkAddresses},
	{Flag: "agent", Text: "the agents' private IPv4 addresses, separated by commas", Providers: existing, IsList: true, Optional: true, check: checkAddresses},
	{Flag: "ssh-user", Text: "the SSH user on the hosts: root, or a user with passwordless sudo", Providers: existing, Default: "root"},
	{Flag: "servers", Text: "the number of servers (control plane and etcd)", Providers: created, Default: "1", check: checkCount},
	{Flag: "agents", Text: "the number of agents (workers)", Providers: created, Default: "1", check: checkCount},
	{Flag: "uri", Text: "the hypervisor's connection URI", Providers: libvirt, Default: "qemu:///system"},
	{Flag: "nat-cidr", Text: "the CIDR of the NAT network that the stack creates", Providers: libvirt, Default: "192.168.78.0/24", check: checkRange},
	{Flag: "region", Text: "the tenancy's home region, such as eu-frankfurt-1", Providers: oci},
	{Flag: "tenancy", Text: "the tenancy's OCID", Providers: oci},
	{Flag: "profile", Text: "the profile in ~/.oci/config", Providers: oci, Default: "DEFAULT"},
	{Flag: "admin-cidr", Text: "the public CIDR from which you reach SSH and the API, such as 198.51.100.7/32", Providers: oci, check: checkRange},
	{Flag: "endpoint", Text: "the URL of Proxmox VE's API, such as https://pve.example.com:8006", Providers: proxmox},
	{Flag: "node", Text: "the Proxmox host that runs the guests", Providers: proxmox, Default: "pve"},
	{Flag: "datastore", Text: "the storage for the guests' disks", Providers: proxmox, Default: "local-lvm"},
	{Flag: "bridge", Text: "the guests' network bridge", Providers: proxmox, Default: "vmbr0"},
	{Flag: "first-address", Text: "the first guest's address and prefix length, such as 192.168.1.50/24; the others count up from it", Providers: proxmox, check: checkRange},
	{Flag: "gateway", Text: "the guests' default gateway", Providers: proxmox, check: checkAddresses},
	{Flag: "first-vm-id", Text: "the template's VM ID; the guests' IDs count up from it", Providers: proxmox, Default: "900", check: checkCount},
	{Flag: "image", Text: "the URL of the cloud image", Providers: slices.Concat(libvirt, proxmox), Default: debianImage},
	{Flag: "k3s-version", Text: "the K3s release", Default: "v1.36.5+k3s1", check: checkVersion},
	{Flag: "repo", Text: "the URL of the Git repository that Argo CD syncs; without one, Argo CD is not installed", Optional: true},
	{Flag: "path", Text: "the folder of the root app in that repository", Default: "bootstrap"},
}

// Usage is the help of its flag.
func (q Question) Usage() string {
	if q.Providers == nil {
		return q.Text
	}
	return fmt.Sprint(q.Providers, " ", q.Text)
}

func (q Question) appliesTo(answers Answers) bool {
	if q.Flag == "path" {
		return answers["repo"] != ""
	}
	return q.Providers == nil || slices.Contains(q.Providers, answers.provider())
}

func (q Question) validate(answer string) error {
	switch {
	case answer == "" && !q.Optional:
		return errors.New("a value is required")
	case answer == "" || q.check == nil:
		return nil
	}
	return q.check(answer)
}

func (a Answers) provider() config.Provider { return config.Provider(a["provider"]) }

// Missing returns the required questions that have no answer.
func (a Answers) Missing() (missing []Question) {
	for _, q := range Questions {
		if _, isGiven := a[q.Flag]; !isGiven && q.appliesTo(a) && q.Default == "" && !q.Optional {
			missing = append(missing, q)
		}
	}
	return missing
}

// Ask asks each question that applies and has no answer yet.
func (a Answers) Ask(in io.Reader, out io.Writer) error {
	lines := bufio.NewScanner(in)
	for _, q := range Questions {
		if _, isGiven := a[q.Flag]; isGiven || !q.appliesTo(a) {
			continue
		}
		answer, err := q.ask(lines, out)
		if err != nil {
			return err
		}
		a[q.Flag] = answer
	}
	return nil
}

// ask repeats the question until the answer is valid.
func (q Question) ask(lines *bufio.Scanner, out io.Writer) (string, error) {
	for {
		fmt.Fprintf(out, "%s%s", strings.ToUpper(q.Text[:1]), q.Text[1:])
		if q.Default != "" {
			fmt.Fprintf(out, " [%s]", q.Default)
		}
		fmt.Fprintf(out, "\n  --%s: ", q.Flag)
		if !lines.Scan() {
			return "", fmt.Errorf("the input ended before an answer for --%s; nothing was written", q.Flag)
		}
		answer := cmp.Or(strings.TrimSpace(lines.Text()), q.Default)
		err := q.validate(answer)
		if err == nil {
			return answer, nil
		}
		fmt.Fprintf(out, "  %v\n", err)
	}
}

// CheckGiven refuses the answers that are wrong, or that do not apply to the provider.
func (a Answers) CheckGiven() error {
	_, hasProvider := providers[a.provider()]
	var faults []error
	for _, q := range Questions {
		answer, isGiven := a[q.Flag]
		if !isGiven {
			continue
		}
		if err := q.validate(answer); err != nil {
			faults = append(faults, fmt.Errorf("--%s: %w", q.Flag, err))
		} else if hasProvider && q.Providers != nil && !q.appliesTo(a) {
			faults = append(faults, fmt.Errorf("--%s has no effect with --provider %s; leave it out", q.Flag, a.provider()))
		}
	}
	return errors.Join(faults...)
}

func checkProvider(answer string) error {
	if _, isKnown := providers[config.Provider(answer)]; !isKnown {
		return fmt.Errorf("%q is not a provider; write existing, libvirt, oci or proxmox", answer)
	}
	return nil
}

func splitList(answer string) []string {
	return strings.FieldsFunc(answer, func(r rune) bool { return r == ',' || r == ' ' })
}

func checkAddresses(answer string) error {
	for _, text := range splitList(answer) {
		if address, _ := netip.ParseAddr(text); !address.Is4() {
			return fmt.Errorf("%q is not an IPv4 address; write one such as 192.168.1.10", text)
		}
	}
	return nil
}

func checkRange(answer string) error {
	if prefix, _ := netip.ParsePrefix(answer); !prefix.Addr().Is4() {
		return fmt.Errorf("%q is not an IPv4 address with a prefix length; write one such as 192.168.1.0/24", answer)
	}
	return nil
}

func checkCount(answer string) error {
	if _, err := strconv.ParseUint(answer, 10, 30); err != nil {
		return fmt.Errorf("%q is not a whole number; write one in digits", answer)
	}
	return nil
}

func checkVersion(answer string) error {
	var version config.Version
	if err := version.UnmarshalText([]byte(answer)); err != nil {
		return fmt.Errorf("%q %w", answer, err)
	}
	return nil
}
