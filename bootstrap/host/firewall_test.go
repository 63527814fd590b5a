package host

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/keelson/keelson/internal/shelltest"
)

// closedFirewall has one chain of rules in a file, which ends as Red Hat's and Oracle's images do.
const closedFirewall = `
POD_CIDR=10.42.0.0/16 SERVICE_CIDR=10.43.0.0/16 SAVED_RULES=saved FIREWALL_HOOK=open_firewall
printf '%s\n' '-P INPUT ACCEPT' '-A INPUT -j REJECT --reject-with icmp-host-prohibited' | tee live >saved
private_link() { echo eth0 10.0.0.5/24; }
put() { :; }
iptables() {
  [[ $3 == INPUT ]] || { [[ "$2 $3" == '-S FORWARD' ]]; return; }
  case $2 in
    -S) cat live ;;
    -C) grep -qxF -- "-A ${*:3}" live ;;
    -D) grep -qxF -- "-A ${*:3}" live && sed -i '$d' live ;;
    -I) sed -i "$4a -A INPUT ${*:5}" live ;;
  esac
}
install_firewall_hook
`

func TestAClosingRejectRuleStaysUnlessACloudGuardsTheMachine(t *testing.T) {
	const reject = "-A INPUT -j REJECT --reject-with icmp-host-prohibited"
	owned := shelltest.Run(t, firewallSource, "CLOUD_FIREWALL=false", closedFirewall, "tail -qn 1 live saved; grep -c 'dport 6443' live")
	assert.Equal(t, reject+"\n"+reject+"\n1", owned)

	inCloud := shelltest.Run(t, firewallSource, "CLOUD_FIREWALL=true", closedFirewall, "cat live saved")
	assert.Equal(t, "-P INPUT ACCEPT\n-P INPUT ACCEPT", inCloud)
}
