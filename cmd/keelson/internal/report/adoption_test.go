package report

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAnAdoptedNodeComesAndGoes(t *testing.T) {
	spared, uninstalled := object{"create": "prepare"}, object{"create": "prepare", "delete": "uninstall"}
	prepared := func(op, node string, states ...object) object {
		return child(op, "k3s", commandType, "-"+node+"-prepare", states...)
	}

	adopted := preview(t, 1, nodeStep("create", "new-adopt"), nodeStep("create", "new-apply"))
	assert.Equal(t, []string{"`new` is **adopted**, if `pulumi up` finds that it runs what the stack file says"}, adopted.machines)
	assert.Equal(t, []string{"K3s restarts on `new`; its pods keep running"}, adopted.restarts)

	left := preview(t, 1, prepared("delete", "server-1", inputs(spared)), nodeStep("delete", "server-1-apply"))
	assert.Equal(t, []string{"`server-1` is no longer managed; it keeps running, and stays in the cluster"}, left.machines)
	assert.False(t, left.Loses())

	wiped := preview(t, 1, prepared("delete", "server-1", inputs(uninstalled)), nodeStep("delete", "server-1-apply"))
	assert.Contains(t, wiped.machines[0], "**leaves** the cluster")
	assert.True(t, wiped.Loses())

	assert.Equal(t, []string{"`worker` is no longer kept: K3s is uninstalled there when it leaves, or the stack is destroyed"},
		preview(t, 1, prepared("update", "worker", inputs(spared), inputs(uninstalled))).assets)
}
