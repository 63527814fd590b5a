package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/keelson/keelson/lab/internal/world"
)

type settings struct {
	Auth              string `json:"auth"`
	Region            string `json:"region"`
	TenancyOCID       string `json:"tenancyOcid"`
	UserOCID          string `json:"userOcid"`
	Fingerprint       string `json:"fingerprint"`
	PrivateKey        string `json:"privateKey"`
	PrivateKeyPath    string `json:"privateKeyPath"`
	ConfigFileProfile string `json:"configFileProfile"`
}

// client is one configured provider.
type client struct {
	oracle *oracle
	given  settings
}

// caller is whoever has signed a request.
type caller struct {
	tenancyID string
	tenancy   world.Tenancy
}

var errNotAuthenticated = errors.New("401-NotAuthenticated, the request's signature names no key of a user of that tenancy in that region")

// logIn takes each setting on its own from the first place that has it, as the real plugin does:
// the provider's inputs, the environment, the named profile, the profile DEFAULT.
func (c client) logIn() (caller, error) {
	setting := func(given, name string) string {
		return cmp.Or(given, os.Getenv("TF_VAR_"+name), os.Getenv("OCI_"+strings.ToUpper(name)))
	}
	if auth := cmp.Or(setting(c.given.Auth, "auth"), "ApiKey"); !strings.EqualFold(auth, "ApiKey") {
		return caller{}, fmt.Errorf("the lab has nothing that stands for the login method %s", auth)
	}
	profiles, named := c.oracle.profiles(), setting(c.given.ConfigFileProfile, "config_file_profile")
	if named != "" && profiles[named] == nil {
		return caller{}, fmt.Errorf("the configuration file has no profile %s", named)
	}
	field := func(given, name, key string) string {
		return cmp.Or(setting(given, name), profiles[named][key], profiles["DEFAULT"][key])
	}
	keyFile, _ := os.ReadFile(field(c.given.PrivateKeyPath, "private_key_path", "key_file"))
	signedBy := world.Fingerprint(cmp.Or(setting(c.given.PrivateKey, "private_key"), string(keyFile)))

	id := field(c.given.TenancyOCID, "tenancy_ocid", "tenancy")
	tenancy := c.oracle.tenancy(id)
	if signedBy == "" || signedBy != field(c.given.Fingerprint, "fingerprint", "fingerprint") ||
		signedBy != tenancy.Keys[field(c.given.UserOCID, "user_ocid", "user")] || tenancy.Region != field(c.given.Region, "region", "region") {
		return caller{}, errNotAuthenticated
	}
	return caller{id, tenancy}, nil
}

// tenancy returns an empty one for an unknown ID.
func (o *oracle) tenancy(id string) (tenancy world.Tenancy) {
	saved, _ := os.ReadFile(o.world.TenancyFile(id))
	_ = json.Unmarshal(saved, &tenancy)
	return tenancy
}

func (o *oracle) profiles() map[string]map[string]string {
	text, _ := os.ReadFile(o.world.Path("home", ".oci", "config"))
	profiles, current := map[string]map[string]string{}, map[string]string{}
	for line := range strings.Lines(string(text)) {
		if key, value, isSetting := strings.Cut(line, "="); isSetting {
			current[strings.TrimSpace(key)] = strings.TrimSpace(value)
		} else if strings.HasPrefix(line, "[") {
			current = map[string]string{}
			profiles[strings.Trim(line, "[] \n")] = current
		}
	}
	return profiles
}
