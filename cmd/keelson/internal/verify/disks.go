package verify

import (
	"fmt"
	"slices"

	"github.com/keelson/keelson/cmd/keelson/internal/checklist"
	"github.com/keelson/keelson/internal/sorted"
)

func (s *survey) judgeDisks() (results checklist.List) {
	for _, node := range s.cfg.Nodes {
		h, exists := s.hosts[node.Name]
		for _, name := range sorted.Keys(node.DataDisks) {
			result, place := checklist.Of("disk", node.Name+"/"+name), node.DataDisks[name].Mount
			switch found, mounted := h.mounts[place]; {
			case !exists || h.err != nil:
				result = result.Skip(notReached)
			case node.DataDisks[name].Raw:
				result = judgeRawDisk(result, s.rawDevices(node.Name)[name], h)
			case !mounted:
				result = result.Fail(fmt.Sprintf("no data disk is mounted at %s, so what is written there lands on the system disk", place), s.unmountedRemedy(node))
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

// rawDevices returns those of a node's raw disks by their names, as of the last update.
func (s *survey) rawDevices(node string) map[string]string {
	if devices := s.out.Nodes[node].RawDisks; devices != nil {
		return *devices
	}
	return nil
}

func judgeRawDisk(result checklist.Result, device string, h host) checklist.Result {
	switch {
	case device == "":
		return result.Fail("the last update has not attached it as a raw disk", "Run `pulumi up`.")
	case !slices.Contains(h.devices, device):
		return result.Fail("there is no "+device, "Attach the disk again. On a created machine, `pulumi up --refresh` does that.")
	default:
		return result.OK(device + " is attached, raw")
	}
}
