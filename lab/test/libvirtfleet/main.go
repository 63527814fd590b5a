// Command libvirtfleet is a Pulumi program of libvirt machines alone, so that tests of the plugin need not wait for Linux to boot.
// The variable FLEET holds the component's arguments as JSON.
package main

import (
	"encoding/json"
	"os"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/components/libvirt"
)

func main() {
	pulumi.Run(func(ctx *pulumi.Context) error {
		var args libvirt.Args
		if err := json.Unmarshal([]byte(os.Getenv("FLEET")), &args); err != nil {
			return err
		}
		for i := range args.Guests {
			args.Guests[i].Login.AuthorizedKeys = pulumi.ToStringArray([]string{os.Getenv("FLEET_KEY")})
		}
		fleet, err := libvirt.NewFleet(ctx, "fleet", args)
		if err != nil {
			return err
		}
		for _, m := range fleet.Machines {
			ctx.Export(m.Name, m.PrivateIP)
			if jump := m.Bastion; jump != nil {
				ctx.Export("jump", pulumi.Sprintf("%s@%s:%d %s", jump.User, jump.Host, jump.Port, jump.HostKey))
			}
		}
		return nil
	})
}
