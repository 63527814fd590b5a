//go:build lab

package test

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	model "github.com/keelson/keelson/lab/internal/edits"
)

func (h hostState) vips() []string {
	return slices.DeleteFunc(strings.Fields(string(h.Addresses)), func(address string) bool { return !strings.HasPrefix(address, model.VIPPrefix) })
}

// checkVIP checks that one server holds the file's virtual IP, that none holds a former one, and that the agents join through it.
func (c *editedCluster) checkVIP(f model.File, hosts map[string]hostState) error {
	var broken brokenRules
	var held []string
	for _, n := range f.Nodes {
		if !c.isDown(f, n) {
			held = append(held, hosts[f.Address(n)].vips()...)
		}
	}
	broken.equal("the virtual IPs that are held", f.VIP, strings.Join(held, " "))
	for _, n := range f.Agents() {
		joins := trimmed(hosts[f.Address(n)].Joins)
		isRight := f.VIP == "" && !strings.Contains(joins, model.VIPPrefix) || joins == "https://"+f.VIP+":6443"
		broken.require(isRight || c.isDown(f, n), "%s joins through %s, where the file has the vip %q", n.Name, joins, f.VIP)
	}
	return errors.Join(broken...)
}

// checkExportedVIP checks that the kubeconfig in the outputs still reaches a server. That must be so after any update that leaves a quorum.
func (c *editedCluster) checkExportedVIP() error {
	vip := c.outputs().VIP
	if vip == "" {
		return nil
	}
	return retryFor(apiTimeout, func() error {
		for _, host := range c.observeHosts() {
			if slices.Contains(host.vips(), vip) {
				return nil
			}
		}
		return fmt.Errorf("no host holds %s, which the exported kubeconfig names", vip)
	})
}
