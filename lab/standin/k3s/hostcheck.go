package main

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// checkHost fails where K3s would exit on this host before it starts anything.
func (s settings) checkHost() error {
	if name := s.text("flannel-iface"); name != "" {
		if _, err := net.InterfaceByName(name); err != nil {
			return fmt.Errorf("unable to find interface %s: %w", name, err)
		}
	}
	addresses, err := net.InterfaceAddrs()
	if err == nil && !slices.ContainsFunc(addresses, func(a net.Addr) bool { return strings.HasPrefix(a.String(), s.text("node-ip")+"/") }) {
		err = fmt.Errorf("node IP %q not found in the host's network interfaces", s.text("node-ip"))
	}
	return err
}

// checkLXC fails where K3s would in a real Proxmox container. It reads the container's settings, which the Proxmox stand-in puts in /opt.
func (s settings) checkLXC(root string) error {
	read := func(path string) string {
		content, _ := os.ReadFile(filepath.Join(root, path))
		return string(content)
	}
	exists := func(path string) bool {
		_, err := os.Stat(filepath.Join(root, path))
		return err == nil
	}
	has := func(flag, value string) bool {
		return slices.ContainsFunc(s[flag], func(given string) bool { return strings.Contains(given, value) })
	}
	// fithost.sh makes a link to /dev/null, which a real container would not have.
	kmsg, _ := os.Readlink(filepath.Join(root, "dev/kmsg"))
	hasKmsg := exists("dev/kmsg") && kmsg != "/dev/null"
	config := read("opt/lxc/config")
	isUnprivileged := strings.Contains(config, "unprivileged = 1")
	isTolerant := isUnprivileged && has("kubelet-arg", "KubeletInUserNamespace=true")
	isUnconfined := !isUnprivileged && strings.Contains(config, "lxc.apparmor.profile = unconfined") && strings.Contains(config, "proc:rw")
	switch {
	case config == "":
		return nil
	case !exists("opt/kernel/overlay.ko") || !exists("opt/kernel/br_netfilter.ko"):
		return errors.New("failed to load the kernel modules overlay and br_netfilter: the container's host has not loaded them")
	case !strings.Contains(config, "nesting=1") && !isUnconfined:
		return errors.New("containerd: failed to mount proc: permission denied")
	case !isTolerant && !hasKmsg:
		return errors.New("failed to run Kubelet: open /dev/kmsg: no such file or directory")
	case !isTolerant && !isUnconfined:
		return errors.New("failed to start ContainerManager: open /proc/sys/vm/overcommit_memory: read-only file system")
	case !has("kube-proxy-arg", "conntrack-max-per-core=0") && s.text("disable-kube-proxy") != "true":
		return errors.New("kube-proxy exited: open /proc/sys/net/netfilter/nf_conntrack_max: permission denied")
	case !sharedRoot.MatchString(read("proc/1/mountinfo")):
		return errors.New("path /var/lib/kubelet is mounted on / but it is not a shared mount")
	}
	return nil
}

var sharedRoot = regexp.MustCompile(`(?m)^\S+ \S+ \S+ \S+ / \S+ shared:`)
