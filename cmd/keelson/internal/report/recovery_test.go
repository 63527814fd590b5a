package report

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestASnapshotAndARotationAreDescribed(t *testing.T) {
	described := preview(t, 1, nodeStep("replace", "snapshot"), nodeStep("create", "rotate"), nodeStep("create", "server-1-stage"))
	assert.ElementsMatch(t, []string{
		"A snapshot is taken before the servers change",
		"The server and agent tokens are rotated, so the present ones stop working and later snapshots need the new one",
	}, described.cluster)
	renamed := preview(t, 1, nodeStep("replace", "snapshot"), nodeStep("create", "rotate-tokens"), nodeStep("create", "server-1-stage-tokens"),
		nodeStep("replace", "server-1-etcd-membership"), nodeStep("update", "server-1-firewall-open"))
	assert.Equal(t, Markdown([]Stack{described}), Markdown([]Stack{renamed}), "the steps' new names")
	assert.Empty(t, preview(t, 1, child("replace", "k3s", commandType, "-rotate")).cluster, "a step that only keeps its record")
}
