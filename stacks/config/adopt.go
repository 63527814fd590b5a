package config

import (
	"slices"

	"github.com/keelson/keelson/internal/k3stoken"
)

func (k *K3s) checkToken(c *checker) {
	if k.Token == "" {
		return
	}
	if _, err := k3stoken.ParseServer(string(k.Token)); err != nil {
		c.Fault(keyPath("k3s", "token"), "%v", err)
	}
}

// checkAdoption requires the token only if all servers are adopted. Otherwise the stack has it already.
func (cfg *Config) checkAdoption(c *checker) {
	servers := cfg.Servers()
	if len(servers) > 0 && !slices.ContainsFunc(servers, func(n Node) bool { return !n.Adopt }) {
		c.require(keyPath("k3s", "token"), cfg.K3s.Token != "", "adopting a cluster takes the content of /var/lib/rancher/k3s/server/token; "+
			"set it with `pulumi config set --secret --path keelson:k3s.token`")
	}
}
