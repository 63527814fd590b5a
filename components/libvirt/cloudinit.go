package libvirt

import (
	"cmp"
	"fmt"
	"net/netip"

	"github.com/keelson/keelson/internal/yamltext"
)

// Whoever may read the pool can read these files, so they hold no secret.

type cloudConfig struct {
	Users          []cloudUser `json:"users"`
	DisableRoot    bool        `json:"disable_root"`
	PasswordLogin  bool        `json:"ssh_pwauth"`
	ManageEtcHosts string      `json:"manage_etc_hosts"`
	BootCommands   [][]string  `json:"bootcmd"`
	Packages       []string    `json:"packages,omitempty"`
	RunCommands    [][]string  `json:"runcmd,omitempty"`
}

type cloudUser struct {
	Name           string   `json:"name"`
	Shell          string   `json:"shell"`
	Sudo           string   `json:"sudo"`
	AuthorizedKeys []string `json:"ssh_authorized_keys"`
}

func userData(user string, keys []string, withAgent bool) (string, error) {
	config := cloudConfig{
		Users:          []cloudUser{{Name: user, Shell: "/bin/bash", Sudo: "ALL=(ALL) NOPASSWD:ALL", AuthorizedKeys: keys}},
		DisableRoot:    user != "root",
		ManageEtcHosts: "localhost",
		// sshd starts a moment before logins are allowed. Through a bastion, Pulumi does not retry a refused login.
		BootCommands: [][]string{{"rm", "-f", "/run/nologin"}},
	}
	if withAgent {
		config.Packages = []string{"qemu-guest-agent"}
		config.RunCommands = [][]string{{"systemctl", "start", "qemu-guest-agent"}}
	}
	text, err := yamltext.Marshal(config)
	return "#cloud-config\n" + text, err
}

// The instance ID never changes, so no edit has cloud-init take a boot for the first.
func metaData(name string) string {
	return fmt.Sprintf("instance-id: %q\nlocal-hostname: %[1]q\n", name)
}

type netplan struct {
	Version   int                 `json:"version"`
	Ethernets map[string]ethernet `json:"ethernets"`
}

type ethernet struct {
	Match struct {
		MAC string `json:"macaddress"`
	} `json:"match"`
	SetName        string   `json:"set-name"`
	DHCP           bool     `json:"dhcp4"`
	DHCPIdentifier string   `json:"dhcp-identifier,omitempty"`
	Addresses      []string `json:"addresses,omitempty"`
	Routes         []route  `json:"routes,omitempty"`
	Nameservers    struct {
		Addresses []netip.Addr `json:"addresses"`
	} `json:"nameservers,omitzero"`
}

type route struct {
	To  string     `json:"to"`
	Via netip.Addr `json:"via"`
}

// networkConfig sets a static address, or DHCP where there is none.
func networkConfig(network Network, mac, address string) (string, error) {
	// By default the lease goes by the machine ID, and a rebuilt guest would get another address.
	nic := ethernet{DHCP: true, DHCPIdentifier: "mac"}
	if address != "" {
		gateway := cmp.Or(network.Gateway, network.CIDR.Addr().Next())
		nic = ethernet{
			Addresses: []string{fmt.Sprintf("%s/%d", address, network.CIDR.Bits())},
			Routes:    []route{{To: "0.0.0.0/0", Via: gateway}},
		}
		if nic.Nameservers.Addresses = network.DNS; len(network.DNS) == 0 {
			nic.Nameservers.Addresses = []netip.Addr{gateway}
		}
	}
	// A name by PCI slot could change when a disk is added, and flannel is bound to it.
	nic.Match.MAC, nic.SetName = mac, "eth0"
	return yamltext.Marshal(netplan{Version: 2, Ethernets: map[string]ethernet{"eth0": nic}})
}
