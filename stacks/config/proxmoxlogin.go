package config

import (
	"cmp"
	"net/url"
	"regexp"
	"strings"

	"github.com/keelson/keelson/internal/sorted"
)

// ProxmoxSSH is a login at the Proxmox hosts. Without a private key the operator's agent is asked too.
type ProxmoxSSH struct {
	// User is root or may use sudo without a password. Default: root.
	User string `json:"user"`
	// Port is where their sshd listens. Default: 22.
	Port *int `json:"port"`
	// PrivateKey is a key without a passphrase, in OpenSSH or PEM form.
	PrivateKey Secret `json:"privateKey"`
	// Password is the user's. Default, for root without a privateKey: that of a root@pam login.
	Password Secret `json:"password"`
	// Hosts says where each Proxmox host is, by its name. Default: proxmox.node is at the endpoint.
	Hosts map[string]ProxmoxHost `json:"hosts"`
}

// ProxmoxHost is where a Proxmox host's sshd is.
type ProxmoxHost struct {
	// Address is its DNS name or IPv4 address. Required, but for proxmox.node.
	Address string `json:"address"`
	// HostKey is its public key. Default: the one that it shows at first contact.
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
	if !c.given(at, p.Endpoint != "") {
		p.Endpoint = getenv("PROXMOX_VE_ENDPOINT")
	}
	if !c.require(at, p.Endpoint != "", "give the API's URL, such as https://pve.example.com:8006, here or in PROXMOX_VE_ENDPOINT") {
		return
	}
	endpoint := c.checkURL(at, p.Endpoint, "https")
	if endpoint == nil {
		return
	}
	// The plugin would drop any other path without a word. A fragment is what the browser's address bar adds.
	if rest := strings.Trim(endpoint.Path, "/"); rest != "" && rest != "api2/json" || endpoint.RawQuery != "" {
		c.fault(at, "%q has a path that is not the API's; write https://%s", p.Endpoint, endpoint.Host)
	}
	p.Endpoint = "https://" + endpoint.Host + "/"
}

// checkLogin leaves either a token or a username and its password. The file's choice between them wins over the environment's.
func (p *Proxmox) checkLogin(c *checker, getenv func(string) string) {
	token, username, password := keyPath("proxmox", "apiToken"), keyPath("proxmox", "username"), keyPath("proxmox", "password")
	byPassword := c.given(username, p.Username != "") || c.given(password, p.Password != "")
	if !byPassword && !c.given(token, p.APIToken != "") {
		p.APIToken = Secret(getenv("PROXMOX_VE_API_TOKEN"))
		p.CredentialInEnv = true
	}
	if p.APIToken != "" || c.isUnknown(token) {
		if byPassword {
			c.conflict("proxmox", "has both an apiToken and a username or password, and only the token would be used; take one login out")
		}
		if !proxmoxToken.MatchString(string(p.APIToken)) {
			c.fault(token, "is not an API token (here or in PROXMOX_VE_API_TOKEN); write its ID and its secret as USER@REALM!ID=SECRET")
		}
		return
	}

	p.Username = cmp.Or(p.Username, getenv("PROXMOX_VE_USERNAME"))
	if !c.given(password, p.Password != "") {
		p.Password, p.CredentialInEnv = Secret(getenv("PROXMOX_VE_PASSWORD")), true
	}
	if !byPassword && p.Username == "" && p.Password == "" {
		c.fault(token, "is missing; give a token, or a username and password, here or in PROXMOX_VE_API_TOKEN, _USERNAME and _PASSWORD")
		return
	}
	c.require(password, p.Password != "", "give the user's password, here or in PROXMOX_VE_PASSWORD")
	if c.require(username, p.Username != "", "say whose password it is, such as root@pam, here or in PROXMOX_VE_USERNAME") &&
		!proxmoxUser.MatchString(p.Username) {
		// It is not shown: it may be a whole token.
		c.fault(username, "is not USER@REALM; write one such as root@pam, or give a token as apiToken")
	}
}

// isRoot reports whether the login may be root@pam's own. A token never is, not even one of root's.
func (p *Proxmox) isRoot(c *checker) bool {
	return c.given(keyPath("proxmox", "username"), p.Username == proxmoxRoot)
}

func (p *Proxmox) checkSSH(c *checker) {
	at := keyPath("proxmox", "ssh")
	if p.SSH == nil && !p.isRoot(c) {
		return
	}
	p.SSH = cmp.Or(p.SSH, &ProxmoxSSH{})
	s := p.SSH
	c.checkUser(at.key("user"), s.User)
	s.User = cmp.Or(s.User, "root")
	c.defaultInt(at.key("port"), &s.Port, defaultSSHPort, 1, maxPort)
	c.checkPrivateKey(at.key("privateKey"), &s.PrivateKey)
	if s.User == "root" && p.Username == proxmoxRoot && !c.given(at.key("privateKey"), s.PrivateKey != "") {
		s.Password = cmp.Or(s.Password, p.Password)
	}

	hosts := map[string]ProxmoxHost{}
	for _, name := range sorted.Keys(s.Hosts) {
		host, at := s.Hosts[name], at.key("hosts", name)
		c.checkProxmoxNode(at, name)
		if host.Address != "" {
			c.checkHost(at.key("address"), &host.Address)
		}
		c.require(at.key("address"), host.Address != "" || name == p.Node, "give the host's DNS name or IPv4 address")
		if host.HostKey != "" {
			c.checkHostKey(at.key("hostKey"), &host.HostKey)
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

// requireSSH checks that there is a way to the Proxmox host of a node that needs one.
func (p *Proxmox) requireSSH(c *checker, n *Node, why string) {
	if p.SSH == nil {
		c.fault(keyPath("proxmox", "ssh"), "is missing; %s needs SSH to its Proxmox host %s", n.Name, why)
		return
	}
	_, listed := p.SSH.Hosts[n.Proxmox.Node]
	c.require(keyPath("proxmox", "ssh", "hosts", n.Proxmox.Node, "address"), listed || n.Proxmox.Node == p.Node,
		n.Name+" needs SSH to this Proxmox host; give its DNS name or IPv4 address")
}
