package proxmox

import (
	"crypto/rand"
	"fmt"
	"net/netip"
	"regexp"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/components/machine"
	"github.com/keelson/keelson/providers/proxmoxve"
)

// What VMs and containers have in common.

// A VM ID names a guest and its replacement alike, so each is created with a serial of its own in its notes.
// Every run offers a new one, and a guest that exists ignores it.
var serialInNotes = regexp.MustCompile(`Keelson machine (\w+)`)

func newSerial() string { return strings.ToLower(rand.Text()[:12]) }

func unknown() pulumi.StringOutput {
	return pulumi.UnsafeUnknownOutput(nil).ApplyT(func(any) string { return "" }).(pulumi.StringOutput)
}

// unknownInPreview hides a random text, with which every preview would differ from the last.
func (b *builder) unknownInPreview(text string) pulumi.StringInput {
	if b.ctx.DryRun() {
		return unknown()
	}
	return pulumi.String(text)
}

func (b *builder) notes(guest Guest, serial string) pulumi.StringInput {
	return b.unknownInPreview(fmt.Sprintf("Keelson machine %s of %s, build %d. Change it in the stack file, not here.",
		serial, b.args.Prefix, b.nextBuild(guest)))
}

// serialOf returns nil for notes that someone has rewritten.
func serialOf(notes *string) *string {
	if notes != nil {
		if match := serialInNotes.FindStringSubmatch(*notes); match != nil {
			return &match[1]
		}
	}
	return nil
}

// options returns those of a guest. A change to its generation or to anything in rebuildFor replaces it.
func (b *builder) options(guest Guest, rebuildFor ...string) pulumi.ResourceOption {
	protect, onNewNotes := guest.Protect, pulumi.IgnoreChanges([]string{"description"})
	if b.isUnfinished(guest) {
		protect, onNewNotes = false, pulumi.ReplaceOnChanges([]string{"description"})
	}
	return pulumi.Composite(b.onProxmox, onNewNotes,
		machine.Guard(protect, guest.After),
		// The replacement has the same VM ID.
		pulumi.DeleteBeforeReplace(true),
		pulumi.ReplacementTrigger(pulumi.String(fmt.Sprint("generation ", guest.Generation, rebuildFor))),
		// An edit to the login would restart a VM and replace a container. The bootstrap keeps the keys current.
		pulumi.IgnoreChanges([]string{"initialization.userAccount"}))
}

// newMachine registers a guest's firewall and identity, and returns it without address or login.
func (b *builder) newMachine(guest Guest, vmID pulumi.IntOutput, notes pulumi.StringPtrOutput) (machine.Machine, error) {
	record, err := b.recordCreation(guest, notes)
	if err != nil {
		return machine.Machine{}, err
	}
	firewall, err := b.addFirewall(guest, vmID, notes)
	if err != nil {
		return machine.Machine{}, err
	}
	// Its input has it replaced along with the guest. Its trigger notices a guest that was deleted by hand and
	// made anew; being nil, that does nothing where only the notes were changed.
	life, err := pulumi.NewStash(b.ctx, b.childName(guest), &pulumi.StashArgs{Input: vmID}, b.child,
		pulumi.ReplaceOnChanges([]string{"input"}), pulumi.ReplacementTrigger(notes.ApplyT(serialOf)),
		pulumi.DeleteBeforeReplace(true), pulumi.DependsOn(append(firewall, record)))
	if err != nil {
		return machine.Machine{}, err
	}
	return machine.Machine{
		Name:     guest.Name,
		Provider: "proxmox",
		ID:       life.ID().ToStringOutput(),
		Keys:     b.args.keysOf(guest),
		Compare:  Compare,
		MAC:      guest.MAC,
		VMID:     guest.VMID,
	}, nil
}

// link is a guest's connection, as the plugin spells it. What does not apply is nil.
type link struct {
	bridge, mac, address, gateway pulumi.StringInput
	vlan, mtu                     pulumi.IntInput
	firewall                      pulumi.Bool
}

func (n Network) usesDHCP(guest Guest) bool { return n.DHCP || !guest.hasAddress() }

// ipConfig returns no gateway for a guest that uses DHCP.
func (n Network) ipConfig(guest Guest) (address, gateway string) {
	if n.usesDHCP(guest) {
		return "dhcp", ""
	}
	return netip.PrefixFrom(guest.Address, n.CIDR.Bits()).String(), n.Gateway.String()
}

func (n Network) nameServers() (servers []string) {
	for _, server := range n.DNS {
		servers = append(servers, server.String())
	}
	return servers
}

func (n Network) link(guest Guest) link {
	address, gateway := n.ipConfig(guest)
	// In any other case than Proxmox VE's own, the MAC would show as a change in every preview.
	l := link{mac: pulumi.String(strings.ToUpper(guest.MAC)), address: pulumi.String(address), firewall: n.Firewall != nil}
	if gateway != "" {
		l.address, l.gateway = guest.fromAddress(address), pulumi.String(gateway)
	}
	l.bridge, l.vlan, l.mtu = pulumi.String(n.Bridge), unlessZero(n.VLAN), unlessZero(n.MTU)
	return l
}

// dnsArgs returns nil where the guests get Proxmox VE's defaults.
func (n Network) dnsArgs() *proxmoxve.VmLegacyInitializationDnsArgs {
	if len(n.DNS) == 0 && n.SearchDomain == "" {
		return nil
	}
	args := &proxmoxve.VmLegacyInitializationDnsArgs{Domain: unlessEmpty(n.SearchDomain)}
	if len(n.DNS) > 0 {
		args.Servers = pulumi.ToStringArray(n.nameServers())
	}
	return args
}
