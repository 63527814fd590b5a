package report

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestWhatIsNamedByItsID(t *testing.T) {
	const volume, address = "oci:Core/volume:Volume", "oci:Core/publicIp:PublicIp"
	on := func(id string) object { return inputs(object{"reservedIps": []any{object{"id": id}}}) }
	stack := preview(t, 1,
		child("same", "oci", volume, "-a.data", object{"protect": true}, object{"retainOnDelete": true}),
		child("same", "oci", address, "-b.web", object{"retainOnDelete": true}, object{"protect": true}),
		child("delete", "oci", volume, "-c.data", object{"retainOnDelete": true}),
		child("replace", "oci", attachmentType, "-d.data", inputs(object{"volumeId": "one"}), inputs(object{"volumeId": "two"})),
		child("replace", "oci", attachmentType, "-e.data", inputs(object{"volumeId": "one"}), inputs(object{"volumeId": "one"})),
		child("replace", "oci", "oci:NetworkLoadBalancer/networkLoadBalancer:NetworkLoadBalancer", "-f.web", on("one"), on("two")),
	)
	assert.False(t, stack.Loses())
	assert.Equal(t, []string{
		"The data disk `data` of `a` is handed over: the stack will never delete it",
		"The reserved IP of the balancer `web` is the stack's own again, and is deleted with it",
		"The data disk `data` of `c` stays, but is no longer managed",
		"The data disk `data` of `d` gets **another volume**",
		"The balancer `web` gets **another public address**",
		"The balancer `web` is replaced, and passes nothing meanwhile",
	}, stack.assets)
}
