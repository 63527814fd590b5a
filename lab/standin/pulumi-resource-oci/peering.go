package main

import (
	"regexp"
	"slices"
	"strings"
)

type peeringGatewayArgs struct {
	inVCN
	PeerID string `json:"peerId,omitempty"`
}

type peeringGateway struct {
	peeringGatewayArgs
	PeeringStatus string `json:"peeringStatus"`
	// PeerVCN outlasts the peer: even a revoked gateway keeps two networks from being peered again.
	PeerVCN string `json:"labPeerVcn,omitempty"`
}

const (
	unconnected = "NEW"
	peered      = "PEERED"
	revoked     = "REVOKED"
)

var peeringGateways = kind[peeringGatewayArgs, peeringGateway]{
	replaces: []string{"vcnId", "peerId"},
	computed: []string{"peerId"},
	uses:     func(in peeringGatewayArgs) []string { return in.ids() },
	save: func(r *request, known *peeringGateway, in peeringGatewayArgs) (peeringGateway, error) {
		switch {
		case known != nil:
			current := get[peeringGateway](r.cloud, r.id)
			current.placed = in.placed
			return current, nil
		case in.PeerID == "":
			return peeringGateway{peeringGatewayArgs: in, PeeringStatus: unconnected}, nil
		}
		return r.connect(in)
	},
	remove: func(r *request, g peeringGateway) error {
		if peer := get[peeringGateway](r.cloud, g.PeerID); peer.PeerID == r.id {
			peer.PeeringStatus = revoked
			r.put(g.PeerID, peer)
		}
		return nil
	},
}

func (r *request) connect(in peeringGatewayArgs) (own peeringGateway, _ error) {
	peer := get[peeringGateway](r.cloud, in.PeerID)
	if !has[peeringGateway](r.cloud, in.PeerID) || !r.mayPeer(in.CompartmentID, r.Objects[in.PeerID].Tenancy, peer.CompartmentID) {
		return own, notFound(in.PeerID)
	}
	if peer.PeeringStatus != unconnected {
		return own, invalid("%s has been connected before", in.PeerID)
	}
	if get[vcn](r.cloud, in.VCNID).overlaps(get[vcn](r.cloud, peer.VCNID).CIDRBlocks...) {
		return own, invalid("the ranges of the two VCNs overlap")
	}
	for id, other := range all[peeringGateway](r.cloud) {
		if other.VCNID == in.VCNID && other.PeerVCN == peer.VCNID || other.VCNID == peer.VCNID && other.PeerVCN == in.VCNID {
			return own, invalid("%s has peered the two VCNs already", id)
		}
	}
	peer.PeerID, peer.PeeringStatus, peer.PeerVCN = r.id, peered, in.VCNID
	r.put(in.PeerID, peer)
	return peeringGateway{in, peered, peer.VCNID}, nil
}

// mayPeer holds both tenancies' policies against what Oracle's documentation asks of them.
// The caller counts as an administrator only in that they may write policies.
func (r *request) mayPeer(compartment, acceptor, peerCompartment string) bool {
	if acceptor == r.tenancyID || r.tenancy.MayPeer && r.oracle.tenancy(acceptor).MayPeer {
		return true
	}
	name, visitor := "group "+r.tenancy.Group.Name, "group "+r.tenancy.Group.ID+" of tenancy "+r.tenancyID
	return r.grants(r.tenancyID, compartment, "allow "+name+" to manage local-peering-from in HERE") &&
		r.grants(r.tenancyID, compartment, "endorse "+name+" to manage local-peering-to in tenancy "+acceptor) &&
		r.grants(r.tenancyID, compartment, "endorse "+name+" to associate local-peering-gateways in HERE with local-peering-gateways in tenancy "+acceptor) &&
		r.grants(acceptor, peerCompartment, "admit "+visitor+" to manage local-peering-to in HERE") &&
		r.grants(acceptor, peerCompartment, "admit "+visitor+" to associate local-peering-gateways in tenancy "+r.tenancyID+" with local-peering-gateways in HERE")
}

// grants looks for a statement whose HERE is the compartment or the whole tenancy.
func (c *cloud) grants(tenancy, compartment, statement string) bool {
	for id, p := range all[policy](c) {
		for _, place := range []string{"tenancy", "compartment id " + compartment} {
			if c.Objects[id].Tenancy == tenancy && slices.Contains(p.resolved(), strings.ToLower(strings.ReplaceAll(statement, "HERE", place))) {
				return true
			}
		}
	}
	return false
}

type policy struct {
	CompartmentID string   `json:"compartmentId"`
	Name          string   `json:"name"`
	Description   string   `json:"description"`
	Statements    []string `json:"statements"`
}

var (
	policyName = regexp.MustCompile(`^[\w.-]{1,100}$`)
	definition = regexp.MustCompile(`(?i)^define (tenancy|group) (\w+) as (ocid1\.\S+)$`)
	grant      = regexp.MustCompile(`(?i)^(allow|endorse|admit) group \S+ (of tenancy \S+ )?to (inspect|read|use|manage|associate) [a-z-]+ in (tenancy|compartment)\b`)
)

// resolved returns the grants in lower case, with each alias replaced by what it is defined as.
func (p policy) resolved() (grants []string) {
	var aliases []string
	for _, statement := range p.Statements {
		statement = strings.ToLower(statement)
		if match := definition.FindStringSubmatch(statement); match != nil {
			aliases = append(aliases, match[1]+" "+match[2]+" ", match[1]+" "+match[3]+" ")
		} else {
			grants = append(grants, strings.TrimSpace(strings.NewReplacer(aliases...).Replace(statement+" ")))
		}
	}
	return grants
}

var policies = kind[policy, policy]{
	replaces: []string{"compartmentId", "name"},
	uses:     func(in policy) []string { return []string{in.CompartmentID} },
	save: func(r *request, _ *policy, in policy) (policy, error) {
		if !policyName.MatchString(in.Name) || in.Description == "" || len(in.Statements) == 0 {
			return in, invalid("a policy needs statements, a description, and a name other than %q", in.Name)
		}
		for id, other := range all[policy](r.cloud) {
			if id != r.id && r.owns(id) && other.Name == in.Name {
				return in, conflict("the tenancy has a policy called %s", in.Name)
			}
		}
		granting := false
		for _, statement := range in.Statements {
			defines := definition.MatchString(statement)
			if defines && (granting || in.CompartmentID != r.tenancyID) {
				return in, invalid("%q must come first, in a policy of the root compartment", statement)
			}
			if granting = !defines; granting && !grant.MatchString(statement) {
				return in, invalid("%q is not a policy statement", statement)
			}
		}
		return in, nil
	},
}
