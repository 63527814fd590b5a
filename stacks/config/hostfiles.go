package config

import (
	"cmp"
	slashpath "path"
	"regexp"
	"strings"

	"github.com/keelson/keelson/internal/sorted"
)

// HostFile is a file on a node.
type HostFile struct {
	// Content is the file's text, exactly as written. It may be a Pulumi secret.
	Content *Text `json:"content"`
	// Source is a local file to copy, relative to the folder of Pulumi.yaml. Use it instead of content.
	Source string `json:"source"`
	// Mode is the file's permissions, in octal and in quotes. Default: "0644", or "0600" if the content is a Pulumi secret.
	Mode string `json:"mode"`
	// Owner is USER or USER:GROUP, by name or number. Default: root.
	Owner string `json:"owner"`
	// Restart lists the systemd units to restart when the file changes or is removed; k3s means K3s on a server or an agent. A file that K3s is
	// known to read restarts K3s without this key.
	Restart []string `json:"restart"`

	// Bytes holds Content, or what was read from Source.
	Bytes []byte `json:"-"`
}

const (
	// MaxHostBytes is the most that the files and commands of one node may hold. The state has a copy for each node.
	MaxHostBytes = MiB
	// maxAllHostBytes is the same for all nodes together.
	maxAllHostBytes = 32 * MiB
)

var (
	fileMode  = regexp.MustCompile(`^[0-7]{3,4}$`)
	fileOwner = regexp.MustCompile(`^\w[\w.@-]{0,31}(:\w[\w.@-]{0,31})?$`)
	filePath  = regexp.MustCompile(`^(/[^/\pC]+)+$`)
	// A name is at most 255 bytes, and the file is first written under a longer one.
	longFileName = regexp.MustCompile(`[^/]{201}`)
)

// managedFiles are what Keelson and K3s write on a node, with what to do instead. A folder stands for all that is in it.
var managedFiles = map[string]string{
	"/etc/rancher/k3s/config.yaml":                         "use k3s.serverConfig, k3s.agentConfig or the node's k3sConfig",
	"/etc/rancher/k3s/config.yaml.d":                       "use k3s.serverConfig, k3s.agentConfig or the node's k3sConfig, which are checked",
	"/etc/rancher/k3s/k3s.yaml":                            "read the kubeconfig output",
	"/etc/rancher/node":                                    "Keelson derives each node's password",
	"/etc/systemd/system/k3s.service":                      "write a drop-in in k3s.service.d",
	"/etc/systemd/system/k3s-agent.service":                "write a drop-in in k3s-agent.service.d",
	"/etc/systemd/system/k3s.service.d/keelson.conf":       "choose another name",
	"/etc/systemd/system/k3s-agent.service.d/keelson.conf": "choose another name",
	"/etc/modules-load.d/keelson.conf":                     "use host.modules",
	"/etc/sysctl.d/90-keelson.conf":                        "use host.sysctls",
	"/usr/local/bin/k3s":                                   "use k3s.version and k3s.releasesUrl",
	"/usr/local/lib/keelson":                               "choose another folder",
	"/var/lib/keelson":                                     "choose another folder",
}

func (h *Host) checkFiles(c *checker, at locator) {
	for _, name := range sorted.Keys(h.Files) {
		file := h.Files[name]
		c.checkFilePath(at(name), name)
		file.check(c, at.below(name))
		h.Files[name] = file
	}
}

func (c *checker) checkFilePath(at path, name string) {
	switch {
	case len(name) > 1000 || !filePath.MatchString(name) || longFileName.MatchString(name):
		c.Conflict(at, "%q is not the path of a file; write an absolute one, such as /etc/multipath.conf", name)
	case slashpath.Clean(name) != name:
		c.Conflict(at, "%q is not in its shortest form; write %s", name, slashpath.Clean(name))
	case within(name, "/proc") || within(name, "/sys") || within(name, "/dev"):
		c.Conflict(at, "%s belongs to the kernel; use host.sysctls, or write it from a file in /etc/tmpfiles.d", name)
	case within(name, "/run") || within(name, "/var/run"):
		c.Conflict(at, "%s would be gone after a reboot; choose a path in /etc", name)
	}
	for managed, remedy := range managedFiles {
		if within(name, managed) {
			c.Conflict(at, "%s is managed by Keelson; %s", name, remedy)
		}
	}
}

