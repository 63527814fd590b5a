package main

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

const (
	learnerInterval = 15 * time.Second
	learnerMaxStall = 5 * time.Minute
)

var errLastVoter = errors.New("etcdserver: re-configuration failed due to not enough started members")

// The stand-in's etcd speaks plain HTTP.
func etcdURL(host string) string { return "http://" + host + ":2379" }

func peerURLOf(host string) string { return "http://" + host + ":2380" }

var localEtcd = newClient(nil, nil, etcdURL("127.0.0.1"))

// member is one of etcd's. A learner has no name until it has started.
type member struct {
	ID        uint64 `json:",string"`
	Name      string
	PeerURLs  []string
	IsLearner bool
}

func (m member) host() string { return must(url.Parse(m.PeerURLs[0])).Hostname() }

// listMembers needs no quorum, and fails on a learner.
func listMembers(etcd *client) ([]member, error) {
	var answer struct{ Members []member }
	err := etcd.call(http.MethodPost, "/v3/cluster/member/list", object{}, &answer)
	return answer.Members, err
}

func findMember(all []member, name, address string) (member, bool) {
	i := slices.IndexFunc(all, func(m member) bool { return m.Name == name && m.host() == address })
	if i < 0 {
		return member{}, false
	}
	return all[i], true
}

type etcdStatus struct {
	Header struct {
		MemberID uint64 `json:"member_id,string"`
	}
	Leader uint64 `json:",string"`
}

func localStatus() (status etcdStatus, _ error) {
	err := localEtcd.call(http.MethodPost, "/v3/maintenance/status", object{}, &status)
	return status, err
}

func isEtcdLeader() bool {
	status, err := localStatus()
	return err == nil && status.Leader == status.Header.MemberID
}

func promoteMember(etcd *client, id uint64) error {
	return etcd.call(http.MethodPost, "/v3/cluster/member/promote", object{"ID": id}, nil)
}

// removeMember does nothing unless both name and address match.
// A leader first transfers its leadership to the first other voter, even if that one is down.
func removeMember(name, address string) error {
	all, err := listMembers(localEtcd)
	leaving, isListed := findMember(all, name, address)
	if err != nil || !isListed {
		return err
	}
	status, err := localStatus()
	if err != nil {
		return err
	}
	if status.Leader == leaving.ID {
		next := slices.IndexFunc(all, func(m member) bool { return !m.IsLearner && m.Name != name })
		if next < 0 {
			return errLastVoter
		}
		leader := newClient(nil, nil, etcdURL(address))
		if err := leader.call(http.MethodPost, "/v3/maintenance/transfer-leadership", object{"targetID": all[next].ID}, nil); err != nil {
			return err
		}
	}
	logf("info", "Removing name=%s id=%d address=%s from etcd", name, leaving.ID, address)
	err = localEtcd.call(http.MethodPost, "/v3/cluster/member/remove", object{"ID": leaving.ID}, nil)
	if err != nil && strings.Contains(err.Error(), "not enough started members") {
		return errLastVoter
	}
	return err
}

// manageLearners has etcd's leader promote learners, and evict one that cannot be promoted for five minutes.
func (s *server) manageLearners(ctx context.Context) {
	stalledSince := map[uint64]time.Time{}
	for pause(ctx, learnerInterval) {
		if !isEtcdLeader() {
			continue
		}
		all, _ := listMembers(localEtcd)
		for _, m := range all {
			if !m.IsLearner {
				continue
			}
			err := promoteMember(localEtcd, m.ID)
			switch since, isKnown := stalledSince[m.ID]; {
			case err == nil:
				logf("info", "Promoted learner %s", m.Name)
			case !isKnown:
				stalledSince[m.ID] = time.Now()
			case time.Since(since) > learnerMaxStall:
				if err := removeMember(m.Name, m.host()); err != nil {
					logf("error", "Failed to remove the stalled learner %s: %v", m.Name, err)
				}
			}
		}
	}
}
