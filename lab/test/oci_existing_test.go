//go:build lab

package test

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// These are from testdata/adopt-oci.yaml.
const (
	existingMaster = "ssh ubuntu@198.51.100.41"
	existingSubnet = "ocid1.subnet.oc1.ap-seoul-1.aaaaaaaaexample"
	existingIP     = "ocid1.publicip.oc1.ap-seoul-1.aaaaaaaaexample"
	existingVolume = "ocid1.volume.oc1.ap-seoul-1.aaaaaaaaexample"
)

// cloudObject is one thing that the lab's Oracle Cloud holds.
type cloudObject struct {
	Kind  string
	State json.RawMessage
}

func (l *lab) cloudObjects() map[string]cloudObject {
	l.t.Helper()
	var cloud struct{ Objects map[string]cloudObject }
	require.NoError(l.t, json.Unmarshal([]byte(l.exec("cat", l.path("oci", "cloud.json"))), &cloud))
	return cloud.Objects
}

// readVolume reads the file "object" from a volume's blocks and ignores the journal. So it sees only what a clean unmount has written.
func (l *lab) readVolume(id string) string {
	l.t.Helper()
	image := l.path("oci", id+".img")
	assert.NotContains(l.t, l.exec("dumpe2fs", "-h", image), "needs_recovery", "%s was not unmounted", id)
	return l.exec("debugfs", "-R", "cat object", image)
}

// adoptInOracleCloud takes over a server in an existing subnet, and returns what the cloud held before.
func (l *lab) adoptInOracleCloud() map[string]cloudObject {
	l.t.Helper()
	l.boot()
	l.installByHand(existingMaster, "K3S_TOKEN=canary-the-clusters-own-token", "server")
	l.awaitReadyOn(existingMaster, 1)
	before := l.cloudObjects()
	l.up()
	l.requireReady("master", "worker")
	return before
}

// awaitReadyOn runs kubectl on a server, as the operator has no route to its private address.
func (l *lab) awaitReadyOn(server string, count int) {
	l.t.Helper()
	l.eventually("the nodes are Ready", func() bool {
		listing, _ := l.tryOn(server, "k3s kubectl get nodes --no-headers")
		return strings.Count(listing, " Ready ") == count
	})
}

func (l *lab) destroyUnprotected() {
	l.t.Helper()
	l.exec("pulumi", "state", "unprotect", "--all", "--yes")
	l.exec("pulumi", "destroy", "--yes", "--skip-preview")
}

func TestWhatExistsInOracleCloud(t *testing.T) {
	takeLane(t)
	l := newLab(t, "lab/test/testdata/adopt-oci.yaml")
	l.env = []string{"KEELSON_LAB_KUBELET=reporting"}
	before := l.adoptInOracleCloud()
	require.Subset(t, slices.Collect(maps.Keys(before)), []string{existingSubnet, existingIP, existingVolume})

	out := l.outputs()
	worker := out.Nodes["worker"]
	assert.Equal(t, "main", out.Nodes["master"].Account)
	assert.Contains(t, string(before[existingIP].State), `"`+out.LoadBalancers["ingress"].PublicIP+`"`)
	// The subnet's own list admits neither port from outside.
	l.serve(worker.SSHCommand, 443)
	l.awaitAnswers(out.LoadBalancers["ingress"].PublicIP, 443, "worker:443")
	assert.Equal(t, []string{"worker:443"}, l.answers(worker.PublicIP, 443))
	assert.NotContains(t, l.exportState("adopt-oci"), "canary")

	l.on(worker.SSHCommand, "echo kept >/mnt/minio-data/object")
	l.destroyUnprotected()
	assert.Equal(t, before, l.cloudObjects())
	assert.Equal(t, "kept", l.readVolume(existingVolume))
	l.on(existingMaster, "k3s kubectl get --raw /readyz")
}
