package main

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/keelson/keelson/lab/internal/run"
)

var (
	etcdDir        = serverDir + "/db/etcd"
	tombstoneFile  = etcdDir + "/tombstone"
	memberNameFile = etcdDir + "/name"
)

var (
	errRemoved       = errors.New("this node has been removed from the cluster - please restart k3s to rejoin the cluster")
	errDuplicateName = errors.New("duplicate node name found, please use a unique name for this node")
	// joinRetries matches the etcd errors after which K3s retries a join.
	joinRetries = regexp.MustCompile(`too many learner|unhealthy cluster|timed out|deadline exceeded`)
)

func hasEtcdData() bool { return run.Exists(etcdDir + "/member/wal") }

// handleTombstone moves a removed member's data aside, so that the server can join again.
func handleTombstone(config settings) error {
	if !run.Exists(tombstoneFile) {
		return nil
	}
	if config.text("server") == "" {
		return errors.New("tombstone file has been detected but --server is empty: " +
			"backup and delete ${datadir}/server/db to create a new cluster, or set --server to rejoin the cluster")
	}
	logf("info", "tombstone file has been detected, removing ${datadir}/server/db to rejoin the cluster")
	return os.Rename(etcdDir, fmt.Sprintf("%s-backup-%d", etcdDir, time.Now().Unix()))
}

func newMemberName(config settings) string {
	suffix := make([]byte, 4)
	must(rand.Read(suffix))
	return fmt.Sprintf("%s-%x", config.text("node-name"), suffix)
}

// loadMemberName keeps the member's name for as long as its data exists, even if the node is renamed.
func loadMemberName(config settings) (string, error) {
	stored, err := os.ReadFile(memberNameFile)
	if !os.IsNotExist(err) {
		return string(stored), err
	}
	name := newMemberName(config)
	return name, writeFile(memberNameFile, []byte(name))
}

// startEtcd returns once this server is a voting member.
func (s *server) startEtcd(p *process) error {
	address := s.config.text("node-ip")
	var flags []string
	var voters *client
	if !hasEtcdData() && s.peer != nil {
		var cluster []string
		if err := retryForever(p.ctx, "join etcd", func() (err error) { voters, cluster, err = s.addLearner(); return err }); err != nil {
			return fmt.Errorf("etcd cluster join failed: %w", err)
		}
		flags = []string{"initial-cluster=" + strings.Join(cluster, ","), "initial-cluster-state=existing"}
	}
	if err := p.start(s.config.etcdProgram(s.memberName, flags...)); err != nil {
		return err
	}
	return retryForever(p.ctx, "become a voting member", func() error {
		status, err := localStatus()
		if err != nil {
			return err
		}
		if voters != nil {
			// Request the promotion now, instead of waiting for the leader's next check.
			_ = promoteMember(voters, status.Header.MemberID)
		}
		all, err := listMembers(localEtcd)
		if _, isListed := findMember(all, s.memberName, address); err == nil && !isListed {
			return fmt.Errorf("this server is not a member of the etcd cluster. Found %v, expect: %s=%s", all, s.memberName, peerURLOf(address))
		}
		return err
	})
}

// etcdProgram starts a new etcd cluster, unless there is data or the flags say otherwise.
func (s settings) etcdProgram(name string, flags ...string) program {
	address := s.text("node-ip")
	peerURL := peerURLOf(address)
	defaults := []string{
		"name=" + name, "data-dir=" + etcdDir, "heartbeat-interval=500", "election-timeout=5000",
		"listen-client-urls=" + etcdURL("127.0.0.1") + "," + etcdURL(address), "advertise-client-urls=" + etcdURL(address),
		"listen-peer-urls=" + peerURL, "initial-advertise-peer-urls=" + peerURL, "initial-cluster=" + name + "=" + peerURL,
	}
	if !isEmulated() {
		// Skipping fsync is safe in a container: the machine's page cache survives the container's power-off.
		defaults = append(defaults, "unsafe-no-fsync")
	}
	// On a graceful stop, etcd's leader transfers its leadership first.
	return program{name: "etcd", flags: slices.Concat(defaults, flags, s["etcd-arg"]), graceful: true, onExit: writeTombstone}
}

func writeTombstone(output string) error {
	if !strings.Contains(output, "permanently removed") {
		return nil
	}
	return errors.Join(errRemoved, writeFile(tombstoneFile, nil))
}

// addLearner returns a client for the cluster's voters, and the initial cluster for the new member.
func (s *server) addLearner() (*client, []string, error) {
	var info dbInfo
	if err := s.peer.call(http.MethodGet, "/db/info", nil, &info); err != nil {
		return nil, nil, err
	}
	address := s.config.text("node-ip")
	plan, err := planJoin(info.members(), s.config.text("node-name"), s.memberName, address)
	if err != nil {
		_ = os.Remove(memberNameFile)
		return nil, nil, fatalError{err}
	}
	voters := newClient(nil, nil, plan.voters...)
	if !plan.isListed {
		err = voters.call(http.MethodPost, "/v3/cluster/member/add", object{"peerURLs": []string{peerURLOf(address)}, "isLearner": true}, nil)
	}
	if errors.As(err, new(statusError)) && !joinRetries.MatchString(err.Error()) {
		err = fatalError{err}
	}
	return voters, plan.cluster, err
}

type joinPlan struct {
	// isListed says that an earlier attempt has added this member.
	isListed bool
	// cluster has NAME=URL for each member, this one included.
	cluster []string
	// voters has the client URLs of the other voting members.
	voters []string
}

func planJoin(all []member, nodeName, name, address string) (joinPlan, error) {
	plan := joinPlan{cluster: []string{name + "=" + peerURLOf(address)}}
	for _, m := range all {
		if m.host() == address && (m.Name == "" || m.Name == name) {
			plan.isListed = true
			continue
		}
		if suffix := strings.LastIndex(m.Name, "-"); suffix > 0 && m.Name[:suffix] == nodeName {
			return joinPlan{}, errDuplicateName
		}
		plan.cluster = append(plan.cluster, m.Name+"="+peerURLOf(m.host()))
		if !m.IsLearner && m.host() != address {
			plan.voters = append(plan.voters, etcdURL(m.host()))
		}
	}
	if plan.voters == nil {
		return joinPlan{}, errors.New("etcdclient: no available endpoints")
	}
	return plan, nil
}
