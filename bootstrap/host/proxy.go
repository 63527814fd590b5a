package host

import (
	_ "embed"
	"net/url"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/bootstrap/remote"
)

//go:embed proxy.sh
var proxySource string

// Proxy is an HTTP proxy that a host reaches the internet through.
type Proxy struct {
	// URL may hold a login.
	URL url.URL
	// Bypass lists the names, domains (.example.com), addresses and ranges that are reached directly.
	Bypass []string
}

// HasLogin reports whether the proxy's script must be stored as a secret. A nil Proxy has none.
func (p *Proxy) HasLogin() bool { return p != nil && p.URL.User != nil }

// Sources returns the code that sets the proxy up and uses it, or nothing for a nil Proxy.
// It must come after any other that defines fetch.
func (p *Proxy) Sources() []string {
	if p == nil {
		return nil
	}
	return []string{proxySource}
}

// Values returns what that code reads, beside PRIVATE_IP.
func (p *Proxy) Values() remote.Script {
	if p == nil {
		return remote.Script{}
	}
	script := remote.Script{Values: pulumi.StringMap{
		"PROXY_URL":    pulumi.String(p.URL.String()),
		"PROXY_BYPASS": pulumi.String(strings.Join(p.Bypass, ",")),
	}}
	if password, isSet := p.URL.User.Password(); isSet {
		script.Secrets = pulumi.ToStringArray([]string{p.URL.User.String(), password})
	}
	return script
}
