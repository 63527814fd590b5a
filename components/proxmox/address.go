package proxmox

import (
	"crypto/sha256"
	"fmt"
	"net/netip"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/providers/proxmoxve"
)

// Vendor data adds to the user data that Proxmox VE writes. User data of our own would drop the login and host name.
const agentVendorData = `#cloud-config
packages: [qemu-guest-agent]
runcmd:
  - [systemctl, start, qemu-guest-agent]
`

// hasAddress is false for a guest whose address is discovered.
func (g Guest) hasAddress() bool { return g.Address.IsValid() || g.AddressPending }

// fromAddress returns a text that follows from the guest's given address.
func (g Guest) fromAddress(text string) pulumi.StringInput {
	if g.AddressPending {
		return unknown()
	}
	return pulumi.String(text)
}

func (a *Args) needsSnippet(guest Guest) bool {
	return guest.Container == nil && !guest.hasAddress() && !a.templateOf(guest).GuestAgent
}

// agentSnippet returns the file on a Proxmox host that has cloud-init install the guest agent.
func (b *builder) agentSnippet(node string) (_ *proxmoxve.FileLegacy, err error) {
	if b.snippets[node] == nil {
		b.snippets[node], err = proxmoxve.NewFileLegacy(b.ctx, b.name+".agent-"+node, &proxmoxve.FileLegacyArgs{
			NodeName:    pulumi.String(node),
			DatastoreId: pulumi.String(b.args.FileDatastore),
			ContentType: pulumi.String("snippets"),
			Overwrite:   pulumi.Bool(true),
			SourceRaw: &proxmoxve.FileLegacySourceRawArgs{
				FileName: pulumi.String(fmt.Sprintf("keelson-guest-agent-%.4x.yaml", sha256.Sum256([]byte(agentVendorData)))),
				Data:     pulumi.String(agentVendorData),
			},
			// A VM reads its snippet at every start, also after the stack has stopped asking for it.
		}, b.onProxmox, pulumi.RetainOnDelete(true))
	}
	return b.snippets[node], err
}

// agentUse is what a VM's guest agent is there for. Its values are stored.
type agentUse string

const (
	agentOff            agentUse = "off"
	agentRuns           agentUse = "runs"
	agentReportsAddress agentUse = "reportsAddress"
)

func (a *Args) agentUse(guest Guest) agentUse {
	switch {
	case !guest.hasAddress():
		return agentReportsAddress
	case a.templateOf(guest).GuestAgent:
		return agentRuns
	default:
		return agentOff
	}
}

// agentArgs waits for the agent only where the address must come from it: by default every operation waits 15 minutes.
func (b *builder) agentArgs(guest Guest) *proxmoxve.VmLegacyAgentArgs {
	args := &proxmoxve.VmLegacyAgentArgs{Enabled: pulumi.Bool(true), Timeout: pulumi.String(b.args.DiscoveryTimeout.String())}
	switch b.args.agentUse(guest) {
	case agentReportsAddress:
		args.WaitForIp = &proxmoxve.VmLegacyAgentWaitForIpArgs{Ipv4: pulumi.Bool(true)}
	case agentRuns:
		args.WaitForIp = &proxmoxve.VmLegacyAgentWaitForIpArgs{Disabled: pulumi.Bool(true)}
	case agentOff:
		args.Enabled = pulumi.Bool(false)
	}
	return args
}

// addressOf returns a VM's address. Serial is the one that the VM has if this run created it.
func (b *builder) addressOf(guest Guest, vm *proxmoxve.VmLegacy, serial string) pulumi.StringInput {
	if guest.hasAddress() {
		return guest.fromAddress(guest.Address.String())
	}
	reported := pulumi.All(vm.MacAddresses, vm.Ipv4Addresses).ApplyT(func(all []any) string {
		return pickAddress(guest, all[0].([]string), all[1].([][]string))
	}).(pulumi.StringOutput)

	// A preview knows the notes of every VM but a new one. It does not know the addresses of one that is to be updated.
	return vm.Description.ApplyT(func(notes *string) (pulumi.StringOutput, error) {
		address, known := await(b.ctx.Context(), reported).(string)
		its := serialOf(notes)
		switch isNew := its != nil && *its == serial; {
		case address != "":
			return reported, nil
		case guest.LastAddress != "" && !isNew:
			return pulumi.String(guest.LastAddress).ToStringOutput(), nil
		case known:
			return reported, b.missingAddress(guest)
		default:
			return reported, nil
		}
	}).(pulumi.StringOutput)
}

// pickAddress goes by the MAC, as the agent also reports the loopback and whatever K3s has added.
// While a lease has run out, the virtual IP is the card's only address.
func pickAddress(guest Guest, macs []string, addresses [][]string) string {
	for i := range min(len(macs), len(addresses)) {
		if !strings.EqualFold(macs[i], guest.MAC) {
			continue
		}
		for _, text := range addresses[i] {
			if address, err := netip.ParseAddr(text); err == nil && address.IsGlobalUnicast() && address != guest.VIP {
				return text
			}
		}
	}
	return ""
}

func (b *builder) missingAddress(guest Guest) error {
	agent := "cloud-init could not install qemu-guest-agent in time (see the VM's console)"
	if b.args.templateOf(guest).GuestAgent {
		agent = "the template does not run qemu-guest-agent"
	}
	return fmt.Errorf("%s (VM %d) reported no IPv4 address for %s within %s: no DHCP server answered on %s, or %s; "+
		"put that right and run `pulumi up --refresh`, or give the node an address",
		guest.Name, guest.VMID, guest.MAC, b.args.DiscoveryTimeout, b.args.Network.Bridge, agent)
}
