package tools

import (
	_ "embed"
	"path/filepath"
)

//go:embed netbox.sh
var netboxScript string

const netboxVersion = "4.7.3"

// NetBox holds the paths of the real NetBox.
type NetBox struct {
	// Root holds what netbox.sh makes, and Path the programs of PostgreSQL and Redis.
	Root, Path string
}

func (in installer) netbox() (NetBox, error) {
	path, err := in.conda("postgresql", "python=3.12", "postgresql=18", "redis-server=8")
	if err != nil {
		return NetBox{}, err
	}
	root, err := in.root("netbox", "about 10 minutes", netboxScript, filepath.Dir(path), netboxVersion)
	return NetBox{Root: root, Path: path}, err
}
