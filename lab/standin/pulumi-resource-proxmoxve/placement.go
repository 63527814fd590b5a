package main

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

type startup struct {
	Order     *int `json:"order,omitempty"`
	UpDelay   *int `json:"upDelay,omitempty"`
	DownDelay *int `json:"downDelay,omitempty"`
}

// placement holds the inputs of either kind of guest that the guest itself never sees.
type placement struct {
	PoolID  string   `json:"poolId,omitempty"`
	Tags    []string `json:"tags,omitempty"`
	Startup *startup `json:"startup,omitempty"`
}

func (c *cluster) checkPool(pool string) error {
	if pool != "" && !slices.Contains(c.Pools, pool) {
		return fmt.Errorf("pool '%s' does not exist", pool)
	}
	return nil
}

// place sends the tags and the start order if they differ from the state. Values that are not sent stay, even a template's.
func (c *cluster) place(has *placement, old, in placement) error {
	if !reflect.DeepEqual(old.Startup, in.Startup) {
		if err := c.require("/", "Sys.Modify"); err != nil {
			return err
		}
		has.Startup = in.Startup
	}
	if !slices.Equal(old.Tags, in.Tags) {
		has.Tags = nil
		for _, tag := range in.Tags {
			has.Tags = append(has.Tags, strings.ToLower(tag))
		}
		slices.Sort(has.Tags)
	}
	return nil
}

// moveToPool comes first in a VM's update. The plugin can move a VM to another pool, but never removes it from its pool.
func (c *cluster) moveToPool(g *guest, from, to string) error {
	if to == "" || to == from {
		return nil
	}
	if from != "" {
		if err := c.require("/pool/"+from, "Pool.Allocate"); err != nil {
			return err
		}
		g.VM.PoolID = ""
	}
	err := cmp.Or(c.require("/pool/"+to, "Pool.Allocate"), c.checkPool(to))
	if err == nil && g.VM.PoolID != "" {
		err = fmt.Errorf("VM %d belongs already to pool '%s'", g.ID, g.VM.PoolID)
	}
	if err == nil {
		g.VM.PoolID = to
	}
	return cmp.Or(c.save(*g), err)
}

// readPlacement returns a clone's placement. The plugin finds its pool by searching the pools that the login may see.
func (c *cluster) readPlacement(has, old placement) placement {
	if c.require("/pool/"+has.PoolID, "Pool.Audit") != nil {
		has.PoolID = ""
	}
	if len(old.Tags) == 0 {
		has.Tags = nil
	}
	if old.Startup == nil {
		has.Startup = nil
	}
	return has
}
