// Command pulumi-resource-keelson-libvirt is the Pulumi plugin behind package libvirt.
package main

import (
	"fmt"
	"os"

	"github.com/keelson/keelson/providers/libvirt/internal/plugin"
)

func main() {
	if err := plugin.New().Serve(); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}
