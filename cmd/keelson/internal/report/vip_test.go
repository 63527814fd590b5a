package report

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/keelson/keelson/stacks/outputs"
)

func TestAChangeOfTheVirtualIPIsDescribed(t *testing.T) {
	for _, test := range []struct{ last, section, wanted string }{
		{"", `{}`, `^$`},
		{"10.0.0.9", `{"vip": "10.0.0.9"}`, `^$`},
		{"10.0.0.9", `[secret]`, `^$`},
		{"", `{"vip": "10.0.0.9"}`, `gets the virtual IP .10.0.0.9.$`},
		{"10.0.0.9", `{}`, `gives up the virtual IP .10.0.0.9., so kubeconfigs`},
		{"10.0.0.9", `{"vip": "10.0.0.8"}`, `moves from the virtual IP .10.0.0.9. to .10.0.0.8.`},
	} {
		r := reader{Stack: &Stack{}, last: outputs.Outputs{VIP: test.last}}
		r.describeVIP(map[string]string{"keelson:k3s": test.section})
		assert.Regexp(t, test.wanted, strings.Join(r.cluster, "\n"))
	}
}
