package world

import (
	"cmp"
	"context"
	"fmt"
)

// ControlHost powers an existing host off or on, takes its link down or up, or wipes it.
// A wiped host comes back with a fresh system at the next `up`, and keeps its data disks.
func (w *World) ControlHost(ctx context.Context, what, address string) error {
	c := w.Container(address)
	if !c.Exists() {
		return fmt.Errorf("the lab has no existing host at %q; give a node's address", address)
	}
	// A powered-off host must not answer, but its namespace alone would refuse connections. So its link goes down too.
	setLink := func(state string) error {
		link := interfaceName("to", c.Namespace())
		if !hasInterface(link) {
			return setVNIC(ctx, c, state)
		}
		return ip(ctx, "", "link set "+link+" "+state)
	}
	switch what {
	case "cut":
		return setLink("down")
	case "mend":
		return setLink("up")
	case "off":
		return cmp.Or(setLink("down"), c.PowerOff(ctx))
	case "on":
		if err := setLink("up"); err != nil || c.Running() {
			return err
		}
		return cmp.Or(c.Start(ctx, ""), c.AwaitBoot(ctx))
	case "wipe":
		return c.Remove(ctx)
	}
	return fmt.Errorf("%q is not off, on, cut, mend or wipe", what)
}
