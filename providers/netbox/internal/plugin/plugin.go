// Package plugin implements the resources that package netbox binds.
package plugin

import (
	"sync"

	"github.com/keelson/keelson/internal/netboxapi"
	"github.com/keelson/keelson/internal/pluginkit"
)

// ipam is one NetBox.
type ipam struct {
	api *netboxapi.Client
	// allocating keeps a stack's own nodes from competing for the lowest free address.
	allocating sync.Mutex
}

// New returns the plugin.
func New() pluginkit.Plugin[netboxapi.Login] {
	return pluginkit.Plugin[netboxapi.Login]{Version: "1.0.0", Resources: func(login netboxapi.Login) (map[string]pluginkit.Type, error) {
		api, err := netboxapi.New(login)
		if err != nil {
			return nil, err
		}
		n := &ipam{api: api}
		return map[string]pluginkit.Type{"keelson-netbox:index:Claim": n.claims(), "keelson-netbox:index:Address": n.addresses()}, nil
	}}
}
