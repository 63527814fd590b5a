package livecheck

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/keelson/keelson/cmd/keelson/internal/checklist"
	"github.com/keelson/keelson/cmd/keelson/internal/nodessh"
	"github.com/keelson/keelson/stacks/config"
)

// asPulumiDoes makes ssh ignore the operator's config and key files, as Pulumi's SSH client does.
var asPulumiDoes = []string{"-F", os.DevNull, "-oIdentityFile=none"}

func checkSSH(ctx context.Context, cfg *config.Config, scratch string) checklist.List {
	client := nodessh.Client{Dir: scratch, Flags: asPulumiDoes}
	var jump *nodessh.Login
	if b := cfg.SSH.Bastion; b != nil {
		jump = &nodessh.Login{
			Name: "bastion", Host: b.Host, Port: *b.Port, User: b.User, HostKey: b.HostKey, PrivateKey: cmp.Or(b.PrivateKey, cfg.SSH.PrivateKey),
		}
	}
	logins := checklist.Each(cfg.NodesOn(config.ProviderExisting), func(node config.Node) checklist.Result {
		login := nodessh.Login{
			Name: node.Name, Host: cmp.Or(node.SSH.Host, cmp.Or(node.PublicAddress, node.Address.IP).String()), Port: *node.SSH.Port,
			User: node.SSH.User, HostKey: node.SSH.HostKey, PrivateKey: cmp.Or(node.SSH.PrivateKey, cfg.SSH.PrivateKey), Jump: jump,
		}
		result := checklist.Of("ssh", node.Name)
		_, err := client.RunAsRoot(ctx, login, "")
		switch {
		case errors.Is(err, nodessh.ErrOtherHostKey):
			return result.Fail(err.Error(), "Correct the node's address, or its ssh.hostKey or the bastion's.")
		case err != nil:
			detail, remedy := nodessh.Describe(err)
			return result.Fail(detail, cmp.Or(remedy, "Check the address and ssh.user. The key must be ssh.privateKey or in your agent: Pulumi reads nothing in ~/.ssh."))
		}
		return result.OK(fmt.Sprintf("%s@%s can log in and become root", login.User, login.Host))
	})
	return append(checklist.List{checkKey(cfg)}, logins...)
}

func checkKey(cfg *config.Config) checklist.Result {
	result := checklist.Of("ssh", "key")
	existing := len(cfg.NodesOn(config.ProviderExisting))
	needsAgent := slices.ContainsFunc(cfg.NodesOn(config.ProviderExisting), func(n config.Node) bool { return n.SSH.PrivateKey == "" })
	held, err := agentKeys()
	switch {
	case err != nil:
		// Pulumi's SSH client opens the agent even where it has a key of its own.
		return result.Fail("SSH_AUTH_SOCK names no running agent: "+err.Error(), "Start an agent, or unset SSH_AUTH_SOCK.")
	case cfg.SSH.PrivateKey != "":
		return result.OK("ssh.privateKey is usable")
	case existing == 0 && len(cfg.SSH.PublicKeys) == 0:
		return result.OK("the stack makes a key of its own")
	case !needsAgent && (existing == len(cfg.Machines()) || len(cfg.SSH.PublicKeys) == 0):
		return result.OK("each existing host has a key of its own")
	case len(held) == 0:
		return result.Fail("there is no ssh.privateKey, and no agent holds a key", "Load your key with `ssh-add`, or set ssh.privateKey.")
	case existing < len(cfg.Machines()) && len(cfg.SSH.PublicKeys) > 0 && !holdsAny(held, cfg.SSH.PublicKeys):
		return result.Fail("your agent holds none of ssh.publicKeys, so new machines would not let you in",
			"Load one of them with `ssh-add`, or add a line of `ssh-add -L` to ssh.publicKeys.")
	}
	return result.OK("your agent holds a key")
}

func agentKeys() ([]*agent.Key, error) {
	socket := os.Getenv("SSH_AUTH_SOCK")
	if socket == "" {
		return nil, nil
	}
	connection, err := net.Dial("unix", socket)
	if err != nil {
		return nil, err
	}
	defer connection.Close()
	if err := connection.SetDeadline(time.Now().Add(loginTimeout)); err != nil {
		return nil, err
	}
	return agent.NewClient(connection).List()
}

func holdsAny(held []*agent.Key, lines []string) bool {
	return slices.ContainsFunc(lines, func(line string) bool {
		key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(line))
		return err == nil && slices.ContainsFunc(held, func(h *agent.Key) bool { return bytes.Equal(h.Blob, key.Marshal()) })
	})
}
