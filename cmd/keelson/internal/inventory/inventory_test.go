package inventory

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/cmd/keelson/internal/nodessh"
	"github.com/keelson/keelson/stacks/outputs"
)

func TestListHasTheGroupsAndVariablesButNoKey(t *testing.T) {
	node := func(role, account string) outputs.Node {
		return outputs.Node{Role: role, Account: account, PrivateIP: "10.0.0.5", SSHHost: "203.0.113.5", SSHPort: 22, SSHUser: "ops", HostKey: "pinned"}
	}
	out := outputs.Outputs{PrivateAPIURL: "https://10.0.0.241:6443", SSHPrivateKey: "canary", Nodes: map[string]outputs.Node{
		"master": node("server", "0214"), "a": node("agent", "0214"), "b-1": node("agent", "my-second"), "b-2": node("agent", "my-second"), "c": node("agent", ""),
	}}
	logins, err := nodessh.Logins(out, nodessh.Keys{})
	require.NoError(t, err)
	inventory, err := New(out, logins, nodessh.Client{Dir: t.TempDir()})
	require.NoError(t, err)
	text, err := json.Marshal(inventory)
	require.NoError(t, err)
	require.NotContains(t, string(text), "canary")

	var list map[string]json.RawMessage
	require.NoError(t, json.Unmarshal(text, &list))
	require.Len(t, list, 5)
	require.JSONEq(t, `{"hosts": ["master"]}`, string(list["masters"]))
	require.JSONEq(t, `{"hosts": ["c"], "children": ["workers_0214", "workers_my_second"]}`, string(list["workers"]))
	require.JSONEq(t, `{"hosts": ["a"]}`, string(list["workers_0214"]))
	require.JSONEq(t, `{"hosts": ["b-1", "b-2"]}`, string(list["workers_my_second"]))
	var meta struct{ Hostvars map[string]map[string]any }
	require.NoError(t, json.Unmarshal(list["_meta"], &meta))
	require.Subset(t, meta.Hostvars["a"], map[string]any{
		"ansible_host": "203.0.113.5", "ansible_user": "ops", "private_ip": "10.0.0.5", "k3s_master_url": "https://10.0.0.241:6443",
	})
}

func TestAPlainMachineIsNoWorkerAndHasItsKeyInTheOperatorsKnownHosts(t *testing.T) {
	out := outputs.Outputs{Nodes: map[string]outputs.Node{"nfs": {Role: "none", Account: "0214", SSHHost: "10.0.0.5"}}}
	logins, err := nodessh.Logins(out, nodessh.Keys{})
	require.NoError(t, err)
	inventory, err := New(out, logins, nodessh.Client{Dir: t.TempDir()})
	require.NoError(t, err)
	require.Equal(t, []string{"nfs"}, inventory.groups["plain"].Hosts)
	require.Equal(t, &group{Hosts: []string{}}, inventory.groups["workers"])
	require.Contains(t, inventory.Hosts["nfs"].SSHArgs, "StrictHostKeyChecking=accept-new")
	require.NotContains(t, inventory.Hosts["nfs"].SSHArgs, "KnownHostsFile")
}
