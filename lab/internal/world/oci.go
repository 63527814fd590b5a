package world

import (
	"cmp"
	"context"
	"crypto/md5"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"

	"github.com/keelson/keelson/lab/internal/run"
	"github.com/keelson/keelson/lab/internal/stackfile"
	"github.com/keelson/keelson/stacks/config"
)

// outsider is the network namespace of a machine on the internet that is not in oci.adminCidrs.
const outsider = "outside"

var outsiderAddress = netip.MustParseAddr("198.18.1.9")

// Tenancy is what an Oracle Cloud tenancy holds before any stack runs in it.
type Tenancy struct {
	Region string
	// Keys maps each user to their public API key, in DER form.
	Keys map[string][]byte
	// Group holds all of the users.
	Group        config.OCIGroup
	Compartments []string
	// MayPeer says that its administrator has already written the peering policies.
	MayPeer bool
}

// TenancyFile holds a Tenancy as JSON. It stays when its account leaves the stack file.
func (w *World) TenancyFile(id string) string { return w.Path("oci", id+".json") }

// redirectOCI replaces each apiKey with the lab's own key, and each encrypted OCID with a made-up one.
func (w *World) redirectOCI(file *stackfile.File, cfg *config.Config) {
	if cfg.OCI == nil {
		return
	}
	for name, account := range cfg.OCI.Accounts {
		at := fmt.Sprintf("oci.accounts[%q].", name)
		ids := map[string]string{"tenancyId": "tenancy", "compartmentId": "compartment", "subnetId": "subnet"}
		if account.Group != nil {
			ids["group.id"] = "group"
		}
		if account.APIKey != nil {
			ids["apiKey.userId"] = "user"
			key, _ := w.apiKey(name) // If this fails, validation reports the missing key.
			file.Set(at+"apiKey.privateKey", &madeUpSecret{value: key})
			file.Set(at+"apiKey.fingerprint", nil)
		}
		for key, kind := range ids {
			if stackfile.IsEncrypted(file.Get(at + key)) {
				file.Set(at+key, madeUpOCID(kind, name))
			}
		}
	}
}

func madeUpOCID(kind, account string) string { return fmt.Sprintf("ocid1.%s.oc1..%x", kind, account) }

func (w *World) apiKeyFile(account string) string { return w.Path("home", ".oci", account+".pem") }

// apiKey returns an account's key in PEM form, and makes it if need be.
func (w *World) apiKey(account string) (string, error) {
	if text, err := os.ReadFile(w.apiKeyFile(account)); err == nil {
		return string(text), nil
	}
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return "", err
	}
	text := string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}))
	return text, run.WriteFile(w.apiKeyFile(account), text, 0o600)
}

// publicKeyDER returns the public key, in DER form, of a key that apiKey has made.
func publicKeyDER(key string) ([]byte, error) {
	block, _ := pem.Decode([]byte(key))
	if block == nil {
		return nil, errors.New("the lab's API key is not in PEM form")
	}
	private, err := x509.ParsePKCS1PrivateKey(block.Bytes)
	if err != nil {
		return nil, err
	}
	return x509.MarshalPKIXPublicKey(private.Public())
}

// Fingerprint returns Oracle's name for a public key in DER form.
func Fingerprint(public []byte) string {
	return strings.ReplaceAll(fmt.Sprintf("% x", md5.Sum(public)), " ", ":")
}

// prepareOCI creates each account's tenancy and CLI profile, and starts the simulator.
func (w *World) prepareOCI(cfg *config.Config) error {
	if cfg.OCI == nil {
		return nil
	}
	for name, account := range cfg.OCI.Accounts {
		key, err := w.apiKey(name)
		if err != nil {
			return err
		}
		public, err := publicKeyDER(key)
		if err != nil {
			return err
		}
		user := madeUpOCID("user", name)
		if account.APIKey != nil {
			user = account.APIKey.UserID
		} else if err := w.addProfile(name, account, user, Fingerprint(public)); err != nil {
			return err
		}

		tenancy := Tenancy{Keys: map[string][]byte{}}
		if saved, err := os.ReadFile(w.TenancyFile(account.TenancyID)); err == nil {
			_ = json.Unmarshal(saved, &tenancy)
		}
		tenancy.Region, tenancy.MayPeer, tenancy.Keys[user] = cfg.OCI.Region, cfg.OCI.Peering.PoliciesExist, public
		tenancy.Group = *cmp.Or(account.Group, &tenancy.Group)
		tenancy.Compartments = slices.Compact(slices.Sorted(slices.Values(append(tenancy.Compartments, cmp.Or(account.CompartmentID, account.TenancyID)))))
		saved, err := json.Marshal(tenancy)
		if err := cmp.Or(err, run.WriteFile(w.TenancyFile(account.TenancyID), string(saved), 0o600)); err != nil {
			return err
		}
	}
	if err := w.startOracle(context.Background(), cfg.OCI.Region); err != nil {
		return err
	}
	return w.createExistingInOCI(context.Background(), cfg)
}

// addProfile never overwrites a profile, so that tests can corrupt it.
func (w *World) addProfile(name string, account config.OCIAccount, user, fingerprint string) error {
	file, heading := w.Path("home", ".oci", "config"), "["+account.Profile+"]\n"
	profiles, _ := os.ReadFile(file)
	if strings.Contains(string(profiles), heading) {
		return nil
	}
	return run.WriteFile(file, fmt.Sprintf("%s%suser=%s\nfingerprint=%s\nkey_file=%s\ntenancy=%s\n\n",
		profiles, heading, user, fingerprint, w.apiKeyFile(name), account.TenancyID), 0o600)
}

// bootOCI gives the operator a source address in the first of oci.adminCidrs, and adds a client outside those ranges.
func (w *World) bootOCI(ctx context.Context, cfg *config.Config) error {
	if cfg.OCI == nil {
		return nil
	}
	rules := []string{"add table ip operator", "flush table ip operator", "add chain ip operator out { type nat hook postrouting priority 100; }"}
	if admin := cfg.OCI.AdminCIDRs[0]; !admin.Contains(uplinks.Addr()) {
		source := admin.Addr()
		if !admin.IsSingleIP() {
			source = source.Next()
		}
		rules = append(rules, fmt.Sprintf(`add rule ip operator out oifname "vcn-*" iifname != "vcn-*" ip saddr != %s snat to %s`, outsiderAddress, source))
	}
	return errors.Join(batch(ctx, rules, "nft", "-f", "-"), serviceLAN.plug(ctx, outsider, outsiderAddress))
}
