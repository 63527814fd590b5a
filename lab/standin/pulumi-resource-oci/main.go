// Command pulumi-resource-oci stands in for pulumi-oci 4.20.0 and for Oracle Cloud behind it. It refuses what
// Oracle refuses, and builds the rest in the lab's kernel. `pulumi-resource-oci console` changes things by hand.
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/keelson/keelson/internal/pluginkit"
	"github.com/keelson/keelson/lab/internal/world"
)

func main() {
	if err := serve(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func serve(args []string) error {
	w, err := world.Current()
	if err != nil {
		return err
	}
	o := &oracle{world: w, hardware: world.Datacenter{World: w}}
	switch {
	case len(args) > 0 && args[0] == "console":
		return o.console(context.Background(), args[1:])
	case len(args) == 2 && args[0] == "balance":
		return o.balance(args[1])
	}
	return o.plugin().Serve()
}

func (o *oracle) plugin() pluginkit.Plugin[settings] {
	return pluginkit.Plugin[settings]{
		Version: "4.20.0",
		Resources: func(given settings) (map[string]pluginkit.Type, error) {
			c := client{o, given}
			return map[string]pluginkit.Type{
				"oci:Core/vcn:Vcn":                                 vcns.of(c),
				"oci:Core/subnet:Subnet":                           subnets.of(c),
				"oci:Core/internetGateway:InternetGateway":         internetGateways.of(c),
				"oci:Core/localPeeringGateway:LocalPeeringGateway": peeringGateways.of(c),
				"oci:Core/routeTable:RouteTable":                   routeTables.of(c),
				"oci:Core/securityList:SecurityList":               securityLists.of(c),
				"oci:Core/publicIp:PublicIp":                       publicIPs.of(c),
				"oci:Core/instance:Instance":                       instances.of(c),
				"oci:Core/volume:Volume":                           volumes.of(c),
				"oci:Core/volumeAttachment:VolumeAttachment":       attachments.of(c),
				"oci:Identity/policy:Policy":                       policies.of(c),

				"oci:Core/networkSecurityGroup:NetworkSecurityGroup":                         securityGroups.of(c),
				"oci:Core/networkSecurityGroupSecurityRule:NetworkSecurityGroupSecurityRule": groupRules.of(c),

				"oci:NetworkLoadBalancer/networkLoadBalancer:NetworkLoadBalancer": balancers.of(c),
				"oci:NetworkLoadBalancer/backendSet:BackendSet":                   backendSets.of(c),
				"oci:NetworkLoadBalancer/listener:Listener":                       listeners.of(c),
				"oci:NetworkLoadBalancer/backend:Backend":                         backends.of(c),
			}, nil
		},
		Functions: func(given settings) map[string]pluginkit.Invoker {
			c := client{o, given}
			return map[string]pluginkit.Invoker{
				"oci:Core/getImages:getImages":                               lookUp(c, (*request).listImages),
				"oci:Identity/getAvailabilityDomains:getAvailabilityDomains": lookUp(c, (*request).listDomains),
			}
		},
	}
}
