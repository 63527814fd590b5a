//go:build lab

package test

import (
	"fmt"
	"slices"

	model "github.com/keelson/keelson/lab/internal/edits"
)

// installClusterByHand installs a file's cluster without Keelson, with the settings as flags. It creates an object that must survive.
func (c *editedCluster) installClusterByHand(f model.File) {
	c.t.Helper()
	c.use(f)
	c.boot()
	servers := f.Servers()
	first := "ssh root@" + f.Address(servers[0])
	var names []string
	for i, n := range slices.Concat(servers, f.Agents()) {
		arguments := string(n.Role) + " --node-name " + n.Name
		for flag, values := range f.SettingsOf(model.Node{Role: n.Role}) {
			arguments += fmt.Sprint(" --", flag, " ", values.([]any)[0])
		}
		variables := "K3S_TOKEN=" + model.Token
		switch {
		case i > 0:
			variables += " K3S_URL=https://" + addressOf(first) + ":6443"
		case len(servers) > 1:
			arguments += " --cluster-init"
		}
		c.installByHand("ssh root@"+f.Address(n), variables, arguments)
		names = append(names, n.Name)
	}
	slices.Sort(names)
	c.useKubeconfigOf(first, names...)
	c.kubectl("create", "configmap", "older-than-the-stack")
	c.objects = append(c.objects, "older-than-the-stack")
}
