//go:build lab

package test

import (
	"encoding/json"
	"errors"
	"strings"

	model "github.com/keelson/keelson/lab/internal/edits"
)

// checkExistingIDs checks that the simulator has never deleted a resource that the files name by OCID. In such files, that includes every volume.
func (c *editedCluster) checkExistingIDs() error {
	if !c.healthy.UsesExistingIDs {
		return nil
	}
	var cloud struct{ Ended map[string]cloudObject }
	if err := json.Unmarshal([]byte(c.exec("cat", c.path("oci", "cloud.json"))), &cloud); err != nil {
		return err
	}
	var broken brokenRules
	for id := range cloud.Ended {
		broken.require(id != model.SubnetID && id != model.PublicIPID && !strings.HasPrefix(id, "ocid1.volume."), "%s was named by its ID, and is deleted", id)
	}
	return errors.Join(broken...)
}
