// Command pulumi-resource-keelson-netbox is the Pulumi plugin behind package netbox.
package main

import (
	"fmt"
	"os"

	"github.com/keelson/keelson/providers/netbox/internal/plugin"
)

func main() {
	if err := plugin.New().Serve(); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}
