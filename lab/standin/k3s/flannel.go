package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strconv"
)

const (
	subnetFile = "/run/flannel/subnet.env"
)

var (
	cniDir      = agentDir + "/etc/cni/net.d"
	flannelFile = agentDir + "/etc/flannel/net-conf.json"
)

// flannelBackends maps each flannel-backend to flannel's settings. Not every kernel has WireGuard, so VXLAN runs on WireGuard's port.
var flannelBackends = map[string]object{
	"vxlan":            {"Type": "vxlan"},
	"host-gw":          {"Type": "host-gw"},
	"wireguard-native": {"Type": "vxlan", "Port": 51820},
}

var mtuLine = regexp.MustCompile(`FLANNEL_MTU=(\d+)\n`)

// runFlannel returns once pods on the node can get addresses, which makes the node Ready.
func runFlannel(p *process, config settings, api *client) error {
	name := cmp.Or(config.text("flannel-backend"), "vxlan")
	if name == "none" {
		return nil
	}
	backend, isKnown := flannelBackends[name]
	if !isKnown {
		return fmt.Errorf("cannot configure unknown flannel backend '%s'", name)
	}
	var own struct{ Spec struct{ PodCIDR string } }
	if err := retryForever(p.ctx, "start flannel", func() error {
		err := api.call(http.MethodGet, "/api/v1/nodes/"+config.text("node-name"), nil, &own)
		if err == nil && own.Spec.PodCIDR == "" {
			return errors.New("the node has no pod CIDR yet")
		}
		return err
	}); err != nil {
		return err
	}
	if err := writeFile(flannelFile, must(json.Marshal(object{"Network": config.clusterCIDR(), "Backend": backend}))); err != nil {
		return err
	}
	if err := os.RemoveAll(subnetFile); err != nil {
		return err
	}
	if err := p.start(program{name: "flanneld", env: []string{"NODE_NAME=" + config.text("node-name")}, flags: []string{
		"kubeconfig-file=" + agentDir + "/k3scontroller.kubeconfig", "net-config-path=" + flannelFile,
		"iface=" + config.text("flannel-iface"), "subnet-file=" + subnetFile,
	}}); err != nil {
		return err
	}
	var mtu int
	if err := retryForever(p.ctx, "see flannel ready", func() error {
		text, _ := os.ReadFile(subnetFile)
		match := mtuLine.FindSubmatch(text)
		if match == nil {
			return errors.New("not yet")
		}
		mtu = must(strconv.Atoi(string(match[1])))
		return nil
	}); err != nil {
		return err
	}
	return writeCNIConfig(config.clusterCIDR(), own.Spec.PodCIDR, mtu)
}

// writeCNIConfig writes what flannel's own CNI plugin would hand to the bridge plugin.
func writeCNIConfig(clusterCIDR, podCIDR string, mtu int) error {
	text := must(json.Marshal(object{"name": "cbr0", "cniVersion": "1.0.0", "plugins": []object{
		{
			"type": "bridge", "bridge": "cni0", "mtu": mtu, "isDefaultGateway": true, "hairpinMode": true, "forceAddress": true,
			"ipam": object{"type": "host-local", "subnet": podCIDR, "routes": []object{{"dst": clusterCIDR}}},
		},
		{"type": "portmap", "capabilities": object{"portMappings": true}},
	}}))
	file := cniDir + "/10-flannel.conflist"
	if old, _ := os.ReadFile(file); bytes.Equal(old, text) {
		return nil
	}
	// Write in place: containerd 1.6 misses a file that is renamed into the folder.
	return os.WriteFile(file, text, 0o600)
}
