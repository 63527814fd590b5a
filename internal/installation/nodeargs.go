package installation

import "encoding/json"

// Redacted is what a Node shows in place of a token or a key.
const Redacted = "********"

// Settings returns the settings that K3s last started with, from the Node's annotations.
// They lack what comes from variables that do not start with K3S_. The result is nil for a Node without that record.
func (n Node) Settings() Settings {
	var arguments []string
	if json.Unmarshal([]byte(n.Annotations["k3s.io/node-args"]), &arguments) != nil || len(arguments) == 0 {
		return nil
	}
	settings := Settings{}
	settings.addArguments(arguments[1:], "")
	var environment map[string]string
	_ = json.Unmarshal([]byte(n.Annotations["k3s.io/node-env"]), &environment) // K3s writes both annotations or neither.
	for _, name := range FlagVariables(arguments[0]) {
		if flag := flagVariables[name]; environment[name] != "" && settings[flag] == nil {
			settings.add(flag, environment[name], "")
		}
	}
	return settings
}
