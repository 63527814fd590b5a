//go:build lab

package test

import (
	"errors"
	"fmt"
	"maps"

	model "github.com/keelson/keelson/lab/internal/edits"
)

// upkeepRecord describes a node when the cluster last matched a file.
type upkeepRecord struct {
	file  model.File
	boots int
	// mayBoot holds the permitted causes of a boot since then: each new value of a key, and a power cut.
	// earlier holds the causes from before. An edit that is undone and made again must not repeat them.
	mayBoot, earlier map[string]bool
}

const (
	rebootNote = "/run/reboot-required"
	powerCut   = "power cut"
	// drift is a line that the test adds to driftingFile, which only Keelson writes and no other check reads.
	drift, driftingFile = "# drift", "/usr/local/lib/keelson/may-start"
)

func rebootCause(f model.File, n model.Node) string {
	return fmt.Sprint("reboot ", f.Upkeep.Reboot, n.Upkeep.Reboot)
}

// sameInstallation returns the record of a node that is running, and has not been reinstalled since.
func (c *editedCluster) sameInstallation(f model.File, n model.Node) (upkeepRecord, bool) {
	record, exists := c.upkeep[n.Name]
	if !exists || n.Offline || c.isDown(f, n) {
		return record, false
	}
	was := record.file.Node(n.Name)
	// A provider may replace a machine for its disk.
	return record, was.Host == n.Host && was.Generation == n.Generation && (was.HasDisk == n.HasDisk || !f.IsCreated())
}

// setUpUpkeep gives each of a step's one-time actions something to do: a pending reboot, or drift to repair.
func (c *editedCluster) setUpUpkeep(step model.Step) {
	f := step.File
	maps.DeleteFunc(c.upkeep, func(name string, _ upkeepRecord) bool { return f.Node(name) == nil })
	for _, action := range step.Before {
		if record, exists := c.upkeep[action.Node.Name]; exists && action.Verb == model.PowerOn {
			record.mayBoot[powerCut] = true
		}
	}
	for _, n := range f.Nodes {
		record, isSame := c.sameInstallation(f, n)
		if !isSame {
			// However this update ends, the node may have been reinstalled afterwards.
			if !n.Offline && !c.isDown(f, n) {
				delete(c.upkeep, n.Name)
			}
			continue
		}
		was := record.file.Node(n.Name)
		if f.Upkeep.Patch != record.file.Upkeep.Patch || n.Upkeep.Patch != was.Upkeep.Patch {
			record.mayBoot[fmt.Sprint("patch ", f.Upkeep.Patch, n.Upkeep.Patch)] = true
		}
		if f.Upkeep.Reboot != record.file.Upkeep.Reboot || n.Upkeep.Reboot != was.Upkeep.Reboot {
			record.mayBoot[rebootCause(f, n)] = true
		}
		// Do this only in the update that makes the edit: a host that has already rebooted for it must not ask again.
		requests := f.RequestsOf(n.Name, record.file)
		isFirstTry := step.FollowUp == ""
		if requests.Patch && isFirstTry {
			c.hosts("on", f.Address(n), "touch "+rebootNote)
		}
		if requests.Reapply && isFirstTry {
			c.hosts("on", f.Address(n), "echo '"+drift+"' >>"+driftingFile)
		}
	}
}

// checkUpkeep checks, after exit 0, that each node has carried out its one-time actions, and has rebooted for no other reason.
func (c *editedCluster) checkUpkeep(f model.File) error {
	var broken brokenRules
	for _, n := range f.Nodes {
		if n.Offline || c.isDown(f, n) {
			continue
		}
		address := f.Address(n)
		boots := c.countBoots(address)
		if record, isSame := c.sameInstallation(f, n); isSame {
			requests, booted := f.RequestsOf(n.Name, record.file), boots-record.boots
			broken.require(!requests.Reboot || booted > 0 || record.earlier[rebootCause(f, n)], "%s has not been rebooted", n.Name)
			broken.require(!requests.Patch || c.hosts("on", address, "ls "+rebootNote+" 2>/dev/null || true") == "", "%s has been patched, and still asks for a reboot", n.Name)
			broken.require(!requests.Reapply || c.hosts("on", address, "grep -F '"+drift+"' "+driftingFile+" || true") == "", "%s has kept its drift", n.Name)
			// A provider restarts its machines for reasons of its own.
			broken.require(f.IsCreated() || booted <= len(record.mayBoot), "%s has booted %d times, for %v", n.Name, booted, record.mayBoot)
		}
		// The patch may have been undone.
		c.hosts("on", address, "rm -f "+rebootNote)
		c.upkeep[n.Name] = upkeepRecord{file: f.Clone(), boots: boots, mayBoot: map[string]bool{}, earlier: c.upkeep[n.Name].mayBoot}
	}
	return errors.Join(broken...)
}
