package main

import (
	"fmt"
	"net"
	"slices"
	"strings"
)

// checkHost fails where K3s or its kubelet would exit on this host.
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
