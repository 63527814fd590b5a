package report

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
)

func listRule(source string, port int) object {
	return object{"source": source, "tcpOptions": object{"min": port, "max": port}}
}

func securityList(rules ...any) object { return inputs(object{"ingressSecurityRules": rules}) }

func groupRule(source, options string) object {
	return inputs(object{"source": source, options: object{"destinationPortRange": object{"min": 7000, "max": 7010}}})
}

func TestOracleRulesAreShownAsPortsAndSources(t *testing.T) {
	const office, home = "198.51.100.0/24", "203.0.113.0/24"
	peers := object{"source": "10.1.0.0/16", "protocol": "all"}
	stack := fixture{servers: 1, messages: []string{"Settings that change:\n  oci.adminCidrs: [" + office + "] → [" + home + "]"}}.read(t,
		child("update", "oci", securityListType, "-a",
			securityList(listRule(office, 22), listRule(office, 6443), listRule("0.0.0.0/0", 80)),
			securityList(listRule(home, 22), listRule(home, 6443), listRule("0.0.0.0/0", 80), listRule("0.0.0.0/0", 5432), peers)),
		child("delete", "oci", groupRuleType, "-a.web/tcp-7000-7010-from-"+office, groupRule(office, "tcpOptions")),
		child("create", "oci", groupRuleType, "-b/udp-7000-7010-from-0.0.0.0/0", object{}, groupRule("0.0.0.0/0", "udpOptions")),
	)
	assert.Equal(t, []string{
		"The balancer `web` no longer admits `198.51.100.0/24` to `7000-7010/tcp`",
		"The network of account `a` admits **everyone** to `5432/tcp`",
		"The network of account `a` admits `10.1.0.0/16` to `all ports`",
		"The network of account `a` admits `203.0.113.0/24` to `22/tcp`, `6443/tcp`",
		"The network of account `a` no longer admits `198.51.100.0/24` to `22/tcp`, `6443/tcp`",
		"The network of account `b` admits **everyone** to `7000-7010/udp`",
	}, stack.rules)
	assert.Empty(t, stack.others)
	assert.Empty(t, stack.cautions, "with a record, they come from the program")
}

func TestARangeThatIsOrWasEncryptedIsNotShown(t *testing.T) {
	const secret, former, open = "198.51.100.0/24", "192.0.2.0/24", "203.0.113.0/24"
	for _, section := range []string{`{"adminCidrs":["` + open + `","[secret]"]}`, `{"adminCidrs":"[secret]","x":"` + open + `"}`, `[secret]`} {
		comment := Markdown([]Stack{fixture{servers: 1, oci: section}.read(t,
			child("update", "oci", securityListType, "-a", securityList(listRule(former, 22)), securityList(listRule(secret, 22), listRule(open, 22))),
			child("replace", "oci", groupRuleType, "-b/tcp-7000-7010-from-"+secret, groupRule(secret, "tcpOptions"), groupRule(secret, "tcpOptions")),
		)})
		assert.NotContains(t, comment, secret, section)
		assert.NotContains(t, comment, former, section)
		assert.Contains(t, comment, "no longer admits a hidden range to `22/tcp`", section)
		if section != `[secret]` {
			assert.Contains(t, comment, "admits `"+open+"`, a hidden range to `22/tcp`", section)
		}
	}
}

func proxmoxRules(admins any) object {
	return inputs(object{"rules": []any{
		object{"type": "in", "action": "ACCEPT", "proto": "tcp", "dport": "22,6443", "source": admins},
		object{"type": "in", "action": "ACCEPT", "proto": "tcp", "dport": "2379:2380", "source": "10.0.0.0/24"},
		object{"type": "out", "action": "ACCEPT", "proto": "udp", "dport": "8472", "dest": admins},
		object{"securityGroup": "k3s"},
	}})
}

func TestProxmoxGuestsThatChangeAlikeShareALine(t *testing.T) {
	var steps []object
	for i := range 12 {
		steps = append(steps, child("update", "proxmox", proxmoxRulesType, fmt.Sprintf("-w%02d", i), proxmoxRules("10.9.0.0/24"), proxmoxRules("10.9.0.0/24,10.8.0.1/32")))
	}
	steps = append(steps, child("create", "proxmox", proxmoxRulesType, "-x", object{}, proxmoxRules(nil)), child("delete", "proxmox", proxmoxRulesType, "-y", proxmoxRules(nil)))
	assert.Equal(t, []string{
		"The Proxmox VE firewall of `w00`, `w01`, `w02`, `w03`, `w04`, `w05`, `w06`, `w07`, `w08`, `w09` and 2 more admits `10.8.0.1/32` to `22,6443/tcp`",
		"The Proxmox VE firewall of `x` admits **everyone** to `22,6443/tcp`",
		"The Proxmox VE firewall of `x` admits `10.0.0.0/24` to `2379-2380/tcp`",
	}, preview(t, 1, steps...).rules)
}
