// Keelson is a Pulumi program that takes a stack file to a K3s cluster which Argo CD runs from Git.
package main

import "github.com/keelson/keelson/stacks"

func main() {
	stacks.Main(stacks.Run)
}
