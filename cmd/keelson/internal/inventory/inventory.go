// Package inventory presents a stack's nodes as an Ansible dynamic inventory.
package inventory

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/keelson/keelson/cmd/keelson/internal/nodessh"
	"github.com/keelson/keelson/internal/shell"
	"github.com/keelson/keelson/internal/sorted"
	"github.com/keelson/keelson/stacks/config"
	"github.com/keelson/keelson/stacks/outputs"
)

// Host holds one host's variables.
type Host struct {
	Host       string `json:"ansible_host"`
	Port       int    `json:"ansible_port"`
	User       string `json:"ansible_user"`
	SSHArgs    string `json:"ansible_ssh_common_args"`
	PrivateIP  string `json:"private_ip"`
	PublicIP   string `json:"public_ip,omitempty"`
	Account    string `json:"account,omitempty"`
	Role       string `json:"k3s_role"`
	ServersURL string `json:"k3s_master_url"`
}

type group struct {
	Hosts    []string `json:"hosts"`
	Children []string `json:"children,omitempty"`
}

// Inventory marshals to the answer to --list.
type Inventory struct {
	Hosts  map[string]Host
	groups map[string]*group
}

// New puts servers in "masters", and agents in "workers" or, below it, in "workers_ACCOUNT". Plain machines go in "plain".
func New(out outputs.Outputs, logins map[string]nodessh.Login, client nodessh.Client) (Inventory, error) {
	inventory := Inventory{Hosts: map[string]Host{}, groups: map[string]*group{"masters": {Hosts: []string{}}, "workers": {Hosts: []string{}}}}
	for _, name := range sorted.Keys(out.Nodes) {
		node, login := out.Nodes[name], logins[name]
		options, err := client.Options(login)
		if err != nil {
			return Inventory{}, err
		}
		inventory.Hosts[name] = Host{
			Host: login.Host, Port: login.Port, User: login.User, SSHArgs: shell.Join(options),
			PrivateIP: node.PrivateIP, PublicIP: node.PublicIP, Account: node.Account, Role: node.Role, ServersURL: out.PrivateAPIURL,
		}
		group := inventory.groupOf(node)
		group.Hosts = append(group.Hosts, name)
	}
	return inventory, nil
}

func (i Inventory) groupOf(node outputs.Node) *group {
	workers := i.groups["workers"]
	switch {
	case node.Role == string(config.Server):
		return i.groups["masters"]
	case node.Role == string(config.None):
		i.groups["plain"] = cmp.Or(i.groups["plain"], &group{})
		return i.groups["plain"]
	case node.Account == "":
		return workers
	}
	// Ansible warns of a dash in a group's name.
	name := "workers_" + strings.ReplaceAll(node.Account, "-", "_")
	if i.groups[name] == nil {
		i.groups[name], workers.Children = &group{}, append(workers.Children, name)
	}
	return i.groups[name]
}

// MarshalJSON includes the hosts' variables, so that Ansible need not call --host for each.
func (i Inventory) MarshalJSON() ([]byte, error) {
	list := map[string]any{"_meta": map[string]any{"hostvars": i.Hosts}}
	for name, group := range i.groups {
		list[name] = group
	}
	return json.Marshal(list)
}
