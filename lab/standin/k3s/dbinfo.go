package main

import (
	"encoding/json"
	"net/http"
	"net/netip"
	"time"
)

// dbInfo is the answer of /db/info.
type dbInfo struct {
	Members []dbMember `json:"members"`
}

type dbMember struct {
	ID         uint64   `json:"ID,omitempty"`
	Name       string   `json:"name,omitempty"`
	PeerURLs   []string `json:"peerURLs,omitempty"`
	ClientURLs []string `json:"clientURLs,omitempty"`
	IsLearner  bool     `json:"isLearner,omitempty"`
}

// newDBInfo reports HTTPS URLs, as K3s does, although the stand-in's etcd uses HTTP.
func newDBInfo(all []member) dbInfo {
	var info dbInfo
	for _, m := range all {
		shown := dbMember{ID: m.ID, Name: m.Name, PeerURLs: []string{"https://" + m.host() + ":2380"}, IsLearner: m.IsLearner}
		if m.Name != "" {
			shown.ClientURLs = []string{"https://" + m.host() + ":2379"}
		}
		info.Members = append(info.Members, shown)
	}
	return info
}

func (info dbInfo) members() []member {
	var all []member
	for _, m := range info.Members {
		all = append(all, member{ID: m.ID, Name: m.Name, PeerURLs: m.PeerURLs, IsLearner: m.IsLearner})
	}
	return all
}

func (s *server) serveDBInfo(w http.ResponseWriter, r *http.Request) {
	from, _ := netip.ParseAddrPort(r.RemoteAddr)
	if !from.Addr().IsLoopback() && !s.isServer(r) {
		sendError(w, http.StatusUnauthorized, "not authorized")
		return
	}
	all, err := listMembersWithQuorum()
	if err != nil {
		sendError(w, http.StatusInternalServerError, "failed to get etcd MemberList: "+err.Error())
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(newDBInfo(all))
}

// listMembersWithQuorum is linearizable, as the member list of K3s's etcd is. The lab's older etcd needs a read for that.
func listMembersWithQuorum() ([]member, error) {
	etcd := &client{http: &http.Client{Transport: localEtcd.http.Transport, Timeout: 2 * time.Second}, servers: localEtcd.servers}
	if err := etcd.call(http.MethodPost, "/v3/kv/range", object{"key": []byte("health")}, nil); err != nil {
		return nil, err
	}
	return listMembers(etcd)
}
