package libvirt

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/netip"

	"github.com/GehirnInc/crypt/sha512_crypt"

	"github.com/keelson/keelson/internal/yamltext"
)

// Whoever may read the pool can read these files, so they hold no secret but a password's salted hash.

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

// passwordRounds makes each guess at a hash cost twenty times the default.
const passwordRounds = 100_000

func (a Args) loginOf(guest Guest, keys []string, password string) (user cloudUser, err error) {
	user = cloudUser{Name: guest.Login.User, Sudo: "ALL=(ALL) NOPASSWD:ALL", AuthorizedKeys: keys}
	if !guest.Plain {
		user.Shell = "/bin/bash"
	}
	if password == "" {
		return user, nil
	}
	// SHA-512 is the strongest scheme that every distribution takes. A random salt would be a change in every run.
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
