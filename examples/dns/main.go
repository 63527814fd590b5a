// This Pulumi program reads a Keelson stack's outputs, and makes a zone file with a record for each load balancer.
// To manage the records themselves, register your DNS provider's resource in the loop.
package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/config"

	"github.com/keelson/keelson/stacks/outputs/stackref"
)

func main() {
	pulumi.Run(func(ctx *pulumi.Context) error {
		cluster, err := stackref.Read(ctx, config.Require(ctx, "cluster"))
		if err != nil {
			return err
		}
		var zone strings.Builder
		for _, name := range slices.Sorted(maps.Keys(cluster.LoadBalancers)) {
			fmt.Fprintf(&zone, "%s.%s. 300 IN A %s\n", name, config.Require(ctx, "domain"), cluster.LoadBalancers[name].PublicIP)
		}
		ctx.Export("zone", pulumi.String(zone.String()))
		return nil
	})
}
