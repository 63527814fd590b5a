package ocikey

import (
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"strings"
)

// Profile is a section of ~/.oci/config.
type Profile struct {
	Name string
	// File is where it was read from.
	File string

	Tenancy, User, Fingerprint, KeyFile string
}

// ReadProfile reads a profile from where Oracle's plugin would.
func ReadProfile(name string) (Profile, error) {
	home := pluginHome()
	file := filepath.Join(home, ".oci", "config")
	text, err := os.ReadFile(file)
	if err != nil {
		return Profile{}, err
	}
	settings := section(string(text), name)
	if settings == nil {
		return Profile{}, fmt.Errorf("%s has no profile [%s]", file, name)
	}
	profile := Profile{
		Name: name, File: file,
		Tenancy: settings["tenancy"], User: settings["user"], Fingerprint: settings["fingerprint"], KeyFile: settings["key_file"],
	}
	if rest, inHome := strings.CutPrefix(profile.KeyFile, "~/"); inHome {
		profile.KeyFile = filepath.Join(home, rest)
	}
	return profile, nil
}

// Check returns an error unless the profile is complete, and for the tenancy.
// With an incomplete profile, the plugin would silently use the user and tenancy of DEFAULT.
func (p Profile) Check(tenancy string) error {
	for _, setting := range []struct{ key, value string }{
		{"user", p.User}, {"fingerprint", p.Fingerprint}, {"tenancy", p.Tenancy}, {"key_file", p.KeyFile},
	} {
		if setting.value == "" {
			return fmt.Errorf("[%s] in %s has no %s", p.Name, p.File, setting.key)
		}
	}
	if p.Tenancy != tenancy {
		return fmt.Errorf("[%s] in %s is for the tenancy %s, not %s", p.Name, p.File, p.Tenancy, tenancy)
	}
	return nil
}

// pluginHome finds the home directory as Oracle's plugin does, which prefers the passwd entry to HOME.
func pluginHome() string {
	if home := os.Getenv("TF_HOME_OVERRIDE"); home != "" {
		return home
	}
	if current, err := user.Current(); err == nil {
		return current.HomeDir
	}
	return os.Getenv("HOME")
}

// section returns the settings of an INI section, or nil if it does not exist.
func section(text, name string) (settings map[string]string) {
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		switch key, value, isSetting := strings.Cut(line, "="); {
		case line == "["+name+"]":
			settings = map[string]string{}
		case settings == nil:
		case strings.HasPrefix(line, "["):
			return settings
		case isSetting:
			settings[strings.ToLower(strings.TrimSpace(key))] = strings.TrimSpace(value)
		}
	}
	return settings
}
