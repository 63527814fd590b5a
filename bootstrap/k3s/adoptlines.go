package k3s

import (
	"errors"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/keelson/keelson/internal/installation"
)

// differences are those between the running hosts and the arguments.
type differences struct {
	problems, warnings warningList
	// lines holds the settings that the stack file lacks, in the file's own structure.
	lines map[string]any
	// settings holds the missing K3s settings until it is known which of them all nodes of a role share.
	settings []missingSetting
	// compared counts the nodes of each role whose settings were looked at.
	compared map[string]int
}

type missingSetting struct {
	node  *nodePlan
	flag  string
	value any
}

// secretPlaceholder stands for a value that no error may show.
const secretPlaceholder = "SECRET"

var secretName = regexp.MustCompile(`(?i)(key|token|auth|password|proxy|secret|username)$`)

// section returns the map at a path in lines, and creates it if it is missing.
func (d *differences) section(path []string) map[string]any {
	if d.lines == nil {
		d.lines = map[string]any{}
	}
	section := d.lines
	for _, key := range path {
		if section[key] == nil {
			section[key] = map[string]any{}
		}
		section = section[key].(map[string]any)
	}
	return section
}

func (d *differences) addLine(value any, path ...string) {
	last := len(path) - 1
	d.section(path[:last])[path[last]] = masked(value)
}

func (d *differences) addItem(item string, path ...string) {
	last := len(path) - 1
	section := d.section(path[:last])
	items, _ := section[path[last]].([]string)
	section[path[last]] = appendOnce(items, item)
}

func (d *differences) addSetting(n *nodePlan, flag string, texts ...string) {
	var value any = texts[0]
	switch {
	case installation.IsList(flag):
		value = maskedArguments(texts)
	case texts[0] == "true" || texts[0] == "false":
		value = texts[0] == "true"
	case secretName.MatchString(flag):
		value = secretPlaceholder
	}
	d.settings = append(d.settings, missingSetting{n, flag, value})
}

// maskedArguments hides the values of a component's flags that may be credentials, such as oidc-client-secret.
func maskedArguments(arguments []string) (shown []string) {
	for _, argument := range arguments {
		if name, _, hasValue := strings.Cut(argument, "="); hasValue && secretName.MatchString(name) {
			argument = name + "=" + secretPlaceholder
		}
		shown = append(shown, argument)
	}
	return shown
}

var loginInURL = regexp.MustCompile(`://[^/@]*@`)

// masked returns a part of registries.yaml without its credentials.
func masked(value any) any {
	switch value := value.(type) {
	case string:
		return loginInURL.ReplaceAllString(value, "://"+secretPlaceholder+"@")
	case []any:
		shown := make([]any, len(value))
		for i, item := range value {
			shown[i] = masked(item)
		}
		return shown
	case map[string]any:
		shown := map[string]any{}
		for key, item := range value {
			shown[key] = masked(item)
			if _, isSection := item.(map[string]any); !isSection && secretName.MatchString(key) {
				shown[key] = secretPlaceholder
			}
		}
		return shown
	}
	return value
}

// ownSettings describe one host, even where it is the only one of its role so far.
var ownSettings = fields("node-external-ip advertise-address bind-address node-internal-dns node-external-dns flannel-iface")

// placeSettings suggests a missing setting for the whole role if all compared nodes of that role have the same value, so that new nodes get it too.
func (d *differences) placeSettings() {
	for _, setting := range d.settings {
		role := setting.node.role()
		alike := slices.DeleteFunc(slices.Clone(d.settings), func(other missingSetting) bool {
			return other.node.role() != role || other.flag != setting.flag || !reflect.DeepEqual(other.value, setting.value)
		})
		if len(alike) == d.compared[role] && !slices.Contains(ownSettings, setting.flag) {
			d.addLine(setting.value, "keelson:k3s", role+"Config", setting.flag)
		} else {
			d.addLine(setting.value, "keelson:nodes", setting.node.Name, "k3sConfig", setting.flag)
		}
	}
}

// refusal names every difference at once, or is nil.
func (d *differences) refusal() error {
	d.placeSettings()
	if len(d.problems.texts) == 0 && len(d.lines) == 0 {
		return nil
	}
	message := "keelson: what is running differs from the stack file, and nothing was changed."
	for _, problem := range d.problems.lines() {
		message += "\n  - " + problem
	}
	if len(d.lines) == 0 {
		return errors.New(message)
	}
	var encoded strings.Builder
	encoder := yaml.NewEncoder(&encoded)
	encoder.SetIndent(2)
	if err := encoder.Encode(d.lines); err != nil {
		return err
	}
	text := encoded.String()
	message += "\nThese settings would be lost. Add them to the stack file:\n"
	for line := range strings.Lines(text) {
		message += "  " + line
	}
	if strings.Contains(text, secretPlaceholder) {
		message += "Set each " + secretPlaceholder + " to its value on the host, with `pulumi config set --secret --path`."
	}
	return errors.New(strings.TrimSuffix(message, "\n"))
}
