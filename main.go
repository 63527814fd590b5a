// Keelson is a Pulumi program that takes a stack file to a K3s cluster which Argo CD runs from Git.
package main

import (
	"runtime/debug"

	"github.com/keelson/keelson/stacks"
)

func main() {
	// The SDK parks a goroutine for each pending output, some 40 for each node, and by default Go lets as much garbage
	// gather as the heap and all those stacks hold.
	debug.SetGCPercent(50)
	stacks.Main(stacks.Run)
}
