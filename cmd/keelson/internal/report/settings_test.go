package report

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestProxmoxSettingsAreDescribed(t *testing.T) {
	plain := func() object {
		return inputs(object{
			"clone": object{"vmId": 9000}, "cpu": object{"type": "x86-64-v2-AES"}, "bios": "seabios", "networkDevices": []any{object{"bridge": "vmbr0"}},
		})
	}
	full := func() object {
		return inputs(object{
			"clone": object{"vmId": 9001}, "cpu": object{"type": "host"}, "bios": "ovmf", "machine": "q35", "tags": []any{"a", "b"}, "poolId": "k3s",
			"hostpcis": []any{object{"mapping": "gpu"}, object{"id": "0000:01:00"}}, "usbs": []any{object{"host": "1-2"}},
			"startup":        object{"order": 0, "upDelay": 30, "downDelay": -1},
			"networkDevices": []any{object{"bridge": "vmbr0", "mtu": 1450}, object{"bridge": "vmbr1", "vlanId": 7, "firewall": true}},
			"initialization": object{
				"dns": object{"domain": "lan"}, "userAccount": object{"password": "canary"},
				"ipConfigs": []any{object{}, object{"ipv4": object{"address": "10.7.0.2/24"}}},
			},
		})
	}
	described := func(op string, states ...object) []string {
		return preview(t, 1, child(op, "proxmox", proxmoxVM, "-gpu", states...)).machines
	}
	assert.Equal(t, []string{"`gpu` is **created**: template `9000`"}, described("create", object{}, plain()))
	assert.Equal(t, []string{"`gpu` changes: CPU type `x86-64-v2-AES` → `host`, machine type `q35`, firmware `seabios` → `ovmf`, " +
		"PCI devices `gpu, 0000:01:00`, USB devices `1-2`, MTU `1450`, search domain `lan`, tags `a, b`, pool `k3s`, start order `0 upDelay=30`, " +
		"eth1 `vmbr1 vlanId=7 firewall`, address of eth1 `10.7.0.2/24`"}, described("update", plain(), full()))
	assert.Contains(t, described("update", full(), plain())[0], "no PCI devices (was `gpu, 0000:01:00`)")
	assert.Contains(t, described("replace", full(), plain())[0], "the new one has template `9000`, CPU type `host` → `x86-64-v2-AES`, no machine type (was `q35`), firmware `ovmf` → `seabios`")
}

func TestAGuestsSettingThatIsOrWasEncryptedIsNotShown(t *testing.T) {
	domain := func(name string) object {
		return inputs(object{"initialization": object{"dns": object{"domain": name}}})
	}
	edit := child("update", "proxmox", proxmoxVM, "-box", domain("canary.example"), domain("open.example"))
	wasEncrypted := fixture{messages: []string{"Settings that change:\n  proxmox.network.searchDomain: changes (value hidden)"}}
	assert.Equal(t, []string{"`box` changes: search domain (value hidden)"}, wasEncrypted.read(t, edit).machines)

	for section, hides := range map[string]bool{
		`{"apiToken":"[secret]","ssh":{"password":"[secret]"}}`:         false,
		`{"apiToken":"[secret]","network":{"searchDomain":"[secret]"}}`: true,
		`{"a":{"proxmox":{"tags":["b","[secret]"]}}}`:                   true,
		`[secret]`: true,
	} {
		assert.Equal(t, hides, hidesGuestSettings(map[string]string{"keelson:proxmox": section}, ""), section)
	}
	assert.False(t, hidesGuestSettings(nil, "Settings that change:\n  argocd.revision: changes (value hidden)"))
}
