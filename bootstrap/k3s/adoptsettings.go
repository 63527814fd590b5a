package k3s

import (
	"cmp"
	"path"
	"reflect"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/keelson/keelson/bootstrap/host"
	"github.com/keelson/keelson/internal/installation"
	"github.com/keelson/keelson/internal/sorted"
)

// This file finds the settings that an adoption would lose or change.

// disturbingSettings would delete or restart running workloads if an adoption added them. So would any setting that starts with "disable".
var disturbingSettings = fields("snapshotter docker container-runtime-endpoint flannel-external-ip flannel-conf flannel-cni-conf vpn-auth vpn-auth-file")

func fields(text string) []string { return strings.Fields(text) }

// runningValues omits the values that stay on the host in any case, and those that Keelson has written itself.
func (c comparison) runningValues(flag string) (texts []string) {
	for _, value := range c.running.Settings[flag] {
		if !c.isHostFile(value.File) && !strings.Contains(path.Base(value.File), "-keelson-") && value.Text != "" {
			texts = append(texts, value.Text)
		}
	}
	return texts
}

// isHostFile reports whether the node's host section has one of K3s's files as it is.
func (c comparison) isHostFile(path string) bool {
	running := c.running
	files := slices.Concat(running.ConfigFiles, running.Unit.Files, running.Unit.EnvironmentFiles, []installation.File{running.Registries})
	at := slices.IndexFunc(files, func(file installation.File) bool { return file.Path == path })
	return at >= 0 && slices.ContainsFunc(c.node.Host.Files, func(file host.File) bool {
		return file.Path == path && strings.TrimRight(string(file.Content), "\n") == files[at].Content
	})
}

func (c comparison) wantedValues(flag string) (texts []string) {
	given := c.node.settings()[flag]
	items, isList := given.([]any)
	if !isList && given != nil {
		items = []any{given}
	}
	for _, item := range items {
		texts = append(texts, installation.Items(flag, settingText(item, ""))...)
	}
	return texts
}

func (c comparison) compareSettings() {
	for _, flag := range sorted.Keys(c.running.Settings) {
		values := c.runningValues(flag)
		unsupported, isUnsupported := installation.UnsupportedSettings[flag]
		switch {
		case len(values) == 0 || slices.Contains(installation.ReplacedSettings, flag):
		case flag == "cluster-cidr" || flag == "service-cidr" || flag == "data-dir":
		case isUnsupported:
			if values[0] != unsupported.Harmless {
				c.refuse("It runs with %s, from %s. %s.", flag, c.running.Settings[flag][0].File, unsupported.Remedy)
			}
		case flag == "tls-san":
			c.compareTLSSans(values)
		case flag == "node-label":
			c.compareLabels(values)
		case flag == "node-taint":
			c.compareTaints(values)
		default:
			c.compareSetting(flag, values)
		}
	}
	if c.running.DataDir() != c.node.dataDir() {
		c.compareDataDir()
	}
	if c.node.Server {
		c.compareRange("podCidr", cmp.Or(c.running.Settings.Text("cluster-cidr"), defaultPodCIDR), c.plan.args.PodCIDR.String())
		c.compareRange("serviceCidr", cmp.Or(c.running.Settings.Text("service-cidr"), defaultServiceCIDR), c.plan.args.ServiceCIDR.String())
	}
	c.compareAdditions()
}

func (c comparison) compareSetting(flag string, running []string) {
	wanted := c.wantedValues(flag)
	missing := slices.DeleteFunc(slices.Clone(running), func(text string) bool { return slices.Contains(wanted, text) })
	isOff := len(wanted) == 0 && running[0] == "false" && flag != "tls-san-security"
	switch {
	case len(missing) == 0 || isOff:
	case installation.IsList(flag):
		c.addSetting(c.node, flag, append(wanted, missing...)...)
	default:
		c.addSetting(c.node, flag, running[0])
	}
}

func (c comparison) compareDataDir() {
	if c.running.DataDir() == defaultDataDir {
		c.refuse("It has its data in %s, and K3s cannot move that. Take its dataDir out.", defaultDataDir)
		return
	}
	c.addLine(c.running.DataDir(), "keelson:nodes", c.node.Name, "dataDir")
}

func (c comparison) compareRange(key, running, wanted string) {
	switch {
	case strings.Contains(running, ":"):
		c.refuse("Its cluster has the range %s, and Keelson has only IPv4. It cannot be adopted.", running)
	case running != wanted:
		c.refuse("Its cluster has the range %s, and k3s.%s is %s. Kubernetes cannot move a range.", running, key, wanted)
		c.addLine(running, "keelson:k3s", key)
	}
}

// compareTLSSans does not wait for any provider. So a name that only a provider knows must be listed in the stack file too.
func (c comparison) compareTLSSans(running []string) {
	args := c.plan.args
	covered := []string{"localhost", "127.0.0.1", c.node.Name, literal(c.node.PrivateIP), literal(c.node.operatorHost()), literal(args.APIHost), c.plan.vip()}
	for _, name := range args.TLSSans {
		covered = append(covered, literal(name))
	}
	for _, name := range running {
		if !slices.Contains(covered, strings.ToLower(name)) {
			c.addItem(name, "keelson:k3s", "tlsSans")
		}
	}
}

func (c comparison) compareLabels(running []string) {
	for _, label := range running {
		key, value, _ := strings.Cut(label, "=")
		if wanted, isGiven := c.node.Labels[key]; !isGiven || wanted != value {
			c.addLine(value, "keelson:nodes", c.node.Name, "labels", key)
		}
	}
}

