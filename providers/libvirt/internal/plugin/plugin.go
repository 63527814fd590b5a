// Package plugin implements the resources that package libvirt binds.
package plugin

import (
	"fmt"

	"github.com/keelson/keelson/internal/libvirturi"
	"github.com/keelson/keelson/internal/pluginkit"
)

// Config is the provider's configuration.
type Config struct {
	URI string `json:"uri"`
}

// New returns the plugin.
func New() pluginkit.Plugin[Config] {
	return pluginkit.Plugin[Config]{Version: "1.0.0", Resources: func(config Config) (map[string]pluginkit.Type, error) {
		uri, err := libvirturi.Parse(config.URI)
		if err != nil {
			return nil, fmt.Errorf("the libvirt URI %w", err)
		}
		h := &hypervisor{uri: uri, name: config.URI}
		return map[string]pluginkit.Type{
			"keelson-libvirt:index:JumpHost": jumpHosts(),
			"keelson-libvirt:index:Network":  h.networks(),
			"keelson-libvirt:index:Image":    h.images(),
			"keelson-libvirt:index:Volume":   h.volumes(),
			"keelson-libvirt:index:Domain":   h.domains(),
		}, nil
	}}
}

// refuseChange is for an input that cannot change in place. It is refused, because a replacement would lose the machine's disk.
func refuseChange(input, old, wanted, remedy string) error {
	if old == wanted {
		return nil
	}
	return fmt.Errorf("the %s cannot change from %q to %q; set it back, or %s", input, old, wanted, remedy)
}

// drift is embedded in inputs to say that an object has stopped, or would not start with the hypervisor. No program sets its
// fields, so when a refresh has found one of them true, the next diff asks for an update.
type drift struct {
	Stopped     bool `json:"stopped,omitempty"`
	NoAutostart bool `json:"noAutostart,omitempty"`
}
