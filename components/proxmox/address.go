package proxmox

import (
	"crypto/sha256"
	"fmt"
	"net/netip"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/internal/stackstate"
	"github.com/keelson/keelson/providers/proxmoxve"
)

// The guest agent is installed by vendor data, which cloud-init merges with the user data that Proxmox VE writes.
// Custom user data would replace that, and so lose the login and the host name.
const agentVendorData = `#cloud-config
packages: [qemu-guest-agent]
runcmd:
  - [systemctl, start, qemu-guest-agent]
`

// hasAddress is false for a guest whose address is discovered.
func (g Guest) hasAddress() bool { return g.Address.IsValid() || g.AddressPending }

// unknownIfPending returns a text that is derived from the guest's address, or an unknown value while that address is still to be allocated.
func (g Guest) unknownIfPending(text string) pulumi.StringInput {
	if g.AddressPending {
		return stackstate.UnknownString()
	}
	return pulumi.String(text)
}

func (a *Args) needsSnippet(guest Guest) bool {
	return guest.Container == nil && !guest.hasAddress() && !a.templateOf(guest).GuestAgent
}

// agentSnippet returns the file on a Proxmox host that tells cloud-init to install the guest agent.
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

// agentArgs waits for the guest agent only if it has to report the address. By default, every operation would wait 15 minutes for it.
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

// addressOf returns a VM's address. A VM whose notes have the given serial was created by this update, and has no last address to fall back on.
func (b *builder) addressOf(guest Guest, vm *proxmoxve.VmLegacy, serial string) pulumi.StringInput {
	if guest.hasAddress() {
		return guest.unknownIfPending(guest.Address.String())
	}
	reported := pulumi.All(vm.MacAddresses, vm.Ipv4Addresses).ApplyT(func(all []any) string {
		return pickAddress(guest, all[0].([]string), all[1].([][]string))
	}).(pulumi.StringOutput)

	// A preview knows the notes of every VM but a new one. It does not know the addresses of one that is to be updated.
	return vm.Description.ApplyT(func(notes *string) (pulumi.StringOutput, error) {
		address, known := await(b.ctx.Context(), reported).(string)
		storedSerial := serialOf(notes)
		isNew := storedSerial != nil && *storedSerial == serial
		switch {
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

// pickAddress selects the interface by its MAC, because the agent also reports the loopback and the interfaces that K3s has added.
// It skips the virtual IP, which is the interface's only address while its DHCP lease has expired.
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
		"fix that and run `pulumi up --refresh`, or give the node an address",
		guest.Name, guest.VMID, guest.MAC, b.args.DiscoveryTimeout, b.args.Network.Bridge, agent)
}
