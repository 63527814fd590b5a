package world

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/netip"
	"os/exec"

	"github.com/keelson/keelson/internal/sorted"
	"github.com/keelson/keelson/lab/internal/run"
	"github.com/keelson/keelson/stacks/config"
)

// Estate is what a stack file expects to find in one account.
type Estate struct {
	TenancyID, CompartmentID string
	// SubnetID is empty where the stack creates the network.
	SubnetID   string
	CIDR       netip.Prefix
	AdminCIDRs []netip.Prefix
	Hosts      []EstateHost
	PublicIPs  []string
	// BackupPolicies are the tenancy's own.
	BackupPolicies []string
	// Volumes maps each one's ID to the number of its availability domain.
	Volumes map[string]int
}

// EstateHost is an existing node. Like any other, its container goes by its private address.
type EstateHost struct {
	Name            string
	Private, Public netip.Addr
}

// furnishOCI has the simulator make what the stack file names by an ID, unless it has or has had that.
func (w *World) furnishOCI(ctx context.Context, cfg *config.Config) error {
	var estates []Estate
	for _, name := range sorted.Keys(cfg.OCI.Accounts) {
		estate, err := estateOf(cfg, name)
		if err != nil {
			return err
		}
		estates = append(estates, estate)
	}
	text, err := json.Marshal(estates)
	if err != nil {
		return err
	}
	command := exec.CommandContext(ctx, "oracle-cloud", "furnish")
	command.Stdin = bytes.NewReader(text)
	_, err = run.Output(command)
	return err
}

func estateOf(cfg *config.Config, name string) (Estate, error) {
	account := cfg.OCI.Accounts[name]
	estate := Estate{
		TenancyID: account.TenancyID, CompartmentID: account.CompartmentID,
		SubnetID: account.SubnetID, CIDR: account.CIDR, AdminCIDRs: cfg.OCI.AdminCIDRs, Volumes: map[string]int{},
	}
	for _, balancer := range sorted.Keys(cfg.OCI.LoadBalancers) {
		if given := cfg.OCI.LoadBalancers[balancer]; given.Account == name && given.PublicIPID != "" {
			estate.PublicIPs = append(estate.PublicIPs, given.PublicIPID)
		}
	}
	for _, node := range cfg.Nodes {
		if cfg.OCI.AccountOf(node) != name {
			continue
		}
		for _, disk := range node.DataDisks {
			if disk.VolumeID != "" {
				estate.Volumes[disk.VolumeID] = *node.OCI.AvailabilityDomain
			}
			if policy := disk.BackupPolicy; policy != "" && !policy.IsOracles() {
				estate.BackupPolicies = append(estate.BackupPolicies, string(policy))
			}
		}
		if node.Provider != config.ProviderExisting || node.Offline {
			continue
		}
		if !node.PublicAddress.IsValid() {
			return estate, fmt.Errorf("the lab has no VPN, bastion or NAT gateway in Oracle's networks; give %s a publicAddress", node.Name)
		}
		estate.Hosts = append(estate.Hosts, EstateHost{node.Name, node.Address.IP, node.PublicAddress})
	}
	return estate, nil
}

// startInVCN boots a host behind the interface that the simulator has made for it. Without one, the host has been
// terminated, or is an instance that was launched through the API.
func (w *World) startInVCN(ctx context.Context, h host, node config.Node) error {
	if !run.Exists("/run/netns/" + w.container(h).Namespace()) {
		return nil
	}
	h.lan = lan{}
	if err := w.start(ctx, h); err != nil || node.SSH.Host == "" {
		return err
	}
	alias, err := w.resolve(node.SSH.Host, node.PublicAddress)
	if err != nil {
		return err
	}
	return forward(ctx, alias, node.PublicAddress)
}

// setVNIC takes a host's link to its VCN "up" or "down". It drops what arrives, as a link that went down would lose its routes.
func setVNIC(ctx context.Context, c Container, state string) error {
	rules := []string{"add table netdev link", "delete table netdev link"}
	if state == "down" {
		rules = append(rules, "add table netdev link", `add chain netdev link in { type filter hook ingress device "eth0" priority 0; policy drop; }`)
	}
	return batch(ctx, rules, "ip", "netns", "exec", c.Namespace(), "nft", "-f", "-")
}
