package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"time"

	"github.com/keelson/keelson/internal/pluginkit"
	"github.com/keelson/keelson/lab/internal/world"
)

type agentSettings struct {
	Enabled   bool   `json:"enabled,omitempty"`
	Timeout   string `json:"timeout,omitempty"`
	WaitForIP struct {
		IPv4     bool `json:"ipv4,omitempty"`
		Disabled bool `json:"disabled,omitempty"`
	} `json:"waitForIp,omitzero"`
}

// report has an entry for each of the guest's interfaces, in the agent's order.
type report struct {
	Names         []string   `json:"networkInterfaceNames"`
	MACAddresses  []string   `json:"macAddresses"`
	IPv4Addresses [][]string `json:"ipv4Addresses"`
}

// ask waits for the guest agent, if that is enabled. A timeout is only a warning.
func (a agentSettings) ask(ctx context.Context, host world.Container) (report, error) {
	none := report{[]string{}, []string{}, [][]string{}}
	if !a.Enabled || a.WaitForIP.Disabled {
		return none, nil
	}
	timeout, err := time.ParseDuration(cmp.Or(a.Timeout, "15m"))
	if err != nil {
		return none, err
	}
	for deadline := time.Now().Add(timeout); time.Now().Before(deadline) && ctx.Err() == nil; time.Sleep(time.Second) {
		if r, hasAddress := queryAgent(host); hasAddress {
			return r, nil
		}
	}
	pluginkit.Warn(ctx, "error waiting for network interfaces from QEMU agent")
	return none, nil
}

func queryAgent(host world.Container) (r report, hasAddress bool) {
	link, err := net.Dial("unix", fmt.Sprintf("/proc/%d/root/run/qga.sock", host.Init()))
	if err != nil {
		return r, false
	}
	defer link.Close()
	_ = link.SetDeadline(time.Now().Add(10 * time.Second))
	fmt.Fprintln(link, `{"execute": "guest-network-get-interfaces"}`)
	var answer struct {
		Return []struct {
			Name      string
			MAC       string `json:"hardware-address"`
			Addresses []struct {
				IP netip.Addr `json:"ip-address"`
			} `json:"ip-addresses"`
		}
	}
	if json.NewDecoder(link).Decode(&answer) != nil {
		return r, false
	}
	for _, card := range answer.Return {
		addresses := []string{}
		for _, address := range card.Addresses {
			if address.IP.Is4() {
				addresses, hasAddress = append(addresses, address.IP.String()), hasAddress || address.IP.IsGlobalUnicast()
			}
		}
		r.Names, r.MACAddresses = append(r.Names, card.Name), append(r.MACAddresses, strings.ToUpper(card.MAC))
		r.IPv4Addresses = append(r.IPv4Addresses, addresses)
	}
	return r, hasAddress
}
