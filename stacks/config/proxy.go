package config

import (
	"net/netip"
	"net/url"
	"strings"
)

// Proxy is an HTTP proxy that a node reaches the internet through.
type Proxy struct {
	// URL is the proxy's address, such as http://192.168.1.2:3128. Required.
	URL string `json:"url"`
	// Username is the user for proxy authentication.
	Username string `json:"username"`
	// Password is that user's password.
	Password Secret `json:"password"`
	// NoProxy lists the hosts, domains (.example.com), addresses and CIDRs that bypass the proxy. Keelson adds the cluster's own.
	NoProxy []string `json:"noProxy"`
}

func (p *Proxy) check(c *checker, at locator) {
	if c.require(at("url"), p.URL != "", "give the proxy's address, such as http://192.168.1.2:3128") {
		p.checkURL(c, at("url"))
	}
	if c.Given(at("password"), p.Password != "") {
		c.require(at("username"), p.Username != "", "give the user that the password belongs to")
	}
	var entries []string
	for i, list := range p.NoProxy {
		// People copy the value of the variable NO_PROXY, commas and all.
		for _, entry := range strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' }) {
			entries = append(entries, c.checkNoProxy(at("noProxy").Index(i), entry))
		}
	}
	p.NoProxy = entries
}

func (p *Proxy) checkURL(c *checker, at path) {
	if strings.Contains(p.URL, "@") {
		c.Fault(at, "%q holds a login, which would be stored unencrypted; move it to the keys username and password", hideUserinfo(p.URL))
		return
	}
	parsed := c.checkURL(at, p.URL, "http", "https")
	if parsed == nil {
		return
	}
	host := parsed.Hostname()
	c.checkHost(at, &host)
	bare := url.URL{Scheme: parsed.Scheme, Host: parsed.Host}
	switch {
	case strings.Trim(parsed.Path, "/") != "" || parsed.RawQuery != "" || parsed.Fragment != "":
		c.Fault(at, "%q has a path, as a PAC file has; write the address of the proxy itself, such as %s", p.URL, &bare)
	case parsed.Port() == "":
		c.Fault(at, "%q has no port, and curl and apt assume different ones; write it, as in %s:3128", p.URL, &bare)
	}
	p.URL = bare.String()
}

// checkNoProxy returns an entry in the one form that curl, apt and K3s all understand.
func (c *checker) checkNoProxy(at path, entry string) string {
	if prefix, err := netip.ParsePrefix(entry); err == nil {
		return prefix.Masked().String()
	}
	if _, err := netip.ParseAddr(entry); err == nil {
		return entry
	}
	name := strings.ToLower(strings.TrimPrefix(entry, "*"))
	if !isDNSName(strings.TrimPrefix(name, ".")) || dottedDigits.MatchString(name) {
		c.Fault(at, "%q is not a name, a domain, an address or a range; write one such as .example.com or 10.0.0.0/8, without a port", hideUserinfo(entry))
	}
	return name
}

// installsGuestAgent reports whether a node's cloud-init runs apt, to report the address that DHCP has given it.
func (cfg *Config) installsGuestAgent(n Node) bool {
	if n.Provider == ProviderProxmox && cfg.Proxmox != nil && n.Proxmox != nil {
		template := cfg.Proxmox.TemplateOf(n)
		return n.Address.DHCP && n.Proxmox.Kind != GuestContainer && (template == nil || !template.GuestAgent)
	}
	return n.Address.DHCP && n.Provider == ProviderLibvirt && cfg.Libvirt != nil && cfg.Libvirt.Network.Bridge != ""
}
