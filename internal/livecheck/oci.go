package livecheck

import (
	"cmp"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"strings"

	"github.com/keelson/keelson/internal/checklist"
	"github.com/keelson/keelson/internal/ocikey"
	"github.com/keelson/keelson/internal/sorted"
	"github.com/keelson/keelson/stacks/config"
)

// checkOCI calls no API: the first thing that a preview does is to log in to each account.
func checkOCI(cfg *config.Config) (results checklist.List) {
	if cfg.OCI == nil {
		return nil
	}
	for _, name := range sorted.Keys(cfg.OCI.Accounts) {
		result, account := checklist.Of("credentials", "oci "+name), cfg.OCI.Accounts[name]
		profile := cmp.Or(account.Profile, "DEFAULT")
		if account.APIKey != nil {
			result = result.OK("the stack file has the key " + account.APIKey.Fingerprint)
		} else if err := checkProfile(ociHome(), profile, account.TenancyID); err != nil {
			result = result.Fail(err.Error(), "Copy the profile from Oracle's console (your user, API keys), or give the account an apiKey.")
		} else {
			result = result.OK("the profile " + profile + " is complete, and for this tenancy")
		}
		results = append(results, result)
	}
	return results
}

// ociHome is where Oracle's plugin looks, which is not always HOME.
func ociHome() string {
	if home := os.Getenv("TF_HOME_OVERRIDE"); home != "" {
		return home
	}
	if current, err := user.Current(); err == nil {
		return current.HomeDir
	}
	return os.Getenv("HOME")
}

func checkProfile(home, name, tenancy string) error {
	file := filepath.Join(home, ".oci", "config")
	text, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	profile := readProfile(string(text), name)
	if profile == nil {
		return fmt.Errorf("%s has no profile [%s]", file, name)
	}
	// The plugin would fill a gap from DEFAULT, and so mix two accounts.
	for _, key := range []string{"user", "fingerprint", "key_file"} {
		if profile[key] == "" {
			return fmt.Errorf("[%s] in %s has no %s", name, file, key)
		}
	}
	if given := profile["tenancy"]; given != "" && given != tenancy {
		return fmt.Errorf("[%s] in %s is for the tenancy %s, not %s", name, file, given, tenancy)
	}
	keyFile := profile["key_file"]
	if rest, inHome := strings.CutPrefix(keyFile, "~/"); inHome {
		keyFile = filepath.Join(home, rest)
	}
	return checkAPIKey(keyFile, profile["fingerprint"])
}

// readProfile returns nil for a profile that is not there.
func readProfile(text, name string) (profile map[string]string) {
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		switch key, value, isSetting := strings.Cut(line, "="); {
		case line == "["+name+"]":
			profile = map[string]string{}
		case profile == nil:
		case strings.HasPrefix(line, "["):
			return profile
		case isSetting:
			profile[strings.ToLower(strings.TrimSpace(key))] = strings.TrimSpace(value)
		}
	}
	return profile
}

func checkAPIKey(file, fingerprint string) error {
	text, err := os.ReadFile(file)
	if err != nil || strings.Contains(string(text), "ENCRYPTED") {
		return err // A key with a passphrase is left to the plugin.
	}
	actual, isKey := ocikey.Fingerprint(string(text))
	if !isKey {
		return fmt.Errorf("%s is not an RSA private key in PEM form", file)
	}
	if !strings.EqualFold(actual, fingerprint) {
		return fmt.Errorf("%s has the fingerprint %s, not the profile's %s", file, actual, fingerprint)
	}
	return nil
}
