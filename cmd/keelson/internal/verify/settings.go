package verify

import (
	"cmp"
	"fmt"
	"maps"
	slashpath "path"
	"reflect"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	hostsetup "github.com/keelson/keelson/bootstrap/host"
	"github.com/keelson/keelson/bootstrap/k3s"
	"github.com/keelson/keelson/cmd/keelson/internal/checklist"
	"github.com/keelson/keelson/internal/installation"
	"github.com/keelson/keelson/internal/sorted"
)

// This file compares the settings that K3s has on a host's disk. Any value may be a secret, so a finding names the setting and its file.

// The files that Keelson writes.
const (
	configFile     = "/etc/rancher/k3s/config.yaml"
	dropInFolder   = configFile + ".d"
	interfaceFile  = dropInFolder + "/10-keelson-host.yaml"
	joinFile       = dropInFolder + "/20-keelson-join.yaml"
	rotationFile   = dropInFolder + "/30-keelson-tokens.yaml"
	registriesFile = "/etc/rancher/k3s/registries.yaml"
	proxyFile      = "/etc/systemd/system/keelson-proxy.env"
	unitDropIn     = "keelson.conf"
)

// joinFlags are not compared. Keelson changes them in the join file without a restart, depending on the state of the cluster.
var joinFlags = []string{"server", "cluster-init", "node-label", "node-taint", "etcd-s3-retention", "etcd-snapshot-name"}

// nodeSettings compares one node.
type nodeSettings struct {
	*observations
	name   string
	result checklist.Result
	host   host
	found  *installation.Installation
	want   k3s.Wanted
}

func (o *observations) checkSettings() checklist.List {
	return o.compareHosts("settings", "as in the stack file", func(result checklist.Result, name string) checklist.List {
		h := o.hosts[name]
		if h.k3sErr != nil {
			return checklist.List{result.Fail("cannot be read: "+h.k3sErr.Error(), "If the file is yours, correct it. If it is Keelson's: "+o.reapplyRemedy(name))}
		}
		n := nodeSettings{observations: o, name: name, result: result, host: h, found: h.k3s, want: o.desired[name]}
		found := slices.Concat(n.compareOwnFiles(), n.compareRegistries(), n.compareProxy(), n.compareUnit(), n.findForeignSettings(), n.findForeignVariables())
		// Fixing the files restarts K3s, so the running settings matter only once the files are right.
		if found.Count(checklist.Fault) == 0 {
			found = append(found, n.compareRunning()...)
		}
		return found
	})
}

func (n nodeSettings) drifted(format string, args ...any) checklist.List {
	return checklist.List{n.result.Fail(fmt.Sprintf(format, args...), n.reapplyRemedy(n.name))}
}

// isHostFile reports whether the node's host section writes a file. The files check covers those.
func (n nodeSettings) isHostFile(path string) bool {
	return slices.ContainsFunc(n.want.Host.Files, func(file hostsetup.File) bool { return file.Path == path })
}

func (n nodeSettings) isManaged(path string) bool {
	return slices.Contains([]string{configFile, interfaceFile, joinFile, rotationFile, proxyFile}, path) || n.isHostFile(path)
}

// settingsIn returns the settings in one config file, and whether the host has it. The installation has been read, so each file parses.
func (n nodeSettings) settingsIn(path string) (installation.Settings, bool) {
	files := slices.DeleteFunc(slices.Clone(n.found.ConfigFiles), func(file installation.File) bool { return file.Path != path })
	settings, _ := installation.FromFiles(files...)
	return settings, len(files) > 0
}

func (n nodeSettings) compareOwnFiles() (found checklist.List) {
	config, _ := installation.FromFiles(installation.File{Content: n.want.Config}) // Keelson generated it, so it parses.
	found = n.compareFile(configFile, config)

	picked := installation.Settings{}
	if n.want.PicksInterface {
		picked["flannel-iface"] = installation.Setting{{Text: n.host.privateInterface}}
	}
	found = append(found, n.compareFile(interfaceFile, picked)...)

	if _, isRotating := n.settingsIn(rotationFile); isRotating {
		found = append(found, n.result.Fail("a rotation of the tokens is unfinished", applyRemedy))
	}
	if _, exists := n.settingsIn(joinFile); !exists {
		return append(found, n.result.Fail(joinFile+" is missing, so Keelson does not recognise this K3s as its own",
			"Create it as an empty file with `sudo touch`. "+n.reapplyRemedy(n.name)))
	}
	join, _ := installation.FromFiles(installation.File{Content: n.want.Overrides}) // Keelson generated it, so it parses.
	join["token"] = installation.Setting{{Text: n.want.Token}}
	return append(found, n.compareFile(joinFile, join, joinFlags...)...)
}

func (n nodeSettings) compareFile(path string, wanted installation.Settings, ignored ...string) checklist.List {
	settings, exists := n.settingsIn(path)
	if !exists && len(wanted) > 0 {
		return n.drifted("%s is missing", path)
	}
	var differences []string
	for _, flag := range differingFlags(wanted, settings) {
		switch {
		case slices.Contains(ignored, flag):
		case settings[flag] == nil:
			differences = append(differences, flag+" is missing")
		case wanted[flag] == nil:
			differences = append(differences, flag+" is not in the stack file")
		default:
			differences = append(differences, flag+" has another value")
		}
	}
	if differences == nil {
		return nil
	}
	return n.drifted("in %s, %s", path, strings.Join(differences, ", "))
}

