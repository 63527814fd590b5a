//go:build lab

package test

import (
	"testing"

	model "github.com/keelson/keelson/lab/internal/edits"
)

// The tests in repro_*_test.go make chosen edits, each of which could lose data or leave a stack stuck. Every update
// gets the checks of a generated one, so a scenario asserts only what is particular to it.

// The addresses that model.NewFile gives to existing hosts.
const (
	firstServerIP = "192.168.50.11"
	firstAgentIP  = "192.168.50.21"
	secondAgentIP = "192.168.50.22"
)

// shortTimeout is the k3s.timeout, in seconds, for an update that is expected to time out.
const shortTimeout = 25

// scenario runs a subtest on the same cluster, and passes it a copy of the file that the cluster matches.
func (c *editedCluster) scenario(name string, body func(t *testing.T, c *editedCluster, f model.File)) {
	c.t.Helper()
	outer := c.lab
	defer func() { c.lab = outer }()
	outer.step(name, func(t *testing.T, l *lab) {
		c.lab = l
		f := c.healthy.Clone()
		f.Restore = ""
		body(t, c, f)
	})
}

// succeeds returns all that the update has printed.
func (c *editedCluster) succeeds(f model.File, flags ...string) string {
	c.t.Helper()
	return c.run(model.Step{File: f, Flags: flags, Expect: model.Succeeds}).printed
}

// fails returns the update's errors.
func (c *editedCluster) fails(f model.File, flags ...string) string {
	c.t.Helper()
	return c.run(model.Step{File: f, Flags: flags, Expect: model.Fails}).errors()
}

// refuses is like fails, and also checks that the update leaves the cluster unchanged.
func (c *editedCluster) refuses(f model.File, flags ...string) string {
	c.t.Helper()
	return c.run(model.Step{File: f, Flags: flags, Expect: model.Fails, Untouched: new(c.healthy)}).errors()
}

// at runs a script as root on the host with an address, whether or not its sshd runs.
func (c *editedCluster) at(address, script string) string {
	c.t.Helper()
	return c.hosts("on", address, script)
}

// withServers returns a file with further servers, at the addresses that model.NewFile gives them.
func withServers(f model.File, count int) model.File {
	grown := f.Clone()
	grown.Nodes = append(grown.Nodes, model.NewFile(f.Provider, count, 0).Nodes[len(f.Servers()):]...)
	return grown
}
