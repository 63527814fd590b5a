package host

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/keelson/keelson/internal/shelltest"
)

// behindProxy runs steps on a host in 10.1.0.0/20, whose put prints what it would write.
func behindProxy(t *testing.T, url, steps string) string {
	t.Helper()
	return shelltest.Run(t, proxySource, "PROXY_URL="+url, `PROXY_BYPASS=localhost,.svc,10.42.0.0/16,git.home PRIVATE_IP=10.1.0.5 UNIT=k3s
		ip() { echo '10.1.0.0/20 dev eth0 scope link'; }
		put() { echo "${1##*/} $2"; printf '%s\n' "${@:3}"; }`, steps)
}

func TestAptAndK3sGetTheProxy(t *testing.T) {
	written := behindProxy(t, "http://proxy:3128", "on_prepare_proxy")
	for _, line := range []string{
		"99keelson-proxy 644", `Acquire::https::Proxy "http://proxy:3128";`, `Acquire::http::Proxy::git.home "DIRECT";`,
		"HTTPS_PROXY=http://proxy:3128", "NO_PROXY=localhost,.svc,10.42.0.0/16,git.home,10.1.0.0/20",
	} {
		assert.Contains(t, written+"\n", line+"\n")
	}
	assert.NotContains(t, written, "Proxy::10.42", "apt knows no ranges")
}

func TestAProxysPasswordIsOnlyForRoot(t *testing.T) {
	const url = "http://ops:canary@proxy:3128"
	written := behindProxy(t, url, "on_prepare_proxy")
	assert.Contains(t, written, "99keelson-proxy 600\n")
	assert.Contains(t, written, "keelson-proxy.env 600\n")
	assert.Equal(t, "-fsSL https://mirror\n"+url, behindProxy(t, url, `curl() { echo "$*"; echo "$https_proxy"; }; fetch https://mirror`))
}
