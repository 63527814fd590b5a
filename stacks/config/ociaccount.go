package config

import (
	"cmp"
	"fmt"
	"net/netip"
	"regexp"
	"strings"

	"github.com/keelson/keelson/internal/ocikey"
	"github.com/keelson/keelson/internal/sorted"
)

// OCIAccount is a tenancy, with its credentials and its network.
type OCIAccount struct {
	// TenancyID is the tenancy's OCID. Required.
	TenancyID string `json:"tenancyId"`
	// CompartmentID is the OCID of an existing compartment for everything but the policies. Default: the root compartment.
	CompartmentID string `json:"compartmentId"`
	// Profile is the profile in ~/.oci/config to log in with. Default: DEFAULT.
	Profile string `json:"profile"`
	// APIKey holds credentials to use instead of a profile, as on a CI runner.
	APIKey *OCIAPIKey `json:"apiKey"`
	// CIDR is the address range of the account's network. Required. Without subnetId, changing it replaces the account's nodes, and needs
	// k3s.restore if one of them is a server.
	CIDR netip.Prefix `json:"cidr"`
	// SubnetID is the OCID of an existing public subnet inside cidr, to use instead of a new network. Keelson never changes or deletes it, and
	// existing hosts in cidr may join the cluster. With two accounts, both need one, and you must have peered their networks. Changing it
	// replaces the nodes that Keelson has created in the account.
	SubnetID string `json:"subnetId"`
	// Group is an IAM group that contains the account's user. With two tenancies, the requestor of the peering needs it.
	Group *OCIGroup `json:"group"`
	// Allowance is how much the tenancy may use before a preview warns. Default: Oracle's Always Free limits.
	Allowance OCIAllowance `json:"allowance"`

	// hasSubnet also counts a subnetId that is encrypted.
	hasSubnet bool
}

// OCIAPIKey is a user's API signing key.
type OCIAPIKey struct {
	// UserID is the user's OCID. Required.
	UserID string `json:"userId"`
	// PrivateKey is the RSA key in PEM form, without a passphrase. Required.
	PrivateKey Secret `json:"privateKey"`
	// Fingerprint is the one that Oracle shows for the key. Default: computed from the key.
	Fingerprint string `json:"fingerprint"`
}

// OCIGroup is an IAM group.
type OCIGroup struct {
	// Name is the group's name; outside the Default identity domain, DOMAIN/NAME. Required.
	Name string `json:"name"`
	// ID is the group's OCID. Required.
	ID string `json:"id"`
}

var (
	profileName = regexp.MustCompile(`^[\w.@+-]+$`)
	groupName   = regexp.MustCompile(`^[\w.-]+(/[\w.-]+)?$`)
)

func (o *OCI) checkAccounts(c *checker, section path) {
	c.require(section, len(o.Accounts) > 0, "describe at least one tenancy")
	if len(o.Accounts) > 2 {
		c.Conflict(section, "%d accounts are too many; describe one, or two that are peered", len(o.Accounts))
	}
	users := map[string]string{}
	for _, name := range sorted.Keys(o.Accounts) {
		account, at := o.Accounts[name], section.Key(name)
		c.checkName(at, name, maxLabelLength)
		account.check(c, at)
		o.Accounts[name] = account

		other, shared := users[account.Profile]
		if shared && account.Profile != "" && account.TenancyID != o.Accounts[other].TenancyID {
			c.Fault(at.Key("profile"), "%q is also the profile of %s, which is another tenancy; give each its own profile or apiKey", account.Profile, other)
		}
		users[account.Profile] = name
	}
}

func (a *OCIAccount) check(c *checker, at path) {
	c.require(at.Key("tenancyId"), a.TenancyID != "", "give the tenancy's OCID")
	c.checkOCID(at.Key("tenancyId"), a.TenancyID, "tenancy")
	if a.CompartmentID != a.TenancyID {
		c.checkOCID(at.Key("compartmentId"), a.CompartmentID, "compartment")
	}
	if c.require(at.Key("cidr"), a.CIDR.IsValid(), "give the range of its network, such as 10.0.0.0/16") {
		c.checkPrefixLength(at.Key("cidr"), a.CIDR, 16, 29)
		if !a.CIDR.Addr().IsGlobalUnicast() {
			c.Fault(at.Key("cidr"), "%s is a range that Oracle reserves; use a private one, such as 10.0.0.0/16", a.CIDR)
		}
	}
	a.hasSubnet = c.Given(at.Key("subnetId"), a.SubnetID != "")
	c.checkOCID(at.Key("subnetId"), a.SubnetID, "subnet")
	switch {
	case a.APIKey != nil:
		c.refuse(at.Key("profile"), a.Profile != "", "cannot be used beside apiKey")
		a.APIKey.check(c, at.Key("apiKey"))
	case !c.IsUnknown(at.Key("apiKey")) && !c.IsUnknown(at.Key("profile")):
		a.Profile = cmp.Or(a.Profile, "DEFAULT")
		if !profileName.MatchString(a.Profile) {
			c.Fault(at.Key("profile"), "%q is not a profile; write the name of a section of ~/.oci/config, without brackets", a.Profile)
		}
	}
	if group := a.Group; group != nil {
		at := at.Key("group")
		c.require(at.Key("name"), group.Name != "", "name the group, such as Administrators")
		if !groupName.MatchString(group.Name) {
			c.Fault(at.Key("name"), "%q cannot go into a policy; use a group whose name has only letters, digits, '.', '_' and '-'", group.Name)
		}
		c.require(at.Key("id"), group.ID != "", "give the group's OCID")
		c.checkOCID(at.Key("id"), group.ID, "group")
	}
	a.Allowance.check(c, at.Key("allowance"))
}

func (k *OCIAPIKey) check(c *checker, at path) {
	c.require(at.Key("userId"), k.UserID != "", "give the OCID of the user whose key it is")
	c.checkOCID(at.Key("userId"), k.UserID, "user")
	keyAt := at.Key("privateKey")
	remedy := fmt.Sprintf("store it with: pulumi config set --secret --path '%s' < KEY_FILE", keyAt)
	if !c.require(keyAt, k.PrivateKey != "", remedy) {
		return
	}
	fingerprint, isKey := ocikey.Fingerprint(string(k.PrivateKey))
	if !isKey {
		c.Fault(keyAt, "is not an RSA key in PEM form without a passphrase; download an API key from Oracle's console, and %s", remedy)
		return
	}
	if k.Fingerprint != "" && !strings.EqualFold(k.Fingerprint, fingerprint) {
		c.Fault(at.Key("fingerprint"), "%q belongs to another key, as privateKey has %s; store the matching key, or remove this key", k.Fingerprint, fingerprint)
	}
	k.Fingerprint = fingerprint
}

func (o *OCI) chooseAccount(c *checker, at path, account *string) {
	names := sorted.Keys(o.Accounts)
	if *account == "" && len(names) == 1 {
		*account = names[0]
	}
	if len(names) > 0 && c.require(at, *account != "", "say which account owns it") {
		c.checkReference(at, *account, "an account", names)
	}
}
