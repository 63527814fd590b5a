package verify

import (
	_ "embed"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/keelson/keelson/internal/checklist"
	"github.com/keelson/keelson/internal/nodessh"
	"github.com/keelson/keelson/internal/sorted"
)

//go:embed host.sh
var hostScript string

// host is what a node says of itself.
type host struct {
	// err is set where it could not be asked.
	err error
	// service is the state of K3s's unit.
	service string
	// joinURL is the server that an agent is set to join, and joinFile where that is written.
	joinURL, joinFile string
	// overlayIP is its address in the pod network, where flannel has given it one.
	overlayIP string
	mounts    map[string]mount
	// certificates holds when each file's certificate ends.
	certificates map[string]time.Time
	// listens holds how connections to its own private address ended, by ADDRESS:PORT.
	listens map[string]answer
}

type mount struct {
	device   string
	readOnly bool
}

func call(words ...string) string { return nodessh.Join(words) + " </dev/null\n" }

func (s *survey) unit(node string) string {
	if s.isServer(node) {
		return "k3s"
	}
	return "k3s-agent"
}

func (s *survey) visitHosts(run runner) {
	names := sorted.Keys(s.out.Nodes)
	visits := checklist.Each(names, func(name string) host {
		facts, dial := []string{"facts", s.unit(name)}, []string{"dial"}
		wanted, _ := s.wanted(name)
		for _, disk := range wanted.DataDisks {
			facts = append(facts, disk.Mount)
		}
		for _, balancer := range s.out.LoadBalancers {
			for _, listener := range balancer.Listeners {
				dial = append(dial, address(s.out.Nodes[name].PrivateIP, listener.TargetPort))
			}
		}
		printed, err := run(name, hostScript+call(facts...)+call(dial...))
		if err != nil {
			return host{err: err}
		}
		return parseHost(printed)
	})
	s.hosts = map[string]host{}
	for i, name := range names {
		s.hosts[name] = visits[i]
	}
}

// parseHost passes over lines that it does not know, such as a login script's.
func parseHost(printed string) host {
	h := host{mounts: map[string]mount{}, certificates: map[string]time.Time{}, listens: map[string]answer{}}
	for line := range strings.Lines(printed) {
		words := append(strings.Fields(line), "", "", "", "")
		switch words[0] {
		case "service":
			h.service = words[1]
		case "joins":
			h.joinURL, h.joinFile = words[1], words[2]
		case "overlay":
			h.overlayIP = words[1]
		case "mount":
			h.mounts[words[1]] = mount{readOnly: words[2] == "ro", device: words[3]}
		case "certificate":
			if ends, ok := expiry(words[2]); ok {
				h.certificates[words[1]] = ends
			}
		case "dialled":
			h.listens[words[1]] = answer(words[2])
		}
	}
	return h
}

func decoded(encoded string) []byte {
	text, _ := base64.StdEncoding.DecodeString(encoded)
	return text
}

func (s *survey) judgeLogins() (results checklist.List) {
	for _, name := range sorted.Keys(s.hosts) {
		result, node, err := checklist.Of("ssh", name), s.out.Nodes[name], s.hosts[name].err
		switch {
		case err == nil:
			result = result.OK(node.SSHUser + "@" + address(node.SSHHost, node.SSHPort))
		case errors.Is(err, nodessh.ErrOtherHostKey):
			result = result.Fail(fmt.Sprintf("another machine answers at %s or at its bastion: the host key is not the pinned one", node.SSHHost),
				"If the address has moved, `pulumi up --refresh` renews the outputs. If the machine was reinstalled, raise its generation.")
		case !errors.Is(err, nodessh.ErrNoLogin):
			result = result.Fail(err.Error(), "Let the SSH user run bash through sudo without a password.")
		case strings.Contains(err.Error(), "Permission denied"):
			result = result.Fail(err.Error(), "Load a key of ssh.publicKeys into your agent with `ssh-add`, or set ssh.privateKey.")
		case s.api.nodes[name].isReady():
			result = result.Fail(fmt.Sprintf("the node is Ready, but port %d is closed to you: %v", node.SSHPort, err), s.accessRemedy())
		default:
			result = result.Fail(err.Error(), "Start the machine; if it is gone, `pulumi up --refresh` makes another. "+s.accessRemedy())
		}
		results = append(results, result)
	}
	return results
}

func (s *survey) accessRemedy() string {
	if s.cfg.OCI != nil {
		return "Check that oci.adminCidrs holds your address; `pulumi up --refresh` puts back a security list that was tightened by hand."
	}
	return "Check the routes, proxies and firewalls between you and the nodes."
}

// judgeJoins leaves servers out: once they are etcd members they no longer use the address.
func (s *survey) judgeJoins() (results checklist.List) {
	// The API's own URL is that of a balancer or of k3s.apiHost, where the stack has one.
	ways := []string{s.out.APIURL}
	for name, node := range s.out.Nodes {
		if s.isServer(name) {
			ways = append(ways, "https://"+address(node.PrivateIP, apiPort))
		}
	}
	for _, name := range slices.DeleteFunc(s.reached(), s.isServer) {
		h, result := s.hosts[name], checklist.Of("join", name)
		switch {
		case h.joinURL == "":
			result = result.Fail("its K3s settings name no server", "Raise the node's generation and run `pulumi up`, which installs it again.")
		case !slices.Contains(ways, h.joinURL):
			result = result.Fail(fmt.Sprintf("wrong server address: %s is no server of this stack, so a join times out", h.joinURL),
				fmt.Sprintf("Write `server: %s` in %s there, then `systemctl restart k3s-agent`.", s.out.PrivateAPIURL, h.joinFile))
		default:
			result = result.OK(h.joinURL)
		}
		results = append(results, result)
	}
	return results
}

func (s *survey) judgeDisks() (results checklist.List) {
	for _, node := range s.cfg.Nodes {
		h, exists := s.hosts[node.Name]
		for _, name := range sorted.Keys(node.DataDisks) {
			result, place := checklist.Of("disk", node.Name+"/"+name), node.DataDisks[name].Mount
			switch found, mounted := h.mounts[place]; {
			case !exists || h.err != nil:
				result = result.Skip("the node was not reached")
			case !mounted:
				result = result.Fail(fmt.Sprintf("no data disk is mounted at %s, so what is written there lands on the system disk", place),
					"If the disk was detached, `pulumi up --refresh` attaches it. Then run `systemctl start MOUNT_POINT` on the node.")
			case found.readOnly:
				result = result.Fail(fmt.Sprintf("%s is read-only at %s", found.device, place), "See `dmesg` on the node, and check the filesystem.")
			default:
				result = result.OK(found.device + " at " + place)
			}
			results = append(results, result)
		}
	}
	return results
}
