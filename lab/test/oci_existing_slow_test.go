//go:build lab && slow

package test

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	volumeIDKey   = "nodes.worker.dataDisks.minio.volumeId"
	volumeSizeKey = "nodes.worker.dataDisks.minio.size"
	publicIPKey   = "oci.loadBalancers.ingress.publicIpId"
)

// TestSlowEditsKeepWhatExistsInOracleCloud turns protect off, so a resource survives only because the stack file names its OCID.
func TestSlowEditsKeepWhatExistsInOracleCloud(t *testing.T) {
	takeLane(t)
	l := newLab(t, "lab/test/testdata/adopt-oci.yaml")
	l.env = []string{"KEELSON_LAB_KUBELET=reporting"}
	l.file.Set("protect", false)
	l.file.Set("oci.loadBalancers.ingress.kubernetesApi", true)
	before := l.adoptInOracleCloud()
	var ownVolume, ownIP string

	l.step("the API balancer leads to the existing server, for administrators only", func(t *testing.T, l *lab) {
		address := l.outputs().LoadBalancers["ingress"].PublicIP
		assert.Equal(t, "https://"+address+":6443", l.outputs().APIURL)
		_, err := l.tryExec(append(asOutsider, "sh", "-c", connects(address, 6443))...)
		require.ErrorContains(t, err, "exit status 124")
		l.requireSettled()
	})
	l.step("a rebuild that fails halfway keeps the volume", func(t *testing.T, l *lab) {
		l.onNode("worker", "echo existing >/mnt/minio-data/object")
		l.file.Set("nodes.worker.generation", 1)
		l.console("capacity", "0")
		require.Contains(t, l.upFails(), "Out of host capacity")
		assert.Equal(t, "existing", l.readVolume(existingVolume))
		l.console("capacity")
		l.up()
		assert.Equal(t, "existing", l.onNode("worker", "cat /mnt/minio-data/object"))
	})
	l.step("without their IDs the stack makes its own, and the existing ones stay", func(t *testing.T, l *lab) {
		l.onNode("worker", "echo latest >/mnt/minio-data/object")
		l.useIDs(nil, nil)
		l.up()
		assert.Equal(t, "latest", l.readVolume(existingVolume))
		assert.Equal(t, before[existingIP], l.cloudObjects()[existingIP])
		assert.Equal(t, "lost+found", l.onNode("worker", "ls /mnt/minio-data; echo own >/mnt/minio-data/object"))
		ownVolume, ownIP = l.newInCloud(before, "volume"), l.newInCloud(before, "publicIP")
	})
	l.step("their own IDs hand them over, take them back, and hand them over again", func(t *testing.T, l *lab) {
		for _, ids := range [][2]any{{ownVolume, ownIP}, {}, {ownVolume, ownIP}} {
			l.useIDs(ids[0], ids[1])
			printed := l.up()
			for _, kind := range []string{"Volume", "VolumeAttachment", "PublicIp", "NetworkLoadBalancer", "Instance"} {
				assert.Empty(t, changed(printed, kind), kind)
			}
			assert.Equal(t, "own", l.onNode("worker", "cat /mnt/minio-data/object"))
		}
		l.requireSettled()
		l.exportState("handed-over")
	})
	l.step("a node that is taken out leaves its volume unmounted", func(t *testing.T, l *lab) {
		l.onNode("worker", "echo last >/mnt/minio-data/object")
		worker := l.file.Get("nodes.worker")
		l.file.Set("nodes.worker", nil)
		l.up()
		assert.Equal(t, "last", l.readVolume(ownVolume))
		l.file.Set("nodes.worker", worker)
		l.up()
		assert.Equal(t, "last", l.onNode("worker", "cat /mnt/minio-data/object"))
	})
	l.step("a dead node is removed once it is offline", func(_ *testing.T, l *lab) {
		l.console("stop", "keelson-test-worker")
		l.file.Set("nodes.worker.offline", true)
		l.up()
		l.file.Set("nodes.worker", nil)
		l.up()
		l.requireReady("master")
	})
	l.step("destroy leaves all that an ID has named", func(t *testing.T, l *lab) {
		l.exec("pulumi", "destroy", "--yes", "--skip-preview")
		after := l.cloudObjects()
		assert.ElementsMatch(t, append(slices.Collect(maps.Keys(before)), ownVolume, ownIP), slices.Collect(maps.Keys(after)))
		for id, object := range before {
			assert.Equal(t, object, after[id])
		}
	})
}

// useIDs sets the OCIDs of the volume and the reserved IP. With nil, the stack creates its own.
func (l *lab) useIDs(volume, address any) {
	l.file.Set(publicIPKey, address)
	l.file.Set(volumeIDKey, volume)
	l.file.Set(volumeSizeKey, nil)
	if volume == nil {
		l.file.Set(volumeSizeKey, "50GiB")
	}
}

// newInCloud returns the ID of the one object of a kind that was not there before.
func (l *lab) newInCloud(before map[string]cloudObject, kind string) string {
	l.t.Helper()
	objects := l.cloudObjects()
	maps.DeleteFunc(objects, func(id string, object cloudObject) bool { return object.Kind != kind || before[id].Kind != "" })
	require.Len(l.t, objects, 1)
	return slices.Collect(maps.Keys(objects))[0]
}
