package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"
)

const (
	etcdDir = serverDir + "/db/etcd"
	// etcdFinalizer holds a server's Node back until its member has been removed.
	etcdFinalizer = "wrangler.cattle.io/managed-etcd-controller"
)

var errRemoved = errors.New("this node has been removed from the cluster; restart k3s to rejoin")

func etcdURL(host string) string { return "http://" + host + ":2379" }

func peerURLOf(host string) string { return "http://" + host + ":2380" }

func etcdAt(host string) *client { return newClient(nil, nil, etcdURL(host)) }

func hasEtcdData() bool {
	_, err := os.Stat(etcdDir + "/member/wal")
	_, noTombstone := os.Stat(etcdDir + "/tombstone")
	return err == nil && noTombstone != nil
}

type member struct {
	ID        string
	Name      string
	PeerURLs  []string
	IsLearner bool
}

func (m member) host() string { return must(url.Parse(m.PeerURLs[0])).Hostname() }

func members(etcd *client) ([]member, error) {
	var answer struct{ Members []member }
	err := etcd.call(http.MethodPost, "/v3/cluster/member/list", object{}, &answer)
	return answer.Members, err
}

func (s *server) startEtcd(p *programs) error {
	name, ip := s.config.text("node-name"), s.config.text("node-ip")
	peerURL := peerURLOf(ip)
	cluster, state := []string{name + "=" + peerURL}, "new"
	var peer *client
	if !hasEtcdData() {
		if err := os.RemoveAll(etcdDir); err != nil {
			return err
		}
		if joinURL, err := url.Parse(s.config.text("server")); err == nil && joinURL.Host != "" {
			peer, state = etcdAt(joinURL.Hostname()), "existing"
			if err := until(p.ctx, "join etcd", func() (err error) { cluster, err = addLearner(peer, name, peerURL); return err }); err != nil {
				return err
			}
		}
	}
	err := p.start("etcd", append([]string{
		"name=" + name, "data-dir=" + etcdDir, "heartbeat-interval=500", "election-timeout=5000",
		"listen-client-urls=" + etcdURL("127.0.0.1") + "," + etcdURL(ip), "advertise-client-urls=" + etcdURL(ip),
		"listen-peer-urls=" + peerURL, "initial-advertise-peer-urls=" + peerURL,
		"initial-cluster=" + strings.Join(cluster, ","), "initial-cluster-state=" + state,
	}, s.config["etcd-arg"]...), func(lastWords string) error {
		if strings.Contains(lastWords, "permanently removed") || strings.Contains(lastWords, "removed member") {
			return errors.Join(errRemoved, writeFile(etcdDir+"/tombstone", nil))
		}
		return nil
	})
	if err != nil || peer == nil {
		return err
	}
	return until(p.ctx, "become a voting member", func() error {
		all, err := members(peer)
		for _, m := range all {
			if m.PeerURLs[0] == peerURL && m.IsLearner {
				err = peer.call(http.MethodPost, "/v3/cluster/member/promote", object{"ID": m.ID}, nil)
			}
		}
		return err
	})
}

// addLearner returns the initial cluster for the new member.
func addLearner(peer *client, name, peerURL string) ([]string, error) {
	all, err := members(peer)
	if err != nil {
		return nil, err
	}
	cluster, isListed := []string{name + "=" + peerURL}, false
	for _, m := range all {
		switch {
		case m.Name == name || m.PeerURLs[0] == peerURL && !m.IsLearner:
			return nil, fatalError{errors.New("etcd cluster join failed: duplicate node name found, please use a unique name for this node")}
		case m.PeerURLs[0] == peerURL:
			isListed = true
		default:
			cluster = append(cluster, cmp.Or(m.Name, m.ID)+"="+m.PeerURLs[0])
		}
	}
	if !isListed {
		err = peer.call(http.MethodPost, "/v3/cluster/member/add", object{"peerURLs": []string{peerURL}, "isLearner": true}, nil)
	}
	return cluster, err
}

// retireMembers takes a server out of etcd when its Node is deleted.
func (s *server) retireMembers(ctx context.Context) {
	etcd := etcdAt("127.0.0.1")
	for pause(ctx, 2*time.Second) {
		var nodes struct{ Items []struct{ Metadata metadata } }
		if s.api.call(http.MethodGet, "/api/v1/nodes?labelSelector=node-role.kubernetes.io/etcd", nil, &nodes) != nil {
			continue
		}
		for _, node := range nodes.Items {
			if name := node.Metadata.Name; node.Metadata.DeletionTimestamp != "" && name != s.config.text("node-name") {
				if err := s.retire(etcd, node.Metadata); err != nil {
					log.Printf("Failed to remove the etcd member %s: %v", name, err)
				}
			}
		}
	}
}

func (s *server) retire(etcd *client, node metadata) error {
	all, err := members(etcd)
	if i := slices.IndexFunc(all, func(m member) bool { return m.Name == node.Name }); i >= 0 {
		err = etcd.call(http.MethodPost, "/v3/cluster/member/remove", object{"ID": all[i].ID}, nil)
	}
	if err != nil {
		return fmt.Errorf("etcd: %w", err)
	}
	// Held up by an election, the request could otherwise reach the next Node of that name.
	return s.api.call(http.MethodPatch, "/api/v1/nodes/"+node.Name, object{"metadata": object{"uid": node.UID, "finalizers": nil}}, nil)
}
