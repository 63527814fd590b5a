package livecheck

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"

	"github.com/keelson/keelson/cmd/keelson/internal/checklist"
	"github.com/keelson/keelson/stacks/config"
)

// proxmoxCheck checks a stack file against a Proxmox VE cluster.
type proxmoxCheck struct {
	*config.Proxmox
	api *proxmoxAPI
	// nodes are the stack file's nodes on Proxmox VE, and vms are those that are not containers.
	nodes, vms []config.Node
	// groups holds a check for each template. In a group, Template is that template, vms are its clones,
	// and Datastore is where the template is built.
	groups []*proxmoxCheck
	// template is the configuration of a group's template. It is nil unless that exists and could be read.
	template templateConfig
	storages map[string][]proxmoxStorage
}

func checkProxmox(ctx context.Context, cfg *config.Config) checklist.List {
	if cfg.Proxmox == nil {
		return nil
	}
	// A large cluster takes a request for each guest.
	ctx, cancel := context.WithTimeout(ctx, 5*loginTimeout)
	defer cancel()
	login := checklist.Of("credentials", "proxmox")
	api, err := logInToProxmox(ctx, cfg.Proxmox)
	switch {
	case errors.Is(err, errSecondFactor):
		return checklist.List{login.Fail(err.Error(), "Log in with an API token, or as a user without a second factor.")}
	case err != nil:
		return checklist.List{login.Fail(err.Error(), "Check proxmox.endpoint and the login. A self-signed certificate needs proxmox.insecure.")}
	}
	defer api.client.CloseIdleConnections()

	p := &proxmoxCheck{Proxmox: cfg.Proxmox, api: api, nodes: cfg.NodesOn(config.ProviderProxmox), storages: map[string][]proxmoxStorage{}}
	p.vms = slices.DeleteFunc(slices.Clone(p.nodes), isContainer)
	results := checklist.List{login.OK(cfg.Proxmox.Endpoint + " accepts the login")}
	if len(p.nodes) == 0 {
		return results
	}
	// The templates come first, as they decide some of the privileges.
	var templates checklist.List
	p.groups = p.groupByTemplate()
	for _, group := range p.groups {
		templates = append(templates, group.checkTemplate(ctx)...)
	}
	findings := slices.Concat(p.checkPrivileges(ctx), p.checkStorages(ctx), templates, p.checkSnippetHost(ctx), p.checkPools(ctx), p.checkBridges(ctx))
	for _, bus := range deviceBuses {
		findings = append(findings, p.checkMappings(ctx, bus)...)
	}
	return append(results, p.downgradeIfCreated(ctx, findings)...)
}

// downgradeIfCreated turns faults into warnings if all guests exist already.
func (p *proxmoxCheck) downgradeIfCreated(ctx context.Context, findings checklist.List) checklist.List {
	if findings.Count(checklist.Fault) == 0 {
		return findings
	}
	if !p.hasAllGuests(ctx) {
		return findings
	}
	for i, finding := range findings {
		if finding.Status == checklist.Fault {
			findings[i] = finding.Warn(finding.Detail+"; all guests exist, so this stops only a later edit", finding.Remedy)
		}
	}
	return findings
}

func (p *proxmoxCheck) groupByTemplate() (groups []*proxmoxCheck) {
	for _, vm := range p.vms {
		template := p.TemplateOf(vm)
		i := slices.IndexFunc(groups, func(g *proxmoxCheck) bool {
			return *g.Template.VMID == *template.VMID && g.Template.Linked == template.Linked
		})
		if i < 0 {
			section := *p.Proxmox
			section.Template, section.Datastore = template, p.TemplateDatastore(vm)
			i = len(groups)
			groups = append(groups, &proxmoxCheck{Proxmox: &section, api: p.api, storages: p.storages})
		}
		groups[i].vms = append(groups[i].vms, vm)
	}
	return groups
}

func isContainer(node config.Node) bool { return node.Proxmox.Kind == config.GuestContainer }

func (p *proxmoxCheck) needsSnippet(node config.Node) bool {
	return node.Address.DHCP && !p.TemplateOf(node).GuestAgent
}

func (p *proxmoxCheck) buildsTemplate() bool { return p.Template.Image != "" }

func (p *proxmoxCheck) isOnOtherHost(vm config.Node) bool {
	return vm.Proxmox.Node != p.Template.Node
}

func (p *proxmoxCheck) hasAllGuests(ctx context.Context) bool {
	type guest struct {
		VMID int
		Name string
	}
	var guests []guest
	if err := p.api.get(ctx, "/cluster/resources?type=vm", &guests); err != nil {
		return false
	}
	return !slices.ContainsFunc(p.nodes, func(node config.Node) bool { return !slices.Contains(guests, guest{*node.Proxmox.VMID, node.Name}) })
}

// checkSnippetHost checks that the endpoint is the host proxmox.node. Snippets are uploaded to it over SSH by default,
// and the plugin does not notice if it is another host of the cluster.
func (p *proxmoxCheck) checkSnippetHost(ctx context.Context) checklist.List {
	endpoint, _ := url.Parse(p.Endpoint) // The config has been validated.
	uploads := slices.ContainsFunc(p.vms, func(vm config.Node) bool { return p.needsSnippet(vm) && vm.Proxmox.Node == p.Node })
	if !uploads || p.SSH.Hosts[p.Node].Address != endpoint.Hostname() {
		return nil
	}
	var hosts []struct{}
	files, _, _ := p.storageOn(ctx, p.Node, p.FileDatastore) // The check of the storages reports a failure.
	err := p.api.get(ctx, "/nodes", &hosts)
	if err != nil || len(hosts) < 2 || files.Shared {
		return nil
	}

	result := checklist.Of("ssh", p.Node)
	remedy := fmt.Sprintf("Set proxmox.ssh.hosts.%s.address to that host's own address.", p.Node)
	var members []struct {
		Name  string
		Local perlBool
	}
	if err := p.api.get(ctx, "/cluster/status", &members); err != nil {
		return checklist.List{result.Warn("the guest agent's snippet goes to the endpoint, which may be another host of the cluster: "+err.Error(), remedy)}
	}
	for _, member := range members {
		if bool(member.Local) && member.Name != p.Node {
			return checklist.List{result.Fail("the guest agent's snippet would go to the endpoint, which is "+member.Name, remedy)}
		}
	}
	return checklist.List{result.OK("the endpoint is this host")}
}
