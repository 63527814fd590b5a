package starter

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"strconv"

	"github.com/keelson/keelson/cmd/keelson/internal/draft"
	"github.com/keelson/keelson/stacks/config"
)

// providers has, for each provider, the function that writes its section and its nodes.
var providers = map[config.Provider]func(*Stack, Answers){
	config.ProviderExisting: describeExisting,
	config.ProviderLibvirt:  describeLibvirt,
	config.ProviderOCI:      describeOCI,
	config.ProviderProxmox:  describeProxmox,
}

// Stack is a new stack's file.
type Stack struct {
	draft.File
	// OpenSecrets are the keys that hold a placeholder, until the user sets them as secrets.
	OpenSecrets []string
}

// New makes the file from the answers. The caller has run CheckGiven, and has made sure that none is Missing.
func New(given Answers) (*Stack, error) {
	if given["path"] != "" && given["repo"] == "" {
		return nil, errors.New("--path has no effect without --repo; add that, or leave it out")
	}
	answers := Answers{}
	for _, q := range Questions {
		answers[q.Flag] = q.Default
	}
	maps.Copy(answers, given)

	stack := &Stack{}
	stack.Comment = "Every key is described in Keelson's docs/config.md."
	stack.Set(answers["k3s-version"], "k3s", "version")
	providers[answers.provider()](stack, answers)
	if answers["repo"] != "" {
		stack.Set(answers["repo"], "argocd", "repo")
		stack.Set(answers["path"], "argocd", "apps", "root", "path")
	}
	return stack, nil
}

func (a Answers) number(flag string) int {
	number, _ := strconv.Atoi(a[flag]) // Its question has checked it.
	return number
}

// describeExisting lists each host separately, because their addresses need not be consecutive.
func describeExisting(s *Stack, a Answers) {
	s.Set(a["ssh-user"], "ssh", "user")
	for _, role := range []string{"server", "agent"} {
		for i, address := range splitList(a[role]) {
			name := fmt.Sprint(role, "-", i+1)
			s.Set(role, "nodes", name, "role")
			s.Set(address, "nodes", name, "address")
		}
	}
}

// addPools writes a pool for each role, so that a larger count renames no node. describe gets the number of nodes in earlier pools.
func (s *Stack) addPools(a Answers, describe func(pool string, nodesBefore int)) {
	nodesBefore := 0
	for _, role := range []string{"server", "agent"} {
		count := a.number(role + "s")
		if count == 0 && role == "agent" {
			continue
		}
		s.Set(role, "nodes", role, "role")
		s.Set(count, "nodes", role, "count")
		describe(role, nodesBefore)
		nodesBefore += count
	}
}

func describeLibvirt(s *Stack, a Answers) {
	s.Set(a["uri"], "libvirt", "uri")
	s.Set(a["image"], "libvirt", "image")
	s.Set(a["nat-cidr"], "libvirt", "network", "cidr")
	s.addPools(a, func(pool string, _ int) {
		s.Set(2, "nodes", pool, "cpus")
		s.Set("2GiB", "nodes", pool, "memory")
	})
}

// describeOCI sizes the nodes so that two fit into the Always Free allowance.
func describeOCI(s *Stack, a Answers) {
	s.Set(a["region"], "oci", "region")
	s.Set([]any{a["admin-cidr"]}, "oci", "adminCidrs")
	s.Set(a["tenancy"], "oci", "accounts", "main", "tenancyId")
	s.Set(a["profile"], "oci", "accounts", "main", "profile")
	s.Set("10.0.0.0/16", "oci", "accounts", "main", "cidr")
	s.addPools(a, func(pool string, _ int) {
		s.Set(1, "nodes", pool, "cpus")
		s.Set("6GiB", "nodes", pool, "memory")
	})
}

// describeProxmox gives fixed addresses, which need neither a guest agent nor SSH to the Proxmox host.
func describeProxmox(s *Stack, a Answers) {
	first := netip.MustParsePrefix(a["first-address"]) // Its question has checked it.
	s.Set(a["endpoint"], "proxmox", "endpoint")
	if os.Getenv("PROXMOX_VE_API_TOKEN") == "" && os.Getenv("PROXMOX_VE_PASSWORD") == "" {
		s.Set("user@realm!token=replace-me", "proxmox", "apiToken")
		s.OpenSecrets = append(s.OpenSecrets, config.Namespace+":proxmox.apiToken")
	}
	s.Set(a["node"], "proxmox", "node")
	s.Set(a["datastore"], "proxmox", "datastore")
	s.Set(a.number("first-vm-id"), "proxmox", "template", "vmId")
	s.Set(a["image"], "proxmox", "template", "image")
	s.Set(a["bridge"], "proxmox", "network", "bridge")
	s.Set(first.Masked().String(), "proxmox", "network", "cidr")
	s.Set(a["gateway"], "proxmox", "network", "gateway")
	s.addPools(a, func(pool string, nodesBefore int) {
		address := first.Addr()
		for range min(nodesBefore, config.MaxNodes) {
			address = address.Next()
		}
		s.Set(address.String(), "nodes", pool, "address")
		s.Set(a.number("first-vm-id")+1+nodesBefore, "nodes", pool, "proxmox", "vmId")
	})
}
