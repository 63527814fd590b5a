// Package libvirturi parses the libvirt connection URIs that Keelson supports, and connects to them.
package libvirturi

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
)

// URI locates a system libvirt daemon. Empty fields are left to the defaults and to the operator's SSH config.
type URI struct {
	// Host is empty for the local daemon.
	Host, Port, User string
	// Socket is the daemon's socket on its own machine.
	Socket string
	// KeyFile and KnownHosts are files on the operator's machine.
	KeyFile, KnownHosts string
}

// Parse reads a URI. Its errors are worded to follow the URI in a sentence.
func Parse(text string) (URI, error) {
	errForm := errors.New("is not supported; write qemu:///system or qemu+ssh://[user@]host[:port]/system")
	parsed, err := url.Parse(text)
	if err != nil || strings.TrimSuffix(parsed.Path, "/") != "/system" {
		return URI{}, errForm
	}
	uri := URI{Host: parsed.Hostname(), Port: parsed.Port(), User: parsed.User.Username()}
	isLocal := (parsed.Scheme == "qemu" || parsed.Scheme == "qemu+unix") && parsed.Host == "" && parsed.User == nil
	// A leading dash would make ssh read the host as an option.
	isSSH := parsed.Scheme == "qemu+ssh" && uri.Host != "" && !strings.HasPrefix(uri.Host, "-")
	if !isLocal && !isSSH {
		return URI{}, errForm
	}
	if _, hasPassword := parsed.User.Password(); hasPassword {
		return URI{}, errors.New("holds a password; log in with a key")
	}

	options := map[string]*string{"socket": &uri.Socket, "keyfile": &uri.KeyFile, "known_hosts": &uri.KnownHosts}
	query, err := url.ParseQuery(parsed.RawQuery)
	if err != nil {
		return URI{}, errors.New("has options that cannot be read; write them as ?name=value&name=value")
	}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		option, known := options[name]
		if !known {
			return URI{}, fmt.Errorf("has the option %q; use only socket, keyfile and known_hosts, and put the rest in your SSH config", name)
		}
		if isLocal && name != "socket" {
			return URI{}, fmt.Errorf("has the option %q, which only qemu+ssh uses; remove it", name)
		}
		*option = query.Get(name)
	}
	return uri, nil
}
