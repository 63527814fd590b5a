package config

import (
	"path/filepath"
	"reflect"

	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"

	"github.com/keelson/keelson/internal/sorted"
	"github.com/keelson/keelson/stacks/config/internal/decode"
)

// Source is a stack's configuration as Pulumi hands it to a program.
type Source struct {
	// Stack is the stack's name.
	Stack string
	// Values holds each top-level key, with its namespace, and its text or JSON.
	Values map[string]string
	// SecretKeys lists the keys of Values that are, or contain, a Pulumi secret.
	SecretKeys []string
	// File is the stack file, if it could be found. It gives findings their lines, and shows
	// where YAML read a value differently from how it was typed.
	File     []byte
	FileName string
	// ProjectDir is the folder of Pulumi.yaml, which the paths of other files are relative to. Default: the nearest one above FileName.
	ProjectDir string
	// Getenv reads the operator's LIBVIRT_DEFAULT_URI and PROXMOX_VE_* variables. Nil stands for an environment without them.
	Getenv func(name string) string

	// encryptedSizes holds, for each key of Values, a lower bound on the bytes of its secrets.
	encryptedSizes map[string]int
}

// projectDir falls back on the stack file's own folder, for a file that is checked outside any project.
func (s Source) projectDir() string {
	if s.ProjectDir != "" {
		return s.ProjectDir
	}
	dir, _ := filepath.Abs(filepath.Dir(s.FileName))
	if projectFile, err := workspace.DetectProjectPathFrom(dir); err == nil && projectFile != "" {
		return filepath.Dir(projectFile)
	}
	return dir
}

// Keys returns the top-level keys of a stack file, with their namespace.
func Keys() []string {
	var keys []string
	for _, name := range sectionNames() {
		keys = append(keys, Namespace+":"+name)
	}
	return keys
}

func sectionNames() []string { return sorted.Keys(decode.FieldsByKey(reflect.TypeFor[Config]())) }
