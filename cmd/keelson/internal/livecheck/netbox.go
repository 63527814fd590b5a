package livecheck

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/keelson/keelson/cmd/keelson/internal/checklist"
	"github.com/keelson/keelson/internal/netboxapi"
	"github.com/keelson/keelson/stacks/config"
)

// checkNetBox only reads, so it cannot tell whether the token may write.
func checkNetBox(ctx context.Context, cfg *config.Config) checklist.List {
	if cfg.NetBox == nil {
		return nil
	}
	result := checklist.Of("addresses", "netbox")
	free, err := freeAddresses(ctx, cfg.NetBox)
	if err != nil {
		detail, remedy, _ := strings.Cut(err.Error(), "; ")
		return checklist.List{result.Fail(detail, remedy)}
	}
	named := cfg.NamedAddresses()
	free = slices.DeleteFunc(free, func(ip netip.Addr) bool { return slices.Contains(named, ip) })
	wanting := slices.DeleteFunc(cfg.Machines(), func(n config.Node) bool { return !n.Address.NetBox })
	detail := fmt.Sprintf("NetBox offers %d addresses of %s, and the nodes need %d", len(free), cfg.NetBox.Prefix, len(wanting))
	if len(free) < len(wanting) {
		// The stack's state is not read here, so the nodes may already have their addresses.
		return checklist.List{result.Warn(detail, "Unless the stack holds the rest already, free some or widen netbox.prefix.")}
	}
	return checklist.List{result.OK(detail)}
}

func freeAddresses(ctx context.Context, section *config.NetBox) ([]netip.Addr, error) {
	api, err := netboxapi.New(netboxapi.Login{
		URL: section.URL, Token: string(section.Token), CACertificate: string(section.CACertificate), Insecure: section.Insecure,
	})
	if err != nil {
		return nil, err
	}
	prefix, err := api.FindPrefix(ctx, section.Prefix, section.VRF)
	if err != nil {
		return nil, err
	}
	return api.Available(ctx, prefix)
}
