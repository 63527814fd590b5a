package main

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/keelson/keelson/lab/internal/run"
	"github.com/keelson/keelson/lab/internal/sandbox"
	"github.com/keelson/keelson/lab/internal/tools"
	"github.com/keelson/keelson/stacks/config"
)

// everything is what `keelson-lab install` installs.
var everything = tools.Needs{Oracle: true, Proxmox: true, Libvirt: true, Pods: true, Proxy: true, S3: true, NetBox: true, Systems: slices.Sorted(maps.Keys(tools.Codenames))}

// needsOf adds a stack file's needs to the running lab's. The earlier needs stay, as removed machines must still be destroyed.
func (l *lab) needsOf(cfg *config.Config) (needs tools.Needs, err error) {
	if l.Running() {
		needs = l.Needs
	} else if l.NoPods, err = chooseKubelet(cfg); err != nil {
		return needs, err
	}
	needs.Pods = l.NoPods == ""
	needs.Oracle = needs.Oracle || cfg.OCI != nil
	needs.Proxmox = needs.Proxmox || cfg.Proxmox != nil
	needs.Libvirt = needs.Libvirt || cfg.Libvirt != nil
	needs.S3 = needs.S3 || cfg.K3s.Snapshots.S3 != nil
	if cfg.NetBox != nil && !needs.NetBox {
		asked := os.Getenv("KEELSON_LAB_NETBOX")
		if asked != "" && asked != "real" {
			return needs, fmt.Errorf("KEELSON_LAB_NETBOX is %q; set it to real, or leave it out for the stand-in", asked)
		}
		needs.NetBox, needs.RealNetBox = true, asked == "real"
	}
	for _, node := range cfg.Nodes {
		host := cfg.HostOf(node)
		needs.Proxy = needs.Proxy || host.Proxy != nil
		needs.Packages = slices.Compact(slices.Sorted(slices.Values(slices.Concat(needs.Packages, host.Packages))))
	}
	if asked := os.Getenv("KEELSON_LAB_DEBIAN"); asked != "" {
		needs.Systems, err = parseSystems(asked)
	} else if needs.Systems == nil {
		needs.Systems = []tools.Debian{tools.DefaultDebian}
	}
	return needs, err
}

// chooseKubelet returns why a new lab gets the reporting kubelet, or "" if it gets the real one.
func chooseKubelet(cfg *config.Config) (reason string, _ error) {
	if err := sandbox.CheckCgroups(); err != nil {
		reason = err.Error()
	}
	if cfg.Libvirt != nil {
		reason = "the stack has libvirt guests, whose image has no container runtime"
	}
	switch asked := os.Getenv("KEELSON_LAB_KUBELET"); {
	case asked == "reporting":
		return "KEELSON_LAB_KUBELET asks for it", nil
	case asked == "real" && reason != "":
		return "", fmt.Errorf("no pod can run in this lab: %s", reason)
	case asked != "real" && asked != "":
		return "", fmt.Errorf("KEELSON_LAB_KUBELET is %q; set it to real or reporting, or leave it out", asked)
	}
	return reason, nil
}

func parseSystems(list string) (systems []tools.Debian, _ error) {
	for item := range strings.SplitSeq(list, ",") {
		number, _ := strconv.Atoi(strings.TrimSpace(item))
		if tools.Codenames[tools.Debian(number)] == "" {
			return nil, fmt.Errorf("KEELSON_LAB_DEBIAN is %q; set it to 12, to 13, or to 12,13 for both", list)
		}
		systems = append(systems, tools.Debian(number))
	}
	return systems, nil
}

func (l *lab) sayKubelet() {
	if l.NoPods == "" {
		run.Say("pods run on the real kubelet, containerd, kube-proxy and flannel")
		return
	}
	run.Say("no container starts, and a stand-in kubelet reports pods as running: %s", l.NoPods)
}
