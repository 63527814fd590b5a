package proxmox

import (
	"crypto/rand"
	"fmt"
	"net/netip"
	"regexp"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/components/machine"
	"github.com/keelson/keelson/internal/stackstate"
	"github.com/keelson/keelson/providers/proxmoxve"
)

// What VMs and containers have in common.

// A guest and its replacement have the same VM ID, so each is created with a random serial in its notes to tell them apart.
// Every update generates a new serial, and an existing guest ignores it.
var serialInNotes = regexp.MustCompile(`Keelson machine (\w+)`)

func newSerial() string { return strings.ToLower(rand.Text()[:12]) }

// unknownInPreview hides a random text, which would otherwise make every preview differ from the last.
func (b *builder) unknownInPreview(text string) pulumi.StringInput {
	if b.ctx.DryRun() {
		return stackstate.UnknownString()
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

// guestOptions returns a guest's resource options. A change to its generation or to anything in rebuildFor replaces the guest.
func (b *builder) guestOptions(guest Guest, rebuildFor ...string) pulumi.ResourceOption {
	protect, onNewNotes := guest.Protect, pulumi.IgnoreChanges([]string{"description"})
	if b.creationFailed(guest) {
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
	// This stash's ID is the machine's ID. Because its input is the VM ID, it is replaced along with the guest.
	// The trigger also replaces it when the guest was deleted by hand and created again. If someone has only rewritten the notes,
	// the trigger is nil, and replaces nothing.
	identity, err := pulumi.NewStash(b.ctx, b.childName(guest), &pulumi.StashArgs{Input: vmID}, b.child,
		pulumi.ReplaceOnChanges([]string{"input"}), pulumi.ReplacementTrigger(notes.ApplyT(serialOf)),
		pulumi.DeleteBeforeReplace(true), pulumi.DependsOn(append(firewall, record)))
	if err != nil {
		return machine.Machine{}, err
	}
	return machine.Machine{
		Name:     guest.Name,
		Provider: "proxmox",
		ID:       identity.ID().ToStringOutput(),
		Keys:     b.args.keysOf(guest),
		Compare:  Compare,
		MAC:      guest.MAC,
		VMID:     guest.VMID,
	}, nil
}

// link is one of a guest's network interfaces, as inputs for the plugin. Fields that do not apply are nil.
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
	// Proxmox VE reports a MAC in upper case. In lower case it would show as a change in every preview.
	l := link{mac: pulumi.String(strings.ToUpper(guest.MAC)), address: pulumi.String(address), firewall: n.Firewall != nil}
	if gateway != "" {
		l.address, l.gateway = guest.unknownIfPending(address), pulumi.String(gateway)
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
