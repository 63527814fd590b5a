//go:build lab && slow

package test

import "testing"

func TestSlowUpdateFromTheLastRelease(t *testing.T) {
	t.Parallel()
	for _, setup := range []struct{ name, file, worker string }{
		{"Oracle Cloud", "Pulumi.prod.yaml", "worker-a"},
		{"Proxmox VMs", "examples/proxmox-vms.yaml", "k3s-worker-1"},
		{"Proxmox containers", "examples/proxmox-lxc.yaml", "k8s-node-1"},
	} {
		t.Run(setup.name, func(t *testing.T) {
			takeLane(t)
			l := newLab(t, setup.file)
			l.upAtLastRelease()
			l.requireQuietUpdate(setup.worker)
		})
	}
}
