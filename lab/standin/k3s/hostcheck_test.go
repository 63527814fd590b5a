package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestKubeletInAContainer(t *testing.T) {
	const (
		unprivileged = "features = keyctl=1,nesting=1\nunprivileged = 1\n"
		privileged   = "features = nesting=1\nunprivileged = 0\n"
		unconfined   = privileged + "lxc.apparmor.profile = unconfined\nlxc.mount.auto = proc:rw sys:rw\n"
	)
	for _, test := range []struct{ config, without, fails string }{
		{config: unprivileged, without: "dev/kmsg"},
		{config: unconfined, without: "kubelet-arg"},
		{config: unprivileged, without: "kubelet-arg", fails: "read-only file system"},
		{config: unprivileged, without: "kube-proxy-arg", fails: "nf_conntrack_max"},
		{config: unprivileged, without: "opt/kernel/br_netfilter.ko", fails: "kernel modules"},
		{config: unprivileged, without: "proc/1/mountinfo", fails: "not a shared mount"},
		{config: "unprivileged = 1\n", fails: "failed to mount proc"},
		{config: privileged, fails: "read-only file system"},
		{config: unconfined, without: "dev/kmsg", fails: "/dev/kmsg"},
	} {
		root := t.TempDir()
		for path, content := range map[string]string{
			"opt/lxc/config": test.config, "opt/kernel/overlay.ko": "", "opt/kernel/br_netfilter.ko": "", "dev/kmsg": "",
			"proc/1/mountinfo": "22 1 0:21 / / rw,relatime shared:1 - ext4 /dev/root rw\n",
		} {
			if path != test.without {
				require.NoError(t, os.MkdirAll(filepath.Join(root, filepath.Dir(path)), 0o700))
				require.NoError(t, os.WriteFile(filepath.Join(root, path), []byte(content), 0o600))
			}
		}
		s := settings{"kubelet-arg": {"feature-gates=KubeletInUserNamespace=true"}, "kube-proxy-arg": {"conntrack-max-per-core=0"}}
		delete(s, test.without)
		if err := s.checkLXC(root); test.fails == "" {
			require.NoError(t, err, "%+v", test)
		} else {
			require.ErrorContains(t, err, test.fails, "%+v", test)
		}
	}
}
