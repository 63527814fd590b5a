package tools

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"

	"github.com/keelson/keelson/lab/internal/run"
)

// pinnedIn locates each official plugin's version in the checkout: the file, and the text that precedes the version.
var pinnedIn = map[string]struct{ file, prefix string }{
	"command":    {"go.mod", "/pulumi-command/sdk v"},
	"kubernetes": {"go.mod", "/pulumi-kubernetes/sdk/v4 v"},
	"oci":        {"providers/oci/provider.go", `version = "`},
}

// officialPlugin returns the folder of a plugin that the user has installed, or "" if the lab must build its own.
// It searches KEELSON_LAB_PLUGINS, and then the folder where `pulumi plugin install` puts the pinned version.
func (in installer) officialPlugin(name string) string {
	folders := filepath.SplitList(os.Getenv("KEELSON_LAB_PLUGINS"))
	if version := in.pinnedVersion(name); version != "" {
		installed := filepath.Join(PulumiHome(), "plugins", fmt.Sprintf("resource-%s-v%s", name, version))
		// Pulumi leaves this marker beside a plugin whose download was cut short.
		if !run.Exists(installed + ".partial") {
			folders = append(folders, installed)
		}
	}
	for _, folder := range folders {
		if run.Exists(filepath.Join(folder, "pulumi-resource-"+name)) {
			return folder
		}
	}
	return ""
}

func (in installer) pinnedVersion(plugin string) string {
	pin := pinnedIn[plugin]
	text, _ := os.ReadFile(filepath.Join(in.checkout, pin.file))
	match := regexp.MustCompile(regexp.QuoteMeta(pin.prefix) + `([0-9.]+)`).FindSubmatch(text)
	if match == nil {
		return ""
	}
	return string(match[1])
}

// PulumiHome is where the user's own Pulumi keeps its plugins.
func PulumiHome() string {
	if home := os.Getenv("PULUMI_HOME"); home != "" {
		return home
	}
	home, _ := os.UserHomeDir()
	return filepath.Join(home, ".pulumi")
}

// kubernetesPlugin returns the folder of the Kubernetes provider.
func (in installer) kubernetesPlugin() (string, error) {
	if official := in.officialPlugin("kubernetes"); official != "" {
		return official, nil
	}
	return in.toolchain("kubernetes", "pulumi-resource-kubernetes", "several minutes", append(quickBuild(), ".")...)
}
