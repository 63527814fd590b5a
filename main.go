// Keelson is a Pulumi program that takes a stack file to a K3s cluster which Argo CD runs from Git.
package main

import (
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/stacks"
)

func main() {
	pulumi.Run(stacks.Run)
}
