package libvirt

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/netip"

	"github.com/GehirnInc/crypt/sha512_crypt"

	"github.com/keelson/keelson/internal/yamltext"
)

// Anyone who can read the storage pool can read the cloud-init files, so their only secret is a password's salted hash.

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
	Shell          string   `json:"shell,omitempty"`
	Sudo           string   `json:"sudo"`
	AuthorizedKeys []string `json:"ssh_authorized_keys"`
	PasswordHash   string   `json:"hashed_passwd,omitempty"`
	// IsLocked is nil for cloud-init's default, which locks the password.
	IsLocked *bool `json:"lock_passwd,omitempty"`
}

// passwordRounds is twenty times the default, to slow down guessing.
const passwordRounds = 100_000

func (a Args) cloudUserOf(guest Guest, keys []string, password string) (user cloudUser, err error) {
	user = cloudUser{Name: guest.Login.User, Sudo: "ALL=(ALL) NOPASSWD:ALL", AuthorizedKeys: keys}
	if !guest.Plain {
		user.Shell = "/bin/bash"
	}
	if password == "" {
		return user, nil
	}
	// SHA-512 is the strongest scheme that every distribution supports.
	// The salt is derived, because a random one would show as a change in every update.
	salt := sha256.Sum256([]byte(a.Prefix + " " + guest.Name + " " + guest.MAC))
	user.PasswordHash, err = sha512_crypt.New().Generate([]byte(password), fmt.Appendf(nil, "$6$rounds=%d$%.8x", passwordRounds, salt))
	user.IsLocked = new(false)
	return user, err
}

func userData(user cloudUser, withAgent bool) (string, error) {
	config := cloudConfig{
		Users:          []cloudUser{user},
		DisableRoot:    user.Name != "root",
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

// metaData uses the name as the instance ID. That never changes, so cloud-init never mistakes a later boot for the first.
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
	// By default the DHCP client identifies itself by the machine ID, so a rebuilt guest would get another address.
	nic := ethernet{DHCP: true, DHCPIdentifier: "mac"}
	if address != "" {
		gateway := cmp.Or(network.Gateway, network.CIDR.Addr().Next())
		nic = ethernet{
			Addresses: []string{fmt.Sprintf("%s/%d", address, network.CIDR.Bits())},
			Routes:    []route{{To: "0.0.0.0/0", Via: gateway}},
		}
		nic.Nameservers.Addresses = network.DNS
		if len(network.DNS) == 0 {
			nic.Nameservers.Addresses = []netip.Addr{gateway}
		}
	}
	// The default name depends on the PCI slot, which can change when a disk is added. Flannel is bound to the name.
	nic.Match.MAC, nic.SetName = mac, "eth0"
	return yamltext.Marshal(netplan{Version: 2, Ethernets: map[string]ethernet{"eth0": nic}})
}
