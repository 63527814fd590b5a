//go:build lab

package test

import (
	"errors"
	"path"
	"strings"

	model "github.com/keelson/keelson/lab/internal/edits"
)

// checkAddons checks that etcd has the file's add-on, and no earlier one.
func checkAddons(f model.File, server hostState) error {
	var found []string
	for key := range strings.FieldsSeq(string(server.ConfigMaps)) {
		if name := path.Base(key); strings.HasPrefix(name, model.AddonPrefix) {
			found = append(found, name)
		}
	}
	var broken brokenRules
	broken.equal("the add-on's objects", f.AddonObject(), strings.Join(found, " "))
	return errors.Join(broken...)
}
