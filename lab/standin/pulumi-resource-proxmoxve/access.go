package main

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

// require fails unless the login has each privilege on a path, or on one above it.
func (c *cluster) require(at string, privileges ...string) error {
	if c.isRoot || c.Grants == nil {
		return nil
	}
	granted := slices.Clone(c.Grants["/"])
	for above := at; above != "/"; above = path.Dir(above) {
		granted = append(granted, c.Grants[above]...)
	}
	for _, privilege := range privileges {
		if !slices.Contains(granted, privilege) {
			return fmt.Errorf("HTTP 403: Permission check failed (%s, %s)", at, privilege)
		}
	}
	return nil
}

func (c *cluster) requireOnGuest(id int, privileges ...string) error {
	return c.require(fmt.Sprint("/vms/", id), privileges...)
}

// requireBridges treats a bridge that is not named vmbrN as a VNet of the zone "lab".
func (c *cluster) requireBridges(cards []*card) error {
	for _, card := range cards {
		at := "/sdn/zones/lab/" + card.Bridge
		if strings.HasPrefix(card.Bridge, "vmbr") {
			at = "/sdn/zones/localnetwork/" + card.Bridge
		}
		if card.VLANID != 0 {
			at += fmt.Sprint("/", card.VLANID)
		}
		if err := c.require(at, "SDN.Use"); err != nil {
			return err
		}
	}
	return nil
}