func (c comparison) compareTaints(running []string) {
	for _, taint := range running {
		if taint = strings.Replace(taint, "=:", ":", 1); !slices.Contains(c.node.Taints, taint) {
			c.addItem(taint, "keelson:nodes", c.node.Name, "taints")
		}
	}
}

// compareAdditions allows new settings in the stack file, except those that would affect running pods or stored data.
func (c comparison) compareAdditions() {
	for _, flag := range sorted.Keys(c.node.Settings) {
		running := c.running.Settings[flag].Texts()
		fixed := slices.IndexFunc(fixedSettings, func(setting fixedSetting) bool { return setting.flag == flag })
		switch {
		case len(running) > 0 && !installation.IsList(flag):
			continue
		case fixed >= 0 && len(running) == 0:
			running = []string{fixedSettings[fixed].defaultFor(c.plan.args.ServiceCIDR)}
		case fixed < 0 && !strings.HasPrefix(flag, "disable") && !slices.Contains(disturbingSettings, flag):
			continue
		}
		isNew := slices.ContainsFunc(c.wantedValues(flag), func(text string) bool { return text != "false" && !slices.Contains(running, text) })
		switch {
		case isNew && fixed >= 0:
			c.refuse("The stack file changes its %s, which cannot be done: %s. Take that setting out.", flag, fixedSettings[fixed].reason)
		case isNew:
			c.refuse("The stack file changes its %s, which would disturb running pods. Adopt it as it is, and change that afterwards.", flag)
		}
	}
}

// compareRegistries accepts a registries.yaml that Keelson would not touch.
func (c comparison) compareRegistries() {
	file := c.running.Registries
	var running, wanted map[string]any
	if yaml.Unmarshal([]byte(file.Content), &running) != nil {
		c.refuse("%s is not a YAML section. Correct it, or remove it.", file.Path)
		return
	}
	_ = yaml.Unmarshal([]byte(c.plan.args.Registries), &wanted) // K3s reports a fault in it.
	switch {
	case isPartOf(running, wanted) || c.isHostFile(file.Path):
	case c.plan.args.Registries == "" && !strings.HasPrefix(file.Content, "# Written by Keelson"):
		c.warn("Its %s stays, and no other node gets it. Move its content to k3s.registries.", file.Path)
	default:
		c.addLine(running, "keelson:k3s", "registries")
	}
}

// isPartOf reports whether one YAML value is a subset of the other. A key without a value only has to exist in the other.
func isPartOf(part, whole any) bool {
	section, isSection := part.(map[string]any)
	if !isSection {
		return part == nil || part == false && whole == nil || reflect.DeepEqual(part, whole)
	}
	others, _ := whole.(map[string]any)
	for key, value := range section {
		if _, exists := others[key]; !exists && value == nil && key != "mirrors" && key != "configs" || !isPartOf(value, others[key]) {
			return false
		}
	}
	return true
}

// installerDirectives are the keys in the unit that K3s's installer writes. Where their value matters, it holds one of these texts.
var installerDirectives = map[string][]string{
	"Description": nil, "Documentation": nil, "Type": nil, "KillMode": nil, "Delegate": nil, "ExecStart": nil, "WantedBy": nil,
	"LimitNOFILE": nil, "LimitNPROC": nil, "LimitCORE": nil, "TasksMax": nil, "TimeoutStartSec": nil, "Restart": nil, "RestartSec": nil,
	"User": {"root"}, "Wants": {"network-online.target"}, "After": {"network-online.target", "network.target"},
	"ExecStartPre":    {"modprobe br_netfilter", "modprobe overlay", "nm-cloud-setup"},
	"EnvironmentFile": {"/etc/default/", "/etc/sysconfig/", ".service.env"},
}

// compareUnit finds what would be lost when the installer writes the unit anew, or the adoption takes K3s's variables out of a drop-in.
func (c comparison) compareUnit() {
	unit, variables := c.running.Unit, installation.FlagVariables(c.node.role())
	isFlag := func(assignment string) bool {
		name, _, _ := strings.Cut(assignment, "=")
		return slices.Contains(variables, name)
	}
	dropIns := "/etc/systemd/system/" + c.node.unit() + ".service.d"
	for _, directive := range unit.Directives() {
		texts, isInstallers := installerDirectives[directive.Key]
		isInstallers = isInstallers && (texts == nil || slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(directive.Value, text) }))
		stays := path.Dir(directive.File) == dropIns || path.Base(path.Dir(directive.File)) == "service.d"
		switch words := installation.Words(directive.Value); {
		case directive.Key == "Environment" && slices.ContainsFunc(words, isFlag):
			if len(slices.DeleteFunc(words, isFlag)) > 0 {
				c.refuse("%s sets K3s's own variables and others in one line. Give each an Environment line of its own.", directive.File)
			}
		case directive.Key == "KillMode" && directive.Value != "process":
			c.refuse("%s has KillMode=%s, so a restart of K3s would end its pods. Set that to process.", directive.File, directive.Value)
		case !stays && !isInstallers:
			c.refuse("%s has a line %s= that K3s's installer would not write again. Move it to a file in %s.", directive.File, directive.Key, dropIns)
		}
	}
	environment := unit.Environment()
	for _, name := range sorted.Keys(environment) {
		if unit.Name != c.node.unit() && !isFlag(name) && path.Dir(environment[name].File) != dropIns {
			c.refuse("Its unit %s becomes %s, which does not get the variable %s from %s. Move it to /etc/default/%[2]s.", unit.Name, c.node.unit(), name, environment[name].File)
		}
	}
}
