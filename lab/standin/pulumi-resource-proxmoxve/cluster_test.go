package main

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/lab/internal/world"
)

// These tests start no guest, and so need no lab.

func testCluster(t *testing.T) *cluster {
	return &cluster{world: world.Open(t.TempDir()), ProxmoxCluster: world.ProxmoxCluster{
		Nodes: []string{"pve1"}, DiskStorages: []string{"tank"}, FileStorages: []string{"local"},
		Templates:          map[int]world.ProxmoxTemplate{9000: {Node: "pve1", Storage: "tank"}},
		ContainerTemplates: []string{"local:vztmpl/debian.tar.zst"},
	}}
}

// parse lays JSON objects over each other.
func parse[T any](t *testing.T, texts ...string) (value T) {
	t.Helper()
	for _, text := range texts {
		require.NoError(t, json.Unmarshal([]byte(text), &value))
	}
	return value
}

const stoppedClone = `{"nodeName": "pve1", "vmId": 200, "name": "a", "started": false, "clone": {"vmId": 9000}, "cdrom": {"fileId": "none"},
	"disks": [{"interface": "scsi0", "datastoreId": "tank", "size": 4}], "initialization": {"datastoreId": "tank"}}`

func TestVMsThatProxmoxRefuses(t *testing.T) {
	for edit, refusal := range map[string]string{
		`{"disks": null}`:                                   "storage 'local-lvm' does not exist",
		`{"initialization": {"datastoreId": ""}}`:           "storage 'local-lvm' does not exist",
		`{"disks": [{"datastoreId": "local"}]}`:             "does not support this content type",
		`{"disks": [{"size": 1}]}`:                          "lower than current size",
		`{"cdrom": {"fileId": ""}}`:                         "Sys.Console",
		`{"clone": {"vmId": 9001}}`:                         "unable to find configuration file",
		`{"clone": {"full": false, "datastoreId": "tank"}}`: "not allowed for linked clones",
		`{"vmId": 9000}`:                                    "already exists",
		`{"nodeName": "pve2"}`:                              "hostname lookup 'pve2' failed",
		`{"started": true}`:                                 "no serial port",
	} {
		_, _, err := testCluster(t).createVM(t.Context(), parse[vmInputs](t, stoppedClone, edit))
		assert.ErrorContains(t, err, refusal, edit)
	}
}

func TestOverlappingClonesFail(t *testing.T) {
	c := testCluster(t)
	require.ErrorContains(t, c.whileLocked("tank", func() error {
		_, _, err := c.createVM(t.Context(), parse[vmInputs](t, stoppedClone))
		return err
	}), "got timeout")
}

func TestAGuestTakesOnlyItsOwnDisksWithIt(t *testing.T) {
	c := testCluster(t)
	_, holder, err := c.createVM(t.Context(), parse[vmInputs](t, stoppedClone, `{"vmId": 1200, "clone": null}`))
	require.NoError(t, err)
	attached := fmt.Sprintf(`{"disks": [{}, {"interface": "virtio0", "datastoreId": "tank", "pathInDatastore": %q}]}`, holder.Disks[0].PathInDatastore)
	_, vm, err := c.createVM(t.Context(), parse[vmInputs](t, stoppedClone, attached))
	require.NoError(t, err)

	_, err = c.updateVM(t.Context(), vm, parse[vmInputs](t, stoppedClone, attached, `{"disks": [{}, {"size": 50}]}`))
	require.ErrorContains(t, err, "not owned by this VM")

	require.FileExists(t, c.volume(vm.Disks[0].id()))
	require.NoError(t, c.destroy(t.Context(), 200))
	assert.NoFileExists(t, c.volume(vm.Disks[0].id()))
	assert.FileExists(t, c.volume(holder.Disks[0].id()))
	assert.ErrorContains(t, c.destroy(t.Context(), 200), "does not exist")
}

func TestALinkedCloneHoldsOnToItsTemplate(t *testing.T) {
	c := testCluster(t)
	_, _, err := c.createVM(t.Context(), parse[vmInputs](t, stoppedClone, `{"clone": {"full": false}}`))
	require.NoError(t, err)
	require.ErrorContains(t, c.destroy(t.Context(), 9000), "still in use")
}

func TestContainerFeaturesThatATokenMaySet(t *testing.T) {
	const base = `{"nodeName": "pve1", "vmId": 101, "operatingSystem": {"templateFileId": "local:vztmpl/debian.tar.zst"}}`
	for edit, isAllowed := range map[string]bool{
		`{"unprivileged": true, "features": {"nesting": true}}`: true,
		`{"unprivileged": true, "features": {"keyctl": true}}`:  false,
		`{"features": {"nesting": true}}`:                       false,
	} {
		c, in := testCluster(t), parse[container](t, base, edit)
		assert.Equal(t, isAllowed, c.checkContainer(in) == nil, edit)
		c.isRoot = true
		assert.NoError(t, c.checkContainer(in), edit)
	}
}
