package installation

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

// Settings holds K3s's settings by the long name of their flag.
type Settings map[string]Setting

// Setting has one value, unless its flag can be repeated.
type Setting []Value

// Value is text, as on K3s's command line.
type Value struct {
	Text string
	// File is the config file, unit file or environment file that gives it.
	File string
}

// FromFiles returns the settings in some config files, without those of a unit.
func FromFiles(files ...File) (Settings, error) { return mergeSettings(Unit{}, files, nil) }

// FromArguments returns the settings of a command line.
func FromArguments(arguments []string) Settings {
	settings := Settings{}
	settings.addArguments(arguments, "")
	return settings
}

// Texts returns the setting's values.
func (s Setting) Texts() (texts []string) {
	for _, value := range s {
		texts = append(texts, value.Text)
	}
	return texts
}

// Text returns a setting's values with commas between them, or nothing.
func (s Settings) Text(flag string) string { return strings.Join(s[flag].Texts(), ",") }

// commaFlags can be repeated, and K3s splits each of their values at commas.
var commaFlags = strings.Fields(`tls-san disable node-ip node-external-ip node-internal-dns node-external-dns node-label node-taint
	cluster-cidr service-cidr cluster-dns airgap-extra-registry`)

// IsList reports whether a flag can be repeated.
func IsList(flag string) bool {
	return strings.HasSuffix(flag, "-arg") || slices.Contains(commaFlags, flag)
}

var shortFlags = map[string]string{"c": "config", "d": "data-dir", "i": "node-ip", "l": "log", "o": "write-kubeconfig", "s": "server", "t": "token"}

// flagVariables holds the variables that K3s takes in place of a flag.
var flagVariables = map[string]string{
	"K3S_URL": "server", "K3S_TOKEN": "token", "K3S_TOKEN_FILE": "token-file", "K3S_AGENT_TOKEN": "agent-token", "K3S_AGENT_TOKEN_FILE": "agent-token-file",
	"K3S_CONFIG_FILE": "config", "K3S_DATA_DIR": "data-dir", "K3S_DEBUG": "debug", "K3S_NODE_NAME": "node-name",
	"K3S_CLUSTER_INIT": "cluster-init", "K3S_CLUSTER_RESET": "cluster-reset",
	"K3S_KUBECONFIG_OUTPUT": "write-kubeconfig", "K3S_KUBECONFIG_MODE": "write-kubeconfig-mode", "K3S_KUBECONFIG_GROUP": "write-kubeconfig-group",
	"K3S_DATASTORE_ENDPOINT": "datastore-endpoint", "K3S_DATASTORE_CAFILE": "datastore-cafile",
	"K3S_DATASTORE_CERTFILE": "datastore-certfile", "K3S_DATASTORE_KEYFILE": "datastore-keyfile",
	"K3S_LB_SERVER_PORT": "lb-server-port", "K3S_RESOLV_CONF": "resolv-conf", "K3S_SELINUX": "selinux",
	"K3S_SYSTEM_DEFAULT_REGISTRY": "system-default-registry", "K3S_VPN_AUTH": "vpn-auth", "K3S_VPN_AUTH_FILE": "vpn-auth-file",
	"AWS_ACCESS_KEY_ID": "etcd-s3-access-key", "AWS_SECRET_ACCESS_KEY": "etcd-s3-secret-key", "AWS_SESSION_TOKEN": "etcd-s3-session-token",
}

// serverVariables are the prefixes of variables that an agent does not read.
var serverVariables = strings.Fields("K3S_AGENT_TOKEN K3S_CLUSTER_ K3S_KUBECONFIG_ K3S_DATASTORE_ K3S_SYSTEM_DEFAULT_REGISTRY AWS_")

// FlagVariables names the variables that K3s takes in place of a flag, in the given role.
func FlagVariables(role string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(flagVariables)), func(name string) bool {
		return role != "server" && slices.ContainsFunc(serverVariables, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
	})
}

func isIgnoredByK3s(file File) bool {
	return !slices.Contains([]string{".yaml", ".yml"}, strings.ToLower(path.Ext(file.Path)))
}

// mergeSettings follows K3s: the config files come before the arguments on one command line, and a variable is only a flag's default.
func mergeSettings(unit Unit, configFiles []File, arguments []string) (Settings, error) {
	settings := Settings{}
	for _, file := range configFiles {
		if err := settings.addConfigFile(file); err != nil {
			return nil, err
		}
	}
	settings.addArguments(arguments, unit.execStart().File)
	role, _ := unit.command()
	environment := unit.Environment()
	for _, name := range FlagVariables(role) {
		if variable, flag := environment[name], flagVariables[name]; variable.Value != "" && settings[flag] == nil {
			settings.add(flag, variable.Value, variable.File)
		}
	}
	return settings, nil
}

func (s Settings) add(flag, text, file string) {
	if !IsList(flag) {
		delete(s, flag)
	}
	for _, item := range Items(flag, text) {
		s[flag] = append(s[flag], Value{item, file})
	}
}

// Items splits a flag's value as K3s does.
func Items(flag, text string) (items []string) {
	if !slices.Contains(commaFlags, flag) {
		return []string{text}
	}
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// addConfigFile replaces earlier values, even of a list, unless the key ends in a plus sign.
func (s Settings) addConfigFile(file File) error {
	var entries map[string]any
	if yaml.Unmarshal([]byte(file.Content), &entries) != nil {
		return fmt.Errorf("%s is not a valid YAML mapping with unique keys; correct it", file.Path)
	}
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		name, appends := strings.CutSuffix(key, "+")
		flag := cmp.Or(shortFlags[name], name)
		if !appends {
			delete(s, flag)
		}
		items, isList := entries[key].([]any)
		if !isList {
			items = []any{entries[key]}
		}
		for _, item := range items {
			if item != nil {
				s.add(flag, scalarText(item), file.Path)
			}
		}
	}
	return nil
}

// scalarText follows YAML 1.1, which K3s reads, and in which more words are booleans.
func scalarText(scalar any) string {
	text := fmt.Sprint(scalar)
	return cmp.Or(map[string]string{"yes": "true", "on": "true", "no": "false", "off": "false"}[strings.ToLower(text)], text)
}

// addArguments treats a flag without a value as a boolean. The value of a list flag or a token may itself start with a dash,
// as in --kubelet-arg --max-pods=200.
func (s Settings) addArguments(arguments []string, file string) {
	for len(arguments) > 0 {
		word := arguments[0]
		arguments = arguments[1:]
		if !strings.HasPrefix(word, "-") {
			continue
		}
		name, text, hasValue := strings.Cut(strings.TrimLeft(word, "-"), "=")
		flag := cmp.Or(shortFlags[name], name)
		switch {
		case hasValue:
		case len(arguments) > 0 && (IsList(flag) || strings.HasSuffix(flag, "token") || !strings.HasPrefix(arguments[0], "-")):
			text, arguments = arguments[0], arguments[1:]
		default:
			text = "true"
		}
		s.add(flag, text, file)
	}
}
