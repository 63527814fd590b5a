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

// ExistingResources lists the resources that a stack file expects to exist in one account.
type ExistingResources struct {
	TenancyID, CompartmentID string
	// SubnetID is empty where the stack creates the network.
	SubnetID   string
	CIDR       netip.Prefix
	AdminCIDRs []netip.Prefix
	Hosts      []ExistingInstance
	PublicIPs  []string
	// BackupPolicies are the user-defined ones, not Oracle's.
	BackupPolicies []string
	// Volumes maps each one's ID to the number of its availability domain.
	Volumes map[string]int
}

// ExistingInstance is the instance of an existing node. As for any existing host, its container's ID is its private address.
type ExistingInstance struct {
	Name            string
	Private, Public netip.Addr
}

// createExistingInOCI makes the simulator create the resources that the stack file names by OCID. It does not recreate deleted ones.
func (w *World) createExistingInOCI(ctx context.Context, cfg *config.Config) error {
	var accounts []ExistingResources
	for _, name := range sorted.Keys(cfg.OCI.Accounts) {
		existing, err := existingResourcesOf(cfg, name)
		if err != nil {
			return err
		}
		accounts = append(accounts, existing)
	}
	text, err := json.Marshal(accounts)
	if err != nil {
		return err
	}
	command := exec.CommandContext(ctx, "oracle-cloud", "furnish")
	command.Stdin = bytes.NewReader(text)
	_, err = run.Output(command)
	return err
}

func existingResourcesOf(cfg *config.Config, name string) (ExistingResources, error) {
	account := cfg.OCI.Accounts[name]
	existing := ExistingResources{
		TenancyID: account.TenancyID, CompartmentID: account.CompartmentID,
		SubnetID: account.SubnetID, CIDR: account.CIDR, AdminCIDRs: cfg.OCI.AdminCIDRs, Volumes: map[string]int{},
	}
	for _, balancer := range sorted.Keys(cfg.OCI.LoadBalancers) {
		if given := cfg.OCI.LoadBalancers[balancer]; given.Account == name && given.PublicIPID != "" {
			existing.PublicIPs = append(existing.PublicIPs, given.PublicIPID)
		}
	}
	for _, node := range cfg.Nodes {
		if cfg.OCI.AccountOf(node) != name {
			continue
		}
		for _, disk := range node.DataDisks {
			if disk.VolumeID != "" {
				existing.Volumes[disk.VolumeID] = *node.OCI.AvailabilityDomain
			}
			if policy := disk.BackupPolicy; policy != "" && !policy.IsOracles() {
				existing.BackupPolicies = append(existing.BackupPolicies, string(policy))
			}
		}
		if node.Provider != config.ProviderExisting || node.Offline {
			continue
		}
		if !node.PublicAddress.IsValid() {
			return existing, fmt.Errorf("the lab has no VPN, bastion or NAT gateway in Oracle's networks; give %s a publicAddress", node.Name)
		}
		existing.Hosts = append(existing.Hosts, ExistingInstance{node.Name, node.Address.IP, node.PublicAddress})
	}
	return existing, nil
}

// startInVCN boots a host in the network namespace that the simulator has created for it. If there is none,
// the host was terminated or was launched through the API, and nothing is done.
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

// setVNIC sets a host's link to its VCN "up" or "down". It drops packets instead of changing the link, which would lose its routes.
func setVNIC(ctx context.Context, c Container, state string) error {
	rules := []string{"add table netdev link", "delete table netdev link"}
	if state == "down" {
		rules = append(rules, "add table netdev link", `add chain netdev link in { type filter hook ingress device "eth0" priority 0; policy drop; }`)
	}
	return batch(ctx, rules, "ip", "netns", "exec", c.Namespace(), "nft", "-f", "-")
}
