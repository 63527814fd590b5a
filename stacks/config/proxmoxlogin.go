package config

import (
	"cmp"
	"net/url"
	"regexp"
	"strings"

	"github.com/keelson/keelson/internal/sorted"
)

// ProxmoxSSH is the SSH login to the Proxmox hosts. Without a privateKey, your SSH agent is tried too.
type ProxmoxSSH struct {
	// User is the login: root, or a user with passwordless sudo. Default: root.
	User string `json:"user"`
	// Port is the SSH port. Default: 22.
	Port *int `json:"port"`
	// PrivateKey is a key without a passphrase, in OpenSSH or PEM form.
	PrivateKey Secret `json:"privateKey"`
	// Password is the user's password. Default: for root without a privateKey, the API's password if its username is root@pam.
	Password Secret `json:"password"`
	// Hosts holds the address and host key of each Proxmox host, by name. Default: proxmox.node, at the endpoint's address.
	Hosts map[string]ProxmoxHost `json:"hosts"`
}

// ProxmoxHost is the SSH address and host key of a Proxmox host.
type ProxmoxHost struct {
	// Address is a DNS name or IPv4 address. Every host but proxmox.node needs it.
	Address string `json:"address"`
	// HostKey is the SSH host key. Default: the key that the host presents on the first connection.
	HostKey string `json:"hostKey"`
}

const proxmoxRoot = "root@pam"

var (
	proxmoxUser  = regexp.MustCompile(`^[^\s!]+@[\w.-]+$`)
	proxmoxToken = regexp.MustCompile(`^\S+@\S+!\S+=[A-Za-z0-9-]+$`)
)

func (p *Proxmox) checkEndpoint(c *checker, getenv func(string) string) {
	at := keyPath("proxmox", "endpoint")
	insecure := getenv("PROXMOX_VE_INSECURE")
	p.Insecure = p.Insecure || insecure == "true" || insecure == "1"
	if !c.Given(at, p.Endpoint != "") {
		p.Endpoint = getenv("PROXMOX_VE_ENDPOINT")
	}
	if !c.require(at, p.Endpoint != "", "give the API's URL, such as https://pve.example.com:8006, here or in PROXMOX_VE_ENDPOINT") {
		return
	}
	endpoint := c.checkURL(at, p.Endpoint, "https")
	if endpoint == nil {
		return
	}
	// The plugin would silently drop any other path. A fragment is what the browser's address bar adds.
	if rest := strings.Trim(endpoint.Path, "/"); rest != "" && rest != "api2/json" || endpoint.RawQuery != "" {
		c.Fault(at, "%q has a path that is not the API's; write https://%s", p.Endpoint, endpoint.Host)
	}
	p.Endpoint = "https://" + endpoint.Host + "/"
}

// checkLogin leaves either a token, or a username and password. The stack file's choice overrides the environment's.
func (p *Proxmox) checkLogin(c *checker, getenv func(string) string) {
	token, username, password := keyPath("proxmox", "apiToken"), keyPath("proxmox", "username"), keyPath("proxmox", "password")
	byPassword := c.Given(username, p.Username != "") || c.Given(password, p.Password != "")
	if !byPassword && !c.Given(token, p.APIToken != "") {
		p.APIToken = Secret(getenv("PROXMOX_VE_API_TOKEN"))
		p.CredentialInEnv = true
	}
	if p.APIToken != "" || c.IsUnknown(token) {
		if byPassword {
			c.Conflict("proxmox", "has both an apiToken and a username or password, and only the token would be used; remove one of the two logins")
		}
		if !proxmoxToken.MatchString(string(p.APIToken)) {
			c.Fault(token, "is not an API token (here or in PROXMOX_VE_API_TOKEN); write its ID and its secret as USER@REALM!ID=SECRET")
		}
		return
	}

	p.Username = cmp.Or(p.Username, getenv("PROXMOX_VE_USERNAME"))
	if !c.Given(password, p.Password != "") {
		p.Password, p.CredentialInEnv = Secret(getenv("PROXMOX_VE_PASSWORD")), true
	}
	if !byPassword && p.Username == "" && p.Password == "" {
		c.Fault(token, "is missing; give a token, or a username and password, here or in PROXMOX_VE_API_TOKEN, _USERNAME and _PASSWORD")
		return
	}
	c.require(password, p.Password != "", "give the user's password, here or in PROXMOX_VE_PASSWORD")
	c.require(username, p.Username != "", "say whose password it is, such as root@pam, here or in PROXMOX_VE_USERNAME")
	if !proxmoxUser.MatchString(p.Username) {
		// It is not shown: it may be a whole token.
		c.Fault(username, "is not USER@REALM; write one such as root@pam, or give a token as apiToken")
	}
}

// isRoot reports whether the login may be root@pam's own. A token never is, not even one of root's.
func (p *Proxmox) isRoot(c *checker) bool {
	return c.Given(keyPath("proxmox", "username"), p.Username == proxmoxRoot)
}

func (p *Proxmox) checkSSH(c *checker) {
	at := keyPath("proxmox", "ssh")
	if p.SSH == nil && !p.isRoot(c) {
		return
	}
	p.SSH = cmp.Or(p.SSH, &ProxmoxSSH{})
	s := p.SSH
	c.checkUser(at.Key("user"), s.User)
	s.User = cmp.Or(s.User, "root")
	c.defaultInt(at.Key("port"), &s.Port, defaultSSHPort, 1, maxPort)
	c.checkPrivateKey(at.Key("privateKey"), &s.PrivateKey)
	if s.User == "root" && p.Username == proxmoxRoot && !c.Given(at.Key("privateKey"), s.PrivateKey != "") {
		s.Password = cmp.Or(s.Password, p.Password)
	}

	hosts := map[string]ProxmoxHost{}
	for _, name := range sorted.Keys(s.Hosts) {
		host, at := s.Hosts[name], at.Key("hosts", name)
		c.checkProxmoxNode(at, name)
		if host.Address != "" {
			c.checkHost(at.Key("address"), &host.Address)
		}
		c.require(at.Key("address"), host.Address != "" || name == p.Node, "give the host's DNS name or IPv4 address")
		if host.HostKey != "" {
			c.checkHostKey(at.Key("hostKey"), &host.HostKey)
		}
		hosts[name] = host
	}
	if endpoint, err := url.Parse(p.Endpoint); err == nil {
		main := hosts[p.Node]
		main.Address = cmp.Or(main.Address, endpoint.Hostname())
		hosts[p.Node] = main
	}
	s.Hosts = hosts
}

// requireSSH checks that there is an SSH login to the node's Proxmox host.
func (p *Proxmox) requireSSH(c *checker, n *Node, why string) {
	if p.SSH == nil {
		c.Fault(keyPath("proxmox", "ssh"), "is missing; %s needs SSH to its Proxmox host %s", n.Name, why)
		return
	}
	_, listed := p.SSH.Hosts[n.Proxmox.Node]
	c.require(keyPath("proxmox", "ssh", "hosts", n.Proxmox.Node, "address"), listed || n.Proxmox.Node == p.Node,
		n.Name+" needs SSH to this Proxmox host; give its DNS name or IPv4 address")
}