func (f *HostFile) check(c *checker, at locator) {
	hasContent, hasSource := c.Given(at("content"), f.Content != nil), c.Given(at("source"), f.Source != "")
	defaultMode := "0644"
	switch {
	case f.Content != nil && f.Source != "":
		c.Fault(at("source"), "%q is given beside content; keep one of the two", f.Source)
	case !hasContent && !hasSource:
		c.Fault(at("content"), `is missing; give the file's text, "" for an empty file, or a source`)
	case f.Source != "":
		f.Bytes, _ = c.readProjectFile(at("source"), f.Source, MaxHostBytes, "install it as a package, or download it in host.run")
	case f.Content != nil:
		f.Bytes = []byte(*f.Content)
		if c.EncryptedTexts()[string(*f.Content)] {
			defaultMode = "0600"
		}
	}
	f.Mode = cmp.Or(f.Mode, defaultMode)
	if !fileMode.MatchString(f.Mode) {
		c.Fault(at("mode"), `%q is not a mode; write octal digits in quotes, such as "0644"`, f.Mode)
	} else if len(f.Mode) == 3 {
		f.Mode = "0" + f.Mode
	}
	f.Owner = cmp.Or(f.Owner, "root")
	if !fileOwner.MatchString(f.Owner) {
		c.Fault(at("owner"), "%q is not an owner; write USER or USER:GROUP", f.Owner)
	}
	for i, unit := range f.Restart {
		c.checkUnit(at("restart").Index(i), unit)
	}
}

// checkHosts checks each node's merged host section: its files against each other and against the rest of the stack.
func (cfg *Config) checkHosts(c *checker) {
	var all Size
	for _, n := range cfg.Nodes {
		host := cfg.HostOf(n)
		if host.Proxy != nil && cfg.installsGuestAgent(n) {
			c.Warn(n.at("address"), `"dhcp" has the VM install its guest agent at first boot, before host.proxy is set; `+
				"unless its image has the agent or its apt needs no proxy, give it a fixed address")
		}
		var size Size
		for _, name := range sorted.Keys(host.Files) {
			at := keyPath("host", "files", name)
			if _, isOwn := n.Host.Files[name]; isOwn {
				at = n.at("host", "files", name)
			}
			cfg.checkFileOnNode(c, at, name, host)
			size += Size(len(host.Files[name].Bytes))
		}
		for _, command := range host.Run {
			size += Size(len(command))
		}
		all += size
		if size > MaxHostBytes || all > maxAllHostBytes {
			c.Conflict("host", "the files and commands of %s are over %s, or those of all nodes over %s, and the state holds a copy for each node; "+
				"install large files as a package, or download them in host.run", n.Name, MaxHostBytes, maxAllHostBytes)
			return
		}
	}
}

func (cfg *Config) checkFileOnNode(c *checker, at path, name string, host Host) {
	if name == "/etc/rancher/k3s/registries.yaml" && cfg.K3s.Registries != nil {
		c.Conflict(at, "%s is also written from k3s.registries; keep one of the two", name)
	}
	for folder := slashpath.Dir(name); strings.HasPrefix(name, "/") && folder != "/"; folder = slashpath.Dir(folder) {
		if _, isFile := host.Files[folder]; isFile {
			c.Conflict(at, "%s is in %s, which is listed as a file; remove that entry, as folders are created as needed", name, folder)
		}
	}
}

// Credentials returns the texts of a node's host section that must not show in an error:
// those that are Pulumi secrets, and the files that other users may not read.
func (cfg *Config) Credentials(host Host) (texts []string) {
	for _, name := range sorted.Keys(host.Files) {
		file := host.Files[name]
		isPrivate := strings.ContainsAny(file.Mode[len(file.Mode)-1:], "0123")
		if isPrivate || cfg.encryptedTexts[string(file.Bytes)] {
			texts = append(texts, string(file.Bytes))
		}
	}
	for _, command := range host.Run {
		if cfg.encryptedTexts[string(command)] {
			texts = append(texts, string(command))
		}
	}
	return texts
}
