package host

import (
	"cmp"
	_ "embed"
	"encoding/base64"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/bootstrap/remote"
	"github.com/keelson/keelson/internal/sorted"
)

//go:embed configure.sh
var configureSource string

// Settings are what a host's system gets before K3s starts, in the order of these fields.
// Files, modules and sysctls that are no longer listed leave the host. Packages and services stay.
type Settings struct {
	// Packages are each NAME or NAME=VERSION.
	Packages []string
	Files    []File
	Modules  []string
	Sysctls  map[string]string
	// Services are systemd units to enable and start.
	Services []string
	// Commands are bash. Each runs once for each installation of the node.
	Commands []string
	// Credentials are the contents and commands that must not show in an error.
	Credentials []string
}

// File is a file on a host.
type File struct {
	// Path is absolute.
	Path    string
	Content []byte
	// Mode is in octal. Default: 0644.
	Mode string
	// Owner is USER or USER:GROUP. Default: root.
	Owner string
	// Restart lists the systemd units to restart when the file changes or goes. K3s is not one of them.
	Restart []string
	// RestartsK3s restarts K3s when the file changes or goes, by the rules of any other restart.
	RestartsK3s bool
}

// IsEmpty reports whether there is nothing to bring to a host.
func (s Settings) IsEmpty() bool {
	return len(s.Packages)+len(s.Files)+len(s.Modules)+len(s.Sysctls)+len(s.Services)+len(s.Commands) == 0
}

// Sources returns the code that defines the function configure, or nothing for empty settings.
func (s Settings) Sources() []string {
	if s.IsEmpty() {
		return nil
	}
	return []string{configureSource}
}

// Values returns what configure reads. The script that has them must be stored as a secret.
func (s Settings) Values() remote.Script {
	var sysctls, paths, contents, modes, owners, restarts []string
	for _, name := range sorted.Keys(s.Sysctls) {
		sysctls = append(sysctls, name+"="+s.Sysctls[name])
	}
	for _, file := range s.Files {
		paths = append(paths, file.Path)
		contents = append(contents, base64.StdEncoding.EncodeToString(file.Content))
		modes = append(modes, cmp.Or(file.Mode, "0644"))
		owners = append(owners, cmp.Or(file.Owner, "root"))
		restarts = append(restarts, strings.Join(file.Restart, " "))
	}
	return remote.Script{
		Lists: pulumi.StringArrayMap{
			"PACKAGES":      pulumi.ToStringArray(s.Packages),
			"MODULES":       pulumi.ToStringArray(s.Modules),
			"SYSCTLS":       pulumi.ToStringArray(sysctls),
			"SERVICES":      pulumi.ToStringArray(s.Services),
			"COMMANDS":      pulumi.ToStringArray(s.Commands),
			"FILES":         pulumi.ToStringArray(paths),
			"FILE_CONTENTS": pulumi.ToStringArray(contents),
			"FILE_MODES":    pulumi.ToStringArray(modes),
			"FILE_OWNERS":   pulumi.ToStringArray(owners),
			"FILE_RESTARTS": pulumi.ToStringArray(restarts),
		},
		Secrets: s.Masks(),
	}
}

// leastMask is the shortest text that is masked. Otherwise a line such as "}" would mask every brace of an error.
const leastMask = 6

// Masks returns what to blank out in a step's errors: each credential's lines, and the value of a line that is a setting.
func (s Settings) Masks() pulumi.StringArray {
	var masks []string
	for _, text := range s.Credentials {
		lines := strings.Split(strings.TrimSpace(strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", "\n"), "\n")), "\n")
		for _, line := range lines {
			line = strings.TrimSpace(line)
			if len(line) >= leastMask || len(lines) == 1 && line != "" {
				masks = append(masks, line)
			}
			if at := strings.IndexAny(line, "=:"); at >= 0 {
				if value := strings.Trim(line[at+1:], ` "',;`); len(value) >= leastMask {
					masks = append(masks, value)
				}
			}
		}
	}
	// Mask the longest first: once a part is masked, the whole no longer matches.
	slices.SortFunc(masks, func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
	return pulumi.ToStringArray(slices.Compact(masks))
}
