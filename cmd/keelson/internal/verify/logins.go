package verify

import (
	"errors"
	"fmt"

	"github.com/keelson/keelson/cmd/keelson/internal/checklist"
	"github.com/keelson/keelson/cmd/keelson/internal/nodessh"
	"github.com/keelson/keelson/internal/loginfault"
	"github.com/keelson/keelson/internal/sorted"
)

func (o *observations) checkLogins() (results checklist.List) {
	for _, name := range sorted.Keys(o.hosts) {
		result, node, err := checklist.Of("ssh", name), o.out.Nodes[name], o.hosts[name].err
		var fault loginfault.Fault
		errors.As(err, &fault)
		switch {
		case err == nil:
			result = result.OK(node.SSHUser + "@" + address(node.SSHHost, node.SSHPort))
		case errors.Is(err, nodessh.ErrOtherHostKey):
			result = result.Fail(fmt.Sprintf("another machine answers at %s or at its bastion: the host key is not the pinned one", node.SSHHost),
				o.movedRemedy(name)+" If it was reinstalled, raise its generation, and correct any ssh.hostKey.")
		case fault.Kind == loginfault.Denied || fault.Kind == loginfault.Local:
			result = result.Fail(nodessh.Describe(err))
		case !errors.Is(err, nodessh.ErrNoLogin):
			result = result.Fail(err.Error(), "Check with `keelson ssh` whether the host is overloaded, or its shell's start-up files hang.")
		case fault.Kind == loginfault.TurnedAway:
			detail, remedy := nodessh.Describe(err)
			result = result.Fail(detail, remedy+" "+o.accessRemedy(name))
		case o.api.nodes[name].isReady():
			detail, _ := nodessh.Describe(err)
			result = result.Fail(fmt.Sprintf("the node is Ready, but port %d is unreachable from this machine: %s", node.SSHPort, detail), o.accessRemedy(name))
		default:
			detail, _ := nodessh.Describe(err)
			result = result.Fail(detail, o.deadMachineRemedy(name)+" "+o.accessRemedy(name))
		}
		results = append(results, result)
	}
	return results
}
