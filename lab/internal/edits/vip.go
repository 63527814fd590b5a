package edits

import (
	"fmt"

	"github.com/keelson/keelson/stacks/config"
)

// VIPPrefix starts each virtual IP of a generated file, and no node's address.
const VIPPrefix = "192.168.50.24"

// setVIP sets or changes k3s.vip, except on Oracle Cloud, which does not support it.
func (g *generator) setVIP(f *File) {
	if f.Provider != config.ProviderOCI {
		f.VIP = fmt.Sprint(VIPPrefix, g.newNumber()%10)
	}
}

func (g *generator) needVIP(f *File) {
	if f.VIP == "" {
		g.setVIP(f)
	}
}

func (g *generator) changeVIP(f *File) {
	if f.VIP != "" {
		g.setVIP(f)
	}
}

func (*generator) removeVIP(f *File) { f.VIP = "" }

// addsVIP reports whether the servers must restart to add a new virtual IP to their certificates.
func (c change) addsVIP() bool { return c.after.VIP != "" && c.after.VIP != c.before.VIP }
