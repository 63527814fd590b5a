package plugin

import (
	"testing"

	"github.com/digitalocean/go-libvirt"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"libvirt.org/go/libvirtxml"
)

func TestPickAddress(t *testing.T) {
	nic := func(mac string, addresses ...string) libvirt.DomainInterface {
		found := libvirt.DomainInterface{Hwaddr: libvirt.OptString{mac}}
		for _, address := range addresses {
			found.Addrs = append(found.Addrs, libvirt.DomainIPAddr{Addr: address})
		}
		return found
	}
	const mac = "52:54:00:aa:bb:cc"
	booting := []libvirt.DomainInterface{{Name: "lo"}, nic("0a:00:00:00:00:01", "10.42.0.1"), nic(mac, "fe80::1", "2001:db8::1", "169.254.3.4")}
	assert.Empty(t, pickAddress(booting, mac, ""))

	running := []libvirt.DomainInterface{booting[1], nic("52:54:00:AA:BB:CC", "fe80::1", "192.0.2.250", "192.0.2.7")}
	assert.Equal(t, "192.0.2.7", pickAddress(running, mac, "192.0.2.7"), "a virtual IP has taken the known address's place")
	assert.Equal(t, "192.0.2.250", pickAddress(running, mac, "192.0.2.8"))
}

func TestCheckServes(t *testing.T) {
	var network libvirtxml.Network
	require.NoError(t, network.Unmarshal(`<network><name>lan</name>
		<ip family="ipv6" address="2001:db8::1" prefix="64"><dhcp/></ip>
		<ip address="192.168.122.1" netmask="255.255.255.0"><dhcp/></ip></network>`))
	assert.NoError(t, checkCanLease(&network, ""))
	assert.NoError(t, checkCanLease(&network, "192.168.122.9"))
	for _, address := range []string{"192.168.123.9", "192.168.122.1"} {
		assert.EqualError(t, checkCanLease(&network, address),
			"the network lan cannot hand out "+address+"; use an address in 192.168.122.0/24 other than 192.168.122.1")
	}
	network.IPs = network.IPs[:1]
	assert.ErrorContains(t, checkCanLease(&network, ""), "the network lan has no DHCP server")
}
