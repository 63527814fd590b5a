// Package installation reads a host's K3s installation, whoever installed it.
//
// A script reports the host's files, and this package works out from them which settings are in effect.
// Nearly any value may be a secret, so no error quotes one.
package installation

import (
	"cmp"
	"crypto/x509"
	_ "embed"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Source is bash that defines the function read_installation. That prints a line for Parse, and must run as root.
//
//go:embed read.sh
var Source string

// ResultName is the name under which the script reports, for a caller that collects results by itself and calls Decode.
const ResultName = "installation"

// DefaultDataDir is K3s's data directory unless data-dir is set.
const DefaultDataDir = "/var/lib/rancher/k3s"

// Datastore is where a server keeps the cluster's objects.
type Datastore string

// The datastores on a server's own disk. An agent has none, and nor has a server with an external one.
const (
	SQLite Datastore = "sqlite"
	Etcd   Datastore = "etcd"
)

// File is a file on the host, without trailing newlines. It is zero if the file does not exist.
type File struct {
	Path, Content string
	Modified      time.Time
}

// Installation is a host's K3s.
type Installation struct {
	// Unit is the active K3s unit, or else the first one found. It is zero on a host without K3s.
	Unit Unit
	// OtherUnits names the host's other K3s units.
	OtherUnits []string
	// Role is server or agent.
	Role string
	// Version is that of the k3s binary on disk.
	Version string
	// NodeName is the one in the kubelet's certificate, or else the one that K3s would take.
	NodeName         string
	DefaultInterface string

	// Settings are those that K3s would start with now.
	Settings Settings
	// ConfigFiles are config.yaml and its drop-ins, in the order in which K3s reads them.
	ConfigFiles []File
	Registries  File

	Datastore Datastore
	// DatabaseMiB and FreeMiB are the size of an SQLite database, and the free space on its filesystem.
	DatabaseMiB, FreeMiB int
	// CA is the certificate with which the host checks its servers.
	CA string
	// ServerToken and AgentToken are read from a server's token files.
	ServerToken, AgentToken, NodePassword string

	// Owner is the ID of the cluster that Keelson has claimed the host for, if any.
	Owner string
	// IsAdopting is set once Keelson has claimed the host, until it replaces the host's original settings.
	IsAdopting bool
	// Nodes is nil unless they were asked for, and the host's API has answered.
	Nodes []Node

	// dataDir is the folder that was read.
	dataDir string
}

// DataDir returns K3s's data directory, according to its settings.
func (i *Installation) DataDir() string {
	return cmp.Or(strings.TrimRight(i.Settings.Text("data-dir"), "/"), DefaultDataDir)
}

// Read calls ask, which runs read_installation with the given READ_DATA_DIR and decodes its report.
// The data directory is known only from the settings, so a host with a custom one is read twice.
func Read(ask func(dataDir string) (*Installation, error)) (*Installation, error) {
	found, err := ask("")
	if err != nil || found.DataDir() == found.dataDir {
		return found, err
	}
	return ask(found.DataDir())
}

// Parse finds the report in all that a script has printed.
func Parse(output string) (*Installation, error) {
	_, rest, _ := strings.Cut(output, "\nkeelson:"+ResultName+"=")
	report, _, _ := strings.Cut(rest, "\n")
	return Decode(strings.TrimSpace(report))
}

// report holds the script's fields by kind.
type report struct {
	facts map[string]string
	files map[string][]File
	units []Unit
}

func (r report) file(kind string) File { return append(r.files[kind], File{})[0] }

func splitReport(encoded string) (report, error) {
	r := report{facts: map[string]string{}, files: map[string][]File{}}
	text, _ := base64.StdEncoding.DecodeString(encoded) // A damaged report lacks its last field, which is checked below.
	for field := range slices.Chunk(strings.Split(string(text), "\x00"), 3) {
		if len(field) < 3 {
			break
		}
		kind, name, value := field[0], field[1], field[2]
		seconds, content, _ := strings.Cut(value, " ")
		epoch, _ := strconv.ParseInt(seconds, 10, 64) // Only files and starts have one.
		file := File{Path: name, Content: content, Modified: time.Unix(epoch, 0)}
		// A unit's fields follow its name.
		switch last := len(r.units) - 1; {
		case kind == "fact":
			r.facts[name] = value
		case kind == "unit":
			r.units = append(r.units, Unit{Name: name, IsActive: value == "active"})
		case kind == "started" && last >= 0:
			r.units[last].Started = file.Modified
		case kind == "unit-file" && last >= 0:
			r.units[last].Files = append(r.units[last].Files, file)
		case kind == "environment-file" && last >= 0:
			r.units[last].EnvironmentFiles = append(r.units[last].EnvironmentFiles, file)
		default:
			r.files[kind] = append(r.files[kind], file)
		}
	}
	if r.facts["complete"] == "" {
		return r, errors.New("its report of K3s is missing or was cut short")
	}
	return r, nil
}

// Decode takes the value of the script's result.
func Decode(encoded string) (*Installation, error) {
	r, err := splitReport(encoded)
	if err != nil {
		return nil, err
	}
	found := &Installation{
		Version:          r.facts["version"],
		DefaultInterface: r.facts["default-interface"],
		ConfigFiles:      slices.DeleteFunc(r.files["config-file"], isIgnoredByK3s),
		Registries:       r.file("registries"),
		Datastore:        Datastore(r.facts["datastore"]),
		CA:               r.file("ca").Content,
		ServerToken:      r.file("server-token").Content,
		AgentToken:       r.file("agent-token").Content,
		NodePassword:     strings.TrimSpace(r.file("node-password").Content),
		IsAdopting:       r.file("adopting").Path != "",
		dataDir:          r.facts["data-dir"],
	}
	found.Owner, _, _ = strings.Cut(r.file("owner").Content, " ")
	// Only an SQLite database has them.
	found.DatabaseMiB, _ = strconv.Atoi(r.facts["database-mib"])
	found.FreeMiB, _ = strconv.Atoi(r.facts["free-mib"])
	found.chooseUnit(r.units)

	var arguments []string
	found.Role, arguments = found.Unit.command()
	found.Settings, err = mergeSettings(found.Unit, found.ConfigFiles, arguments)
	if err != nil {
		return nil, err
	}
	found.NodeName = cmp.Or(nodeNameIn(r.file("kubelet-certificate")), strings.ToLower(cmp.Or(found.Settings.Text("node-name"), r.facts["hostname"])))
	found.Nodes, err = parseNodes(r.facts["nodes"])
	if err != nil {
		return nil, fmt.Errorf("reading the cluster's Nodes: %w", err)
	}
	return found, nil
}

func (i *Installation) chooseUnit(units []Unit) {
	if len(units) == 0 {
		return
	}
	i.Unit = units[max(0, slices.IndexFunc(units, func(u Unit) bool { return u.IsActive }))]
	for _, unit := range units {
		if unit.Name != i.Unit.Name {
			i.OtherUnits = append(i.OtherUnits, unit.Name)
		}
	}
}

func nodeNameIn(certificate File) string {
	block, _ := pem.Decode([]byte(certificate.Content))
	if block == nil {
		return ""
	}
	parsed, err := x509.ParseCertificate(block.Bytes)
	if err != nil {
		return ""
	}
	return strings.TrimPrefix(parsed.Subject.CommonName, "system:node:")
}
