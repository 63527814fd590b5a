package oci

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/providers/oci/core"
	"github.com/keelson/keelson/providers/oci/identity"
)

// Peering says how two accounts' networks are joined.
type Peering struct {
	// Requestor names the account that requests the peering. Default: the first.
	Requestor string
	// Group is a group that the requestor's user belongs to. Two tenancies need it, unless PoliciesExist is set.
	Group Group
	// PoliciesExist says that the tenancies already allow the peering, so the fleet writes no policies.
	PoliciesExist bool
	// Disconnected removes the gateways and their routes. A broken peering must be removed before a new one can be created.
	Disconnected bool
}

// Group is an IAM group.
type Group struct {
	Name, ID string
}

func (b *builder) addPeering() error {
	if len(b.accounts) < 2 || b.accounts[0].existing != nil {
		return nil
	}
	requestor, err := b.account(cmp.Or(b.args.Peering.Requestor, b.accounts[0].Name))
	if err != nil {
		return fmt.Errorf("peering: %w", err)
	}
	acceptor := b.accounts[0]
	if acceptor == requestor {
		acceptor = b.accounts[1]
	}
	policies, err := b.addPolicies(requestor, acceptor)
	if err != nil || b.args.Peering.Disconnected {
		return err
	}
	// The accepting end names no peer: that would be a cycle.
	accepting, err := b.addGateway(acceptor, requestor, nil)
	if err != nil {
		return err
	}
	_, err = b.addGateway(requestor, acceptor, accepting.ID(), pulumi.DependsOn(policies))
	return err
}

func (b *builder) addGateway(a, peer *account, peerGateway pulumi.StringInput, opts ...pulumi.ResourceOption) (*core.LocalPeeringGateway, error) {
	// A gateway can be connected only once, so a new network on either side needs a new pair. The new pair is created
	// before the old one is deleted, because Oracle refuses to delete a gateway while a route points at it.
	gateway, err := core.NewLocalPeeringGateway(b.ctx, a.resourceName, core.LocalPeeringGatewayArgs{
		CompartmentId: a.compartment,
		DisplayName:   b.displayName(a.Name + "-to-" + peer.Name),
		VcnId:         a.networkID,
		PeerId:        peerGateway,
	}, append(opts, a.options, pulumi.ReplacementTrigger(peer.networkID))...)
	if err != nil {
		return nil, fmt.Errorf("registering the peering gateway of account %s: %w", a.Name, err)
	}
	a.route(peer.CIDR, gateway)
	return gateway, nil
}

func (b *builder) addPolicies(requestor, acceptor *account) ([]pulumi.Resource, error) {
	group := b.args.Peering.Group
	if b.args.Peering.PoliciesExist || requestor.TenancyID == acceptor.TenancyID {
		return nil, nil
	}
	if group.Name == "" || group.ID == "" {
		return nil, errors.New("peering two tenancies needs the name and ID of the requestor's group")
	}
	admission, err := b.addPolicy(acceptor, []string{
		"Define tenancy Requestor as " + requestor.TenancyID,
		"Define group RequestorGroup as " + group.ID,
		"Admit group RequestorGroup of tenancy Requestor to manage local-peering-to in " + acceptor.scope(),
		"Admit group RequestorGroup of tenancy Requestor to associate local-peering-gateways in tenancy Requestor " +
			"with local-peering-gateways in " + acceptor.scope(),
	})
	if err != nil {
		return nil, err
	}
	// A new policy takes a while to take effect, and a plugin retries a denied request only if it has just written a policy itself.
	// The requestor's plugin is the one that connects the gateways, so its policy is written last.
	endorsement, err := b.addPolicy(requestor, []string{
		"Define tenancy Acceptor as " + acceptor.TenancyID,
		"Allow group " + group.Name + " to manage local-peering-from in " + requestor.scope(),
		"Endorse group " + group.Name + " to manage local-peering-to in tenancy Acceptor",
		"Endorse group " + group.Name + " to associate local-peering-gateways in " + requestor.scope() +
			" with local-peering-gateways in tenancy Acceptor",
	}, pulumi.DependsOn([]pulumi.Resource{admission}))
	return []pulumi.Resource{admission, endorsement}, err
}

func (b *builder) addPolicy(a *account, statements []string, opts ...pulumi.ResourceOption) (*identity.Policy, error) {
	policy, err := identity.NewPolicy(b.ctx, a.resourceName, identity.PolicyArgs{
		CompartmentId: pulumi.String(a.TenancyID),                                 // Only the root compartment may name other tenancies.
		Name:          pulumi.String(fmt.Sprintf("%.92s-peering", b.args.Prefix)), // A name holds 100 characters.
		Description:   pulumi.String("Lets the two networks of " + b.args.Prefix + " peer"),
		Statements:    pulumi.ToStringArray(statements),
	}, append(opts, a.options)...)
	if err != nil {
		return nil, fmt.Errorf("registering the peering policy of account %s: %w", a.Name, err)
	}
	return policy, nil
}

// scope names the account's compartment in a policy.
func (a *account) scope() string {
	if string(a.compartment) == a.TenancyID {
		return "tenancy"
	}
	return "compartment id " + string(a.compartment)
}
