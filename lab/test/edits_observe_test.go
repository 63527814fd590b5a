//go:build lab

package test

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
)

var (
	//go:embed testdata/hosts.sh
	hostsScript string
	//go:embed testdata/observe.sh
	observeScript string
)

// tryHosts calls a function of testdata/hosts.sh.
func (l *lab) tryHosts(args ...string) (string, error) {
	return l.tryExec(append([]string{"bash", "-c", hostsScript, "hosts.sh"}, args...)...)
}

func (l *lab) hosts(args ...string) string {
	l.t.Helper()
	output, err := l.tryHosts(args...)
	require.NoError(l.t, err, "%q", args)
	return output
}

// hostState is what testdata/observe.sh prints.
type hostState struct {
	Addresses, Binary, Invocation, Config, InstalledAs, AuthorizedKeys, Mount, Ledger []byte
	// These are what a host section changes. Environment is that of the running K3s.
	Banner, RestartText, KeepAlive, Word, Environment, Firewall []byte
	// Images lists K3s's image folder, and Credentials each kubelet's kubeconfig in any folder that K3s has had.
	Images, Credentials []byte
	// Joins is the `server` setting of its K3s.
	Joins []byte
	// Tokens are the server's and the agents', as a server has written them at its start.
	Tokens []byte
	// ConfigMaps and Members come from the host's own etcd.
	ConfigMaps, Members []byte
}

func trimmed(value []byte) string { return strings.TrimSpace(string(value)) }

func (h hostState) hasQuorum() bool { return len(h.ConfigMaps) > 0 }

func (h hostState) hasConfigMap(name string) bool {
	return slices.Contains(strings.Fields(string(h.ConfigMaps)), path.Join("/registry/configmaps/default", name))
}

// members returns the sorted peer addresses of etcd's members. A learner's ends in " (learner)".
func (h hostState) members() (addresses []string) {
	for line := range strings.Lines(string(h.Members)) {
		const peerURL, isLearner = 3, 5
		columns := strings.Split(strings.TrimSpace(line), ", ")
		_, address, _ := strings.Cut(strings.TrimSuffix(columns[peerURL], ":2380"), "://")
		if columns[isLearner] == "true" {
			address += " (learner)"
		}
		addresses = append(addresses, address)
	}
	slices.Sort(addresses)
	return addresses
}

// observeHosts returns the state of each running host by its first address.
func (l *lab) observeHosts() map[string]hostState {
	l.t.Helper()
	states := map[string]hostState{}
	for line := range strings.Lines(l.hosts("observe", observeScript)) {
		var state hostState
		require.NoError(l.t, json.Unmarshal([]byte(line), &state), line)
		address, _, _ := strings.Cut(trimmed(state.Addresses), " ")
		states[address] = state
	}
	return states
}

// nodeState is a Node as the API has it.
type nodeState struct {
	Metadata struct {
		Name                string
		Labels, Annotations map[string]string
	}
	Spec   struct{ Unschedulable bool }
	Status struct {
		Addresses  []nodeAddress
		Conditions []nodeCondition
		NodeInfo   struct{ KubeletVersion string }
	}
}

type (
	nodeAddress   struct{ Type, Address string }
	nodeCondition struct{ Type, Status string }
)

func (n nodeState) isReady() bool {
	return slices.Contains(n.Status.Conditions, nodeCondition{"Ready", "True"})
}

// serverKubectl starts a command line for a server.
const serverKubectl = "kubectl --kubeconfig /etc/rancher/k3s/k3s.yaml --request-timeout=20s "

// observeNodes asks the API on a server.
func (l *lab) observeNodes(server string) (map[string]nodeState, error) {
	listing, err := l.tryHosts("on", server, serverKubectl+"get --raw /api/v1/nodes")
	if err != nil {
		return nil, fmt.Errorf("the API at %s does not answer: %w", server, err)
	}
	var list struct{ Items []nodeState }
	err = json.Unmarshal([]byte(listing), &list)
	nodes := map[string]nodeState{}
	for _, node := range list.Items {
		nodes[node.Metadata.Name] = node
	}
	return nodes, err
}
