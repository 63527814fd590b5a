package main

import "cmp"

type localPeeringGateway struct {
	inVCN
	PeerID                string `json:"peerId,omitempty"`
	PeeringStatus         string `json:"peeringStatus"`
	IsCrossTenancyPeering bool   `json:"isCrossTenancyPeering"`
	// PeerVCN is not in the API. It stays after the peer is deleted, as even a revoked gateway keeps two VCNs from being peered again.
	PeerVCN string `json:"labPeerVcn,omitempty"`
}

const (
	unconnected = "NEW"
	peered      = "PEERED"
	revoked     = "REVOKED"
)

var peeringGateways = kind[localPeeringGateway]{
	path: coreAPI + "/localPeeringGateways", ready: available, ended: terminated,
	defaults: `{"peeringStatus": "NEW"}`,
	uses:     func(in localPeeringGateway) []string { return in.ids() },
	remove: func(r *request, g localPeeringGateway) error {
		if peer := get[localPeeringGateway](r.cloud, g.PeerID); peer.PeerID == g.ID {
			peer.PeeringStatus = revoked
			r.put(peer.ID, peer)
		}
		return nil
	},
}

var peeringRoutes = routes{"POST " + peeringGateways.path + "/{id}/actions/connect": connect}

func connect(r *request) (any, error) {
	var details struct {
		PeerID string `json:"peerId"`
	}
	own, err := find[localPeeringGateway](r, r.id)
	if err := cmp.Or(err, r.decode(&details)); err != nil {
		return nil, err
	}
	peer := get[localPeeringGateway](r.cloud, details.PeerID)
	if peer.ID == "" || !r.mayPeer(own.CompartmentID, r.Objects[peer.ID].Tenancy, peer.CompartmentID) {
		return nil, notFound(details.PeerID)
	}
	if own.PeeringStatus != unconnected || peer.PeeringStatus != unconnected {
		return nil, invalid("one of the gateways has been connected before")
	}
	if get[vcn](r.cloud, own.VCNID).overlaps(get[vcn](r.cloud, peer.VCNID).CIDRBlocks...) {
		return nil, invalid("the ranges of the two VCNs overlap")
	}
	for id, other := range all[localPeeringGateway](r.cloud) {
		if other.VCNID == own.VCNID && other.PeerVCN == peer.VCNID || other.VCNID == peer.VCNID && other.PeerVCN == own.VCNID {
			return nil, invalid("%s has peered the two VCNs already", id)
		}
	}
	r.link(own, peer)
	r.link(peer, own)
	return nil, nil
}

func (c *cloud) link(gateway, peer localPeeringGateway) {
	gateway.PeerID = peer.ID
	gateway.PeerVCN = peer.VCNID
	gateway.PeeringStatus = peered
	gateway.IsCrossTenancyPeering = c.Objects[gateway.ID].Tenancy != c.Objects[peer.ID].Tenancy
	c.put(gateway.ID, gateway)
}

// mayPeer checks that both tenancies have the policies that Oracle's documentation requires.
// The caller has no implicit rights, except to write policies.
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
