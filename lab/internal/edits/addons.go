package edits

import "fmt"

// AddonPrefix starts the name of each ConfigMap that a generated add-on creates.
const AddonPrefix = "addon-"

// AddonObject returns the name of the ConfigMap that the file's add-on creates, or "" without an add-on.
func (f File) AddonObject() string {
	if f.Addon == "" {
		return ""
	}
	return AddonPrefix + f.Addon
}

func (f File) addonsSection() section {
	return section{"note": section{"manifest": fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}}", f.AddonObject())}}
}

func (g *generator) toggleAddon(f *File) { g.toggle(&f.Addon) }
