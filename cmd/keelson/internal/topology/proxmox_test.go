package topology

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestProxmoxHardwareIsDrawn(t *testing.T) {
	chart := draw(t, "examples/proxmox-devices.yaml")
	for _, want := range []string{
		"192.168.20.0/24 · MTU 1450",
		"vm 200<br>eth1 10.20.0.10/24 · vmbr1 · MTU 9000<br>pool k3s · tags k3s\"",
		"vm 201<br>template 9001 · CPU type host · q35 · ovmf<br>PCI gpu · USB zigbee<br>eth1",
		"ceph · 100GiB<br>raw",
	} {
		assert.Contains(t, chart, want)
	}
}
