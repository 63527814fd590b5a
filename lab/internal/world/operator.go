package world

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/keelson/keelson/lab/internal/run"
	"github.com/keelson/keelson/stacks/outputs"
)

// The lab's SSH keys.
const (
	// operatorKey is in the agent.
	operatorKey = "operator"
	// hypervisorKey is in no agent: only the SSH config names it.
	hypervisorKey = "hypervisor"
	// stackKey replaces each encrypted private key of the stack file.
	stackKey = "stack"
	// hostKey is the host key of every host whose key the stack file pins.
	hostKey = "host"
)

func (w *World) keyFile(name string) string { return w.Path("home", ".ssh", name+"_key") }

func (w *World) publicKey(name string) string {
	line, _ := os.ReadFile(w.keyFile(name) + ".pub")
	return strings.TrimSpace(string(line))
}

func (w *World) makeKeys(ctx context.Context) error {
	if run.Exists(agentSocket) {
		return nil
	}
	for _, name := range []string{operatorKey, hypervisorKey, stackKey, hostKey} {
		if err := run.Quietly(ctx, "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", name, "-f", w.keyFile(name)); err != nil {
			return err
		}
	}
	sshConfig := fmt.Sprintf("IdentityFile %q\nIdentityFile %q\nUserKnownHostsFile %q %q\n",
		w.keyFile(hypervisorKey), w.keyFile("generated"), w.Path("home", ".ssh", "known_hosts"), w.Path("home", ".ssh", "nodes"))
	return errors.Join(
		run.WriteFile(w.Path("home", ".ssh", "config"), sshConfig, 0o600),
		run.Quietly(ctx, "ssh-agent", "-a", agentSocket),
		run.Quietly(ctx, "ssh-add", w.keyFile(operatorKey)))
}

func (w *World) trustHost(host string, port int, key string) error {
	return addLine(w.Path("home", ".ssh", "known_hosts"), knownHostsLine(host, fmt.Sprint(port), key))
}

func knownHostsLine(host, port, key string) string {
	if port != "22" {
		host = "[" + host + "]:" + port
	}
	return host + " " + key
}

// SaveCredentials writes the kubeconfig, SSH key and host keys from the stack's outputs, so that kubectl and each node's sshCommand work.
func (w *World) SaveCredentials(ctx context.Context) (outputs.Outputs, error) {
	var out outputs.Outputs
	text, err := run.Output(Pulumi(ctx, "stack", "output", "--json", "--show-secrets"))
	if err != nil {
		return out, err
	}
	if err := json.Unmarshal([]byte(text), &out); err != nil {
		return out, fmt.Errorf("reading the stack's outputs: %w", err)
	}
	var knownHosts strings.Builder
	for _, node := range out.Nodes {
		if node.HostKey == "" {
			continue
		}
		words, port := strings.Fields(node.SSHCommand), "22"
		if words[max(len(words)-3, 0)] == "-p" {
			port = words[len(words)-2]
		}
		fmt.Fprintln(&knownHosts, knownHostsLine(node.SSHCommand[strings.LastIndex(node.SSHCommand, "@")+1:], port, node.HostKey))
	}
	err = errors.Join(
		run.WriteFile(w.Path("home", "kubeconfig"), out.Kubeconfig, 0o600),
		run.WriteFile(w.Path("home", ".ssh", "nodes"), knownHosts.String(), 0o600))
	if out.SSHPrivateKey != "" {
		err = errors.Join(err, run.WriteFile(w.keyFile("generated"), out.SSHPrivateKey, 0o600))
	}
	return out, err
}
