package config

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheKeysOfAnAdoption(t *testing.T) {
	const adopting = "config:\n  keelson:k3s: {version: v1.36.5+k3s1%s}\n  keelson:nodes:\n    %s: {role: server, address: 10.0.0.1, adopt: true}\n"
	for text, want := range map[string][]string{
		fmt.Sprintf(adopting, ", token: hunter2", "k3s-1.example.com"):  nil,
		fmt.Sprintf(adopting, ", token: {secure: v1:abc}", "server"):    nil,
		fmt.Sprintf(adopting, `, token: "K10::node:hunter2"`, "server"): {"2: keelson:k3s.token: is an agent token; use the whole of /var/lib/rancher/k3s/server/token on a server"},
		fmt.Sprintf(adopting, "", "server"): {"2: keelson:k3s.token: is missing; adopting a cluster takes the content of /var/lib/rancher/k3s/server/token; " +
			"set it with `pulumi config set --secret --path keelson:k3s.token`"},
		plainStackWith(t, "count: 2", "count: 2\n      adopt: true"): {"16: keelson:nodes.worker.adopt: applies only to an existing host; remove it"},
		plainStackWith(t, "    server:", "    a.example:"): {
			`10: keelson:nodes["a.example"]: "a.example" cannot be a name; use lower-case letters, digits and '-', such as "a-example"`,
		},
	} {
		_, faults := faultsOf(t, text)
		assert.Equal(t, want, faults, text)
	}
}