func (n nodeSettings) compareRegistries() checklist.List {
	var wanted, found map[string]map[string]any
	file := n.found.Registries
	_ = yaml.Unmarshal([]byte(n.want.Registries), &wanted) // Keelson generated it, so it parses.
	err := yaml.Unmarshal([]byte(file.Content), &found)
	switch {
	case n.want.Registries == "" && (file.Path == "" || n.isHostFile(registriesFile)):
		return nil
	case n.want.Registries == "" && !strings.HasPrefix(file.Content, "# Written by Keelson"):
		return checklist.List{n.result.Warn(registriesFile+" is not from the stack file, so a rebuilt node would lack it",
			"Move it into k3s.registries; or delete it, and run "+n.restartK3s(n.name)+".")}
	case file.Path == "":
		return n.drifted("%s is missing", registriesFile)
	case err != nil:
		return n.drifted("%s is not as Keelson wrote it", registriesFile)
	}
	differing := map[string]bool{}
	for _, sections := range []map[string]map[string]any{wanted, found} {
		for section, entries := range sections {
			for name := range entries {
				differing[section+"."+name] = !reflect.DeepEqual(wanted[section][name], found[section][name])
			}
		}
	}
	maps.DeleteFunc(differing, func(_ string, differs bool) bool { return !differs })
	if len(differing) == 0 {
		return nil
	}
	return n.drifted("%s differs in %s", registriesFile, strings.Join(sorted.Keys(differing), ", "))
}

// compareProxy accepts extra entries at the end of NO_PROXY, because the host appends its own subnet.
func (n nodeSettings) compareProxy() (found checklist.List) {
	proxy, environment := n.want.Proxy, n.found.Unit.Environment()
	if proxy == nil {
		if environment["https_proxy"].File == proxyFile {
			return checklist.List{n.result.Fail("K3s has a proxy that is no longer in the stack file", applyRemedy)}
		}
		return nil
	}
	var differing []string
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy"} {
		variable := environment[name]
		isRight := variable.Value == proxy.URL.String()
		if strings.EqualFold(name, "no_proxy") {
			isRight = strings.HasPrefix(variable.Value+",", strings.Join(proxy.Bypass, ",")+",")
		}
		// findForeignVariables reports a variable that another file sets.
		if !isRight && cmp.Or(variable.File, proxyFile) == proxyFile {
			differing = append(differing, name)
		}
	}
	if differing == nil {
		return nil
	}
	return n.drifted("K3s's environment differs from host.proxy in %s", strings.Join(differing, ", "))
}

func (n nodeSettings) compareUnit() checklist.List {
	unit := n.unit(n.name)
	switch {
	case n.found.Unit.Name == "":
		return n.drifted("the unit %s is missing", unit)
	case n.found.Unit.Name != unit:
		return checklist.List{n.result.Fail(fmt.Sprintf("K3s runs from the unit %s, not %s", n.found.Unit.Name, unit),
			"Stop that unit, and delete its file. "+n.reapplyRemedy(n.name))}
	case !slices.ContainsFunc(n.found.Unit.Files, func(file installation.File) bool { return slashpath.Base(file.Path) == unitDropIn }):
		return n.drifted("the unit %s lacks its drop-in %s, which makes it wait for its disks", unit, unitDropIn)
	case n.host.enabled != "enabled":
		return n.drifted("the unit %s is not enabled, so K3s would not start at the next boot", unit)
	}
	return nil
}

func (n nodeSettings) manualRemedy() string {
	return "host.reapply leaves that file alone. Remove the setting from it, and run `systemctl daemon-reload` and " + n.restartK3s(n.name) +
		". To keep the setting, first add it to the stack file."
}

// findForeignSettings reports settings that come from a file that Keelson does not manage: a drop-in, the unit or an environment file.
func (n nodeSettings) findForeignSettings() (found checklist.List) {
	var managed []installation.File
	var foreign []string
	for _, file := range n.found.ConfigFiles {
		if n.isManaged(file.Path) {
			managed = append(managed, file)
		} else {
			foreign = append(foreign, file.Path)
		}
	}
	without, _ := installation.FromFiles(managed...) // The installation has been read, so each file parses.
	flagsByFile := map[string][]string{}
	for _, flag := range differingFlags(n.found.Settings, without) {
		// A config file has cleared this setting. No value is left to name that file, so all candidates are listed.
		if n.found.Settings[flag] == nil {
			files := strings.Join(foreign, " or ")
			flagsByFile[files] = append(flagsByFile[files], flag)
		}
		for _, value := range n.found.Settings[flag] {
			if !n.isManaged(value.File) && !slices.Contains(flagsByFile[value.File], flag) {
				flagsByFile[value.File] = append(flagsByFile[value.File], flag)
			}
		}
	}
	for _, file := range sorted.Keys(flagsByFile) {
		found = append(found, n.result.Fail(fmt.Sprintf("%s sets %s, which the stack file does not set that way", file, strings.Join(flagsByFile[file], ", ")), n.manualRemedy()))
	}
	return found
}

// findForeignVariables only warns: K3s's documentation tells people to put a proxy there, and an adopted host keeps such lines.
func (n nodeSettings) findForeignVariables() (found checklist.List) {
	environment, namesByFile := n.found.Unit.Environment(), map[string][]string{}
	for _, name := range sorted.Keys(environment) {
		if file := environment[name].File; !n.isManaged(file) && !slices.Contains(installation.FlagVariables(n.found.Role), name) {
			namesByFile[file] = append(namesByFile[file], name)
		}
	}
	for _, file := range sorted.Keys(namesByFile) {
		found = append(found, n.result.Warn(fmt.Sprintf("%s gives K3s %s, which a rebuilt node would lack", file, strings.Join(namesByFile[file], ", ")),
			"Move the variables into host.proxy, or into a file of host.files such as /etc/default/"+n.unit(n.name)+
				"; or remove them, and run `systemctl daemon-reload` and "+n.restartK3s(n.name)+"."))
	}
	return found
}
