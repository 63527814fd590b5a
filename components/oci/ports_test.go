package oci

import (
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/assert"

	"github.com/keelson/keelson/internal/mocks"
)

func TestAListenerThatCannotWorkIsRefused(t *testing.T) {
	for wanted, listener := range map[string]Listener{
		"port 503 leads to the Kubernetes API": {Port: 500, EndPort: 505, TargetPort: 6440, ProxyProtocol: true},
		"over TCP only":                        {Port: 53, TargetPort: 53, Protocol: UDP, HealthCheckPort: 80, ProxyProtocol: true},
		"give a HealthCheckPort":               {Port: 53, TargetPort: 53, Protocol: UDP},
		`has the protocol "udp"`:               {Port: 53, TargetPort: 53, Protocol: "udp"},
		"53 to 50 is not a range of ports":     {Port: 53, EndPort: 50, TargetPort: 53},
	} {
		args := Args{Accounts: []Account{{Name: "main"}}, LoadBalancers: []LoadBalancer{{Name: "web", Listeners: []Listener{listener}}}}
		assert.ErrorContains(t, (&mocks.World{}).Run(func(ctx *pulumi.Context) error {
			_, err := NewFleet(ctx, "oci", args)
			return err
		}), wanted)
	}
}
