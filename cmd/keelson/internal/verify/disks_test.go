package verify

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/cmd/keelson/internal/checklist"
	"github.com/keelson/keelson/stacks/config"
	"github.com/keelson/keelson/stacks/outputs"
)

func TestARawDiskNeedsOnlyItsDevice(t *testing.T) {
	node := config.Node{Name: "a", NodeSpec: config.NodeSpec{DataDisks: map[string]config.DataDisk{"ceph": {Raw: true}}}}
	o := &observations{cfg: &config.Config{Nodes: []config.Node{node}}, hosts: map[string]host{}}
	o.out.Nodes = map[string]outputs.Node{"a": {RawDisks: &map[string]string{"ceph": "/dev/disk/by-id/virtio-ceph"}}}
	for printed, faults := range map[string]int{"device /dev/disk/by-id/virtio-ceph\n": 0, "device /dev/sdb\n": 1, "": 1} {
		o.hosts["a"] = parseHost(printed)
		results := o.checkDisks()
		require.Len(t, results, 1)
		assert.Equal(t, faults, results.Count(checklist.Fault), printed)
	}
}
