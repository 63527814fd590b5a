package oci

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/internal/ocikey"
	"github.com/keelson/keelson/providers/oci"
	"github.com/keelson/keelson/providers/oci/core"
	"github.com/keelson/keelson/providers/oci/identity"
)

// Account is a tenancy, a login there, and its network.
type Account struct {
	Name      string
	TenancyID string
	// CompartmentID defaults to the tenancy's root compartment.
	CompartmentID string
	// Profile names a section of ~/.oci/config, and defaults to DEFAULT. It is ignored if APIKey is set.
	Profile string
	APIKey  *APIKey
	// CIDR is the range of the network. A change replaces the network, and the instances and balancers in it.
	CIDR netip.Prefix
	// SubnetID names an existing public subnet inside CIDR. The fleet then creates no network, and changes nothing in that one.
	// With two accounts, either both have a SubnetID or neither, and the user has already peered the networks.
	SubnetID string
}

// APIKey is a user's API signing key.
type APIKey struct {
	UserID, Fingerprint string
	// PrivateKey is in PEM form, without a passphrase.
	PrivateKey pulumi.StringInput
}

// account is an Account and what has been found or registered in it so far.
type account struct {
	Account
	// resourceName is the Pulumi name of the resources that exist once for each account, such as its VCN.
	resourceName string
	compartment  pulumi.String
	provider     *oci.Provider
	options      pulumi.ResourceOption

	domains []identity.GetAvailabilityDomainsAvailabilityDomain
	// images holds the newest image for each shape.
	images map[string]string

	// existing is nil where the fleet creates the network.
	existing            *existingSubnet
	networkID, subnetID pulumi.StringInput
	routes              []core.RouteTableRouteRuleArgs
	// groupIDs holds the security groups that its instances and balancers join.
	groupIDs pulumi.StringArray
}

func (b *builder) logIn() error {
	for _, given := range b.args.Accounts {
		given.Profile = cmp.Or(given.Profile, "DEFAULT")
		provider, err := oci.NewProvider(b.ctx, b.name+"-"+given.Name, given.credentials(b.args.Region), pulumi.Parent(b.fleet))
		if err != nil {
			return fmt.Errorf("registering the provider of account %s: %w", given.Name, err)
		}
		found, err := identity.GetAvailabilityDomains(b.ctx,
			&identity.GetAvailabilityDomainsArgs{CompartmentId: given.TenancyID}, pulumi.Provider(provider))
		if err == nil && len(found.AvailabilityDomains) == 0 {
			// The plugin turns Oracle's "not authorized or not found" into an empty list.
			err = errors.New("the login may not list the tenancy's availability domains")
		}
		if err != nil {
			return fmt.Errorf("cannot log in to account %s; %s: %w", given.Name, given.loginAdvice(b.args.Region), err)
		}
		b.accounts = append(b.accounts, &account{
			Account:      given,
			resourceName: b.name + "-" + given.Name,
			compartment:  pulumi.String(cmp.Or(given.CompartmentID, given.TenancyID)),
			provider:     provider,
			options:      pulumi.Composite(pulumi.Parent(b.fleet), pulumi.Provider(provider)),
			domains:      found.AvailabilityDomains,
			images:       map[string]string{},
		})
	}
	return nil
}

// credentials always names the tenancy, so that a user from the environment cannot log in to a different one.
// A profile ignores that and uses its own tenancy. If that is the wrong one, logIn finds no availability domain and fails.
func (a Account) credentials(region string) oci.ProviderArgs {
	args := oci.ProviderArgs{Auth: pulumi.String("ApiKey"), Region: pulumi.String(region), TenancyOcid: pulumi.String(a.TenancyID)}
	if key := a.APIKey; key != nil {
		args.UserOcid, args.Fingerprint, args.PrivateKey = pulumi.String(key.UserID), pulumi.String(key.Fingerprint), key.PrivateKey
	} else {
		args.ConfigFileProfile = pulumi.String(a.Profile)
	}
	return args
}

func (a Account) loginAdvice(region string) string {
	expectedUser := fmt.Sprintf("a user of %s, and that this tenancy subscribes to %s", a.TenancyID, region)
	if a.APIKey != nil {
		return fmt.Sprintf("check that the API key %s has been uploaded for %s", a.APIKey.Fingerprint, expectedUser)
	}
	if ambient := ambientCredentials(); ambient != nil {
		return fmt.Sprintf("the environment overrides the profile %s, so unset %s", a.Profile, strings.Join(ambient, " and "))
	}
	if profile, err := ocikey.ReadProfile(a.Profile); err == nil {
		if fault := profile.Check(a.TenancyID); fault != nil {
			return fmt.Sprintf("%v, so copy the profile from that tenancy's console", fault)
		}
	}
	return fmt.Sprintf("check that [%s] in ~/.oci/config gives the user, fingerprint, tenancy and key_file of %s", a.Profile, expectedUser)
}

// ambientCredentials lists the variables that are set, and that the plugin prefers to any profile.
func ambientCredentials() (names []string) {
	for _, setting := range []string{"user_ocid", "fingerprint", "private_key", "private_key_path", "private_key_password"} {
		for _, name := range []string{"TF_VAR_" + setting, "OCI_" + strings.ToUpper(setting)} {
			if os.Getenv(name) != "" {
				names = append(names, name)
			}
		}
	}
	return names
}
