package verify

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/keelson/keelson/cmd/keelson/internal/checklist"
	"github.com/keelson/keelson/internal/installation"
)

// This file finds a K3s that runs with other settings than its files hold, as after an edit, a restart and an edit back.

// argumentsAnnotation is where K3s records its arguments at each start, including those from its config files.
const argumentsAnnotation = "k3s.io/node-args"

// givesSettings matches a unit file that affects K3s's arguments or variables.
var givesSettings = regexp.MustCompile(`(?m)^\s*(ExecStart|Environment|EnvironmentFile)\s*=`)

func (n nodeSettings) compareRunning() checklist.List {
	if !n.found.Unit.IsActive {
		return checklist.List{n.result.Skip("its files are right, and K3s is not running")}
	}
	own, others := n.changedSinceStart()
	const mayDiffer = "%s changed after K3s started, which may therefore run with other settings"
	switch {
	case own != nil:
		return n.drifted(mayDiffer, strings.Join(own, ", "))
	case others != nil:
		return checklist.List{n.result.Fail(fmt.Sprintf(mayDiffer, strings.Join(others, ", ")),
			"Run `systemctl daemon-reload` and "+n.restartK3s(n.name)+".")}
	}
	var arguments []string
	if json.Unmarshal([]byte(n.api.nodes[n.name].Metadata.Annotations[argumentsAnnotation]), &arguments) != nil {
		return checklist.List{n.result.Skip("its files are right, but its Node does not show the arguments that K3s started with")}
	}
	running := installation.FromArguments(arguments)
	differing := slices.DeleteFunc(differingFlags(running, n.found.Settings), func(flag string) bool {
		isHidden := running.Text(flag) == installation.Redacted && n.found.Settings[flag] != nil
		return isHidden || slices.Contains(joinFlags, flag) || running[flag] == nil && n.isFromEnvironment(flag)
	})
	if len(differing) == 0 {
		return nil
	}
	return checklist.List{n.result.Fail("its files are right, but K3s was started with a different "+strings.Join(differing, ", "), "Run "+n.restartK3s(n.name)+".")}
}

// isFromEnvironment reports whether the setting comes from an environment variable, and so is missing from the arguments.
func (n nodeSettings) isFromEnvironment(flag string) bool {
	for _, variable := range n.found.Unit.Environment() {
		if value := n.found.Settings[flag][0]; variable.File == value.File && variable.Value == value.Text {
			return true
		}
	}
	return false
}

// changedSinceStart returns the files that K3s reads at its start and that were modified since. For those in own, host.reapply
// restarts K3s. An update may rewrite files without a restart, so only changes after the last update count.
func (n nodeSettings) changedSinceStart() (own, others []string) {
	unit := n.found.Unit
	files := slices.Concat(n.found.ConfigFiles, []installation.File{n.found.Registries}, unit.EnvironmentFiles)
	// Other drop-ins are ignored. The firewall steps rewrite theirs, and in a container each daemon-reload does.
	for _, file := range unit.Files {
		if givesSettings.MatchString(file.Content) {
			files = append(files, file)
		}
	}
	for i, file := range n.want.Host.Files {
		if slices.Contains(n.want.StartFiles, file.Path) {
			files = append(files, installation.File{Path: file.Path, Modified: n.host.files[i].modified})
		}
	}
	reapplied := append([]string{configFile, interfaceFile, joinFile, registriesFile}, n.want.StartFiles...)
	for _, file := range files {
		switch {
		case !file.Modified.After(unit.Started) || !file.Modified.After(n.host.applied):
		case slices.Contains(reapplied, file.Path):
			own = append(own, file.Path)
		default:
			others = append(others, file.Path)
		}
	}
	slices.Sort(own)
	return slices.Compact(own), others
}
