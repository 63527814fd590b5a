package config

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const netboxStack = `config:
  keelson:k3s: {version: v1.36.5+k3s1, vip: 192.168.1.9}
  keelson:netbox: {url: "https://netbox.example.com", token: canary, prefix: 192.168.1.0/25}
  keelson:proxmox:
    {endpoint: "https://192.168.1.3:8006", apiToken: "a@pve!b=00000000-0000-4000-8000-00000000c0de", node: pve1, datastore: a, template: {vmId: 9000},
    network: {bridge: vmbr0, cidr: 192.168.1.0/24, gateway: 192.168.1.1, dns: [192.168.1.53]}}
  keelson:nodes:
    server: {role: server, proxmox: {vmId: 200}}
    fixed: {role: agent, address: 192.168.1.11, proxmox: {vmId: 201}}
    nfs: {role: none, proxmox: {vmId: 202}}
`

func edited(t *testing.T, text string, edits ...string) string {
	t.Helper()
	result := strings.NewReplacer(edits...).Replace(text)
	require.NotEqual(t, text, result)
	return result
}

// requireOneFault takes pairs of old and new text.
func requireOneFault(t *testing.T, wanted, text string, edits ...string) {
	t.Helper()
	_, faults := faultsOf(t, edited(t, text, edits...))
	require.Len(t, faults, 1, "%q", edits)
	assert.Contains(t, faults[0], wanted)
	assert.NotContains(t, faults[0], "canary")
}

func TestNetBoxFaults(t *testing.T) {
	const url, token, prefix = `url: "https://netbox.example.com"`, "token: canary", "192.168.1.0/25"
	for wanted, edits := range map[string][]string{
		"netbox.url: is missing":                                   {url + ",", ""},
		`netbox.url: "netbox.example.com" is not a URL`:            {"https://netbox", "netbox"},
		"is the address of a page in NetBox":                       {"netbox.example.com", "netbox.example.com/ipam/prefixes/?q=a"},
		"netbox.token: is missing":                                 {token + ",", ""},
		"netbox.token: holds a space":                              {token, `token: "canary canary"`},
		"netbox.caCertificate: holds no certificate":               {token, token + ", caCertificate: ca.pem"},
		"netbox.prefix: is missing":                                {", prefix: " + prefix, ""},
		"192.168.2.0/24 is not within 192.168.1.0/24":              {prefix, "192.168.2.0/24"},
		"192.168.0.0/16 is not within 192.168.1.0/24":              {prefix, "192.168.0.0/16"},
		"network.gateway: is missing":                              {"gateway: 192.168.1.1,", "", "address: 192.168.1.11,", ""},
		"network.dhcp: is true, but the DHCP server has no reserv": {"bridge: vmbr0", "bridge: vmbr0, dhcp: true"},
		`did you mean "netbox"?`:                                   {"keelson:netbox", "keelson:netbxo"},
	} {
		requireOneFault(t, wanted, netboxStack, edits...)
	}
	requireOneFault(t, "allocates addresses only on Proxmox VE and on a libvirt bridge", plainStack,
		"config:\n", "config:\n  keelson:netbox: {"+url+", "+token+", prefix: "+prefix+"}\n")
}

func TestNetBoxTakesWhatItsPagesShow(t *testing.T) {
	for _, token := range []string{`"Bearer nbt_a.b"`, `"Authorization: Bearer nbt_a.b"`, `"Token nbt_a.b\n"`} {
		cfg := configOf(t, edited(t, netboxStack, "canary", token, "netbox.example.com", "example.com/netbox/api/"))
		assert.Equal(t, "nbt_a.b", string(cfg.NetBox.Token))
		assert.Equal(t, "https://example.com/netbox", cfg.NetBox.URL)
	}
}

func TestOnlyNodesWithoutAnAddressAreLeftToNetBox(t *testing.T) {
	cfg := configOf(t, netboxStack)
	for _, n := range cfg.Machines() {
		assert.Equal(t, n.Name != "fixed", n.Address.IsPending(), n.Name)
	}
	var named []string
	for _, address := range cfg.NamedAddresses() {
		named = append(named, strings.TrimPrefix(address.String(), "192.168.1."))
	}
	assert.Equal(t, []string{"0", "1", "3", "9", "11", "53", "255"}, named)

	cfg.SetAddress("server", netip.MustParseAddr("192.168.1.2"))
	require.NoError(t, cfg.CheckAllocated())
	cfg.SetAddress("nfs", netip.MustParseAddr("192.168.1.11"))
	require.ErrorContains(t, cfg.CheckAllocated(), "nfs has the address 192.168.1.11 from NetBox, which is now also the address of fixed")
}
