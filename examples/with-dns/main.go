// This Pulumi program runs a whole Keelson stack file, and keeps a DNS record for each load balancer and for the virtual IP.
// It sends signed updates (RFC 2136) with nsupdate. For a hosted zone, register your DNS provider's resource in addRecord.
package main

import (
	_ "embed"
	"fmt"

	"github.com/pulumi/pulumi-command/sdk/go/command"
	"github.com/pulumi/pulumi-command/sdk/go/command/local"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/config"

	"github.com/keelson/keelson/stacks"
)

//go:embed record.sh
var recordScript string

func main() { stacks.Main(run) }

func run(ctx *pulumi.Context) error {
	settings := config.New(ctx, "dns")
	z := zone{name: settings.Require("zone")}
	z.login = pulumi.Sprintf("server %s\nzone %s\nkey %s\n", settings.Require("server"), z.name, settings.RequireSecret("key"))

	stack, err := stacks.New(ctx)
	if err != nil {
		return err
	}
	addresses := pulumi.StringMap{}
	for name, balancer := range stack.LoadBalancers {
		addresses[name+"."+z.name] = balancer.PublicIP
	}
	if stack.VIP.IsValid() {
		addresses["api."+z.name] = pulumi.String(stack.VIP.String())
	}

	if z.provider, err = command.NewProvider(ctx, "dns", nil); err != nil {
		return err
	}
	for name, address := range addresses {
		if err := z.addRecord(ctx, name, address); err != nil {
			return fmt.Errorf("registering the record %s: %w", name, err)
		}
	}
	ctx.Export("dnsRecords", addresses)
	return nil
}

type zone struct {
	name string
	// login holds nsupdate's server, zone and key commands. It is a secret.
	login    pulumi.StringOutput
	provider pulumi.ProviderResource
}

// addRecord points a name at one address. A new address replaces the old one in a single DNS update.
func (z zone) addRecord(ctx *pulumi.Context, name string, address pulumi.StringInput) error {
	_, err := local.NewCommand(ctx, name, &local.CommandArgs{
		Interpreter: pulumi.ToStringArray([]string{"sh", "-c", recordScript, "record.sh"}),
		Create:      pulumi.String("set"),
		Delete:      pulumi.String("delete"),
		Environment: pulumi.StringMap{"NAME": pulumi.String(name), "ADDRESS": address},
		Stdin:       z.login,
	}, pulumi.Provider(z.provider))
	return err
}
