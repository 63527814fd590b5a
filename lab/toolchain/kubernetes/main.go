// Command pulumi-resource-kubernetes serves the official Kubernetes provider.
// The provider module's own main embeds generated files that it does not ship.
package main

import "github.com/pulumi/pulumi-kubernetes/provider/v4/pkg/provider"

// version is the release of the SDK that the program is built with.
const version = "4.34.2"

func main() {
	// The schema only feeds code generation, which the lab never asks for.
	provider.Serve("kubernetes", version, []byte(`{"name":"kubernetes"}`), nil)
}
