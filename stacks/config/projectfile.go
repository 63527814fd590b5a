package config

import (
	"os"
	"path/filepath"
)

// ProjectFile is a file that a stack file names, and that was read with it.
type ProjectFile struct {
	// Key is where it is named, as in a Finding.
	Key string
	// Path is absolute.
	Path string
}

// projectFile records a path from the folder of Pulumi.yaml, and returns it as an absolute one.
func (c *checker) projectFile(at path, given string) string {
	name := given
	if !filepath.IsAbs(given) {
		name = filepath.Join(c.projectDir(), given)
	}
	c.projectFiles[at] = name
	return name
}

// readProjectFile reads a file by its path from the folder of Pulumi.yaml. It reports whether that has worked.
// The nodes of a pool all name the same file, so each is read once.
func (c *checker) readProjectFile(at path, given string, limit Size, ifTooLarge string) ([]byte, bool) {
	name := c.projectFile(at, given)
	// Reading a pipe or a device might never end.
	info, err := os.Stat(name)
	switch {
	case err != nil || !info.Mode().IsRegular():
		c.Fault(at, "%q is not a file (looked for %s); give its path from the folder of Pulumi.yaml", given, name)
		return nil, false
	case Size(info.Size()) > limit:
		c.Fault(at, "%q is larger than %s; %s", given, limit, ifTooLarge)
		return nil, false
	}
	if content, isRead := c.contents[name]; isRead {
		return content, true
	}
	content, err := os.ReadFile(name)
	if err != nil {
		c.Fault(at, "%q cannot be read (%v); check its permissions", given, err)
		return nil, false
	}
	c.contents[name] = content
	return content, true
}
