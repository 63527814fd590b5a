package report

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOneTimeActionsAreNamedForEachNode(t *testing.T) {
	stack := preview(t, 3,
		nodeStep("create", "server-1-patch"), nodeStep("update", "server-1-apply"),
		nodeStep("replace", "server-2-patch"), nodeStep("create", "server-2-reboot"), nodeStep("update", "server-2-apply"),
		nodeStep("delete", "server-3-patch"), nodeStep("replace", "server-3-reboot"), nodeStep("update", "server-3-apply"),
		child("create", "k3s", commandType, "-worker-reapply"), nodeStep("update", "worker-apply"))
	assert.Equal(t, []string{
		"`server-1` is drained and patched, and **reboots** if its system asks for that",
		"`server-2` is drained and patched, and **reboots**",
		"`server-3` is drained, and **reboots**",
		"What has drifted on `worker` is repaired; K3s restarts there if its own settings have, or if it is not running",
	}, stack.restarts)
	assert.Empty(t, stack.others)
	assert.False(t, stack.Loses())
}

func TestTheOnlyServerTakesTheAPIDown(t *testing.T) {
	assert.Equal(t, []string{
		"`server-1` is drained, and **reboots**; it is the only server, so the API is down while it reboots",
		"`worker` is drained, and **reboots**",
	}, preview(t, 1, nodeStep("create", "server-1-reboot"), nodeStep("create", "worker-reboot")).restarts)
}
