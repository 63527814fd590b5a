package verify

import (
	"fmt"
	"slices"

	"github.com/keelson/keelson/cmd/keelson/internal/checklist"
	"github.com/keelson/keelson/internal/sorted"
)

func (o *observations) checkDisks() (results checklist.List) {
	for _, node := range o.cfg.Nodes {
		h, exists := o.hosts[node.Name]
		for _, name := range sorted.Keys(node.DataDisks) {
			result, place := checklist.Of("disk", node.Name+"/"+name), node.DataDisks[name].Mount
			switch found, mounted := h.mounts[place]; {
			case !exists || h.err != nil:
				result = result.Skip(notReached)
			case node.DataDisks[name].Raw:
				result = checkRawDisk(result, o.rawDevices(node.Name)[name], h)
			case !mounted:
				result = result.Fail(fmt.Sprintf("no data disk is mounted at %s, so writes there go to the system disk", place), o.unmountedRemedy(node))
			case found.readOnly:
				result = result.Fail(fmt.Sprintf("%s is read-only at %s", found.device, place), "See `dmesg` on the node, and check the filesystem.")
			default:
				result = result.OK(found.device + " at " + place)
			}
			results = append(results, result)
		}
	}
	return results
}

// rawDevices returns the device path of each of a node's raw disks, as of the last update.
func (o *observations) rawDevices(node string) map[string]string {
	if devices := o.out.Nodes[node].RawDisks; devices != nil {
		return *devices
	}
	return nil
}

func checkRawDisk(result checklist.Result, device string, h host) checklist.Result {
	switch {
	case device == "":
		return result.Fail("the last update has not attached it as a raw disk", "Run `pulumi up`.")
	case !slices.Contains(h.devices, device):
		return result.Fail("there is no "+device, "Attach the disk again. On a created machine, `pulumi up --refresh` does that.")
	default:
		return result.OK(device + " is attached, raw")
	}
}
