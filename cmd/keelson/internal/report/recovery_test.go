package report

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestASnapshotAndARotationAreTold(t *testing.T) {
	told := preview(t, 1, nodeStep("replace", "snapshot"), nodeStep("create", "rotate"), nodeStep("create", "server-1-stage"))
	assert.ElementsMatch(t, []string{
		"A snapshot is taken before the servers change",
		"The server and agent tokens are rotated, so the present ones stop working and later snapshots need the new one",
	}, told.cluster)
	assert.Empty(t, preview(t, 1, child("replace", "k3s", commandType, "-rotate")).cluster, "a step that only keeps its record")
}
