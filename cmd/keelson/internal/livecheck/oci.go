package livecheck

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"github.com/keelson/keelson/cmd/keelson/internal/checklist"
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
		} else if err := checkProfile(profile, account.TenancyID); err != nil {
			result = result.Fail(err.Error(), "Copy the profile from Oracle's console (your user, API keys), or give the account an apiKey.")
		} else {
			result = result.OK("the profile " + profile + " is complete, and for this tenancy")
		}
		results = append(results, result)
	}
	return results
}

func checkProfile(name, tenancy string) error {
	profile, err := ocikey.ReadProfile(name)
	if err != nil {
		return err
	}
	if err := profile.Check(tenancy); err != nil {
		return err
	}
	return checkAPIKey(profile.KeyFile, profile.Fingerprint)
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
