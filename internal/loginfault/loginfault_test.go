package loginfault

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// The tests of package remote hold the rules against Go's own client.
func TestEachMessageGetsItsOwnCause(t *testing.T) {
	for said, wanted := range map[string]Fault{
		"Received disconnect from 10.0.0.1 port 22:2: Too many authentication failures":            {Kind: Denied, Cause: "too many keys"},
		"ops@10.0.0.1: Permission denied (publickey,password).":                                    {Kind: Denied, Cause: "accepts none of your SSH agent's keys for the user ops"},
		"ops@10.0.0.1: Permission denied (password).":                                              {Kind: Denied, Cause: "takes no key for ops"},
		"Unable to negotiate with 10.0.0.1 port 22: no matching cipher found.":                     {Kind: Denied, Cause: "no algorithm in common"},
		"channel 0: open failed: administratively prohibited: open failed\nConnection closed":      {Kind: Denied, Cause: "does not forward"},
		"ssh: connect to host 10.0.0.1 port 22: Connection refused":                                {Kind: TurnedAway, Cause: "is refused"},
		"kex_exchange_identification: read: Connection reset by peer":                              {Kind: TurnedAway, Cause: "hangs up"},
		`ssh: rejected: connect failed ("No route to host")`:                                       {Kind: Unreachable, Cause: "no route"},
		"dial tcp 10.0.0.1:22: i/o timeout":                                                        {Kind: Unreachable, Cause: "does not answer"},
		"ssh: Could not resolve hostname nas: Name or service not known":                           {Kind: Unreachable, Cause: "does not resolve"},
		"sudo: unable to resolve host nas: Name or service not known sudo: a password is required": {Kind: Denied, Cause: "sudo wants a password from ops"},
		"sudo: sorry, you must have a tty to run sudo":                                             {Kind: Denied, Cause: "requiretty"},
		"ops is not in the sudoers file.":                                                          {Kind: Denied, Cause: "ops may not use sudo"},
		"bash: line 1: sudo: command not found":                                                    {Kind: Denied, Cause: "has no sudo"},
		"WARNING: Your password has expired.\nPassword change required but no TTY available.":      {Kind: Denied, Cause: "password of ops has expired"},
		"This account is currently not available.":                                                 {Kind: Denied, Cause: "no login shell"},
		"something\nnew.": {Kind: Unknown, Cause: "something new"},
	} {
		fault := Attempt{User: "ops"}.Explain(said)
		assert.Equal(t, wanted.Kind, fault.Kind, said)
		assert.Contains(t, fault.Cause, wanted.Cause, said)
		assert.Equal(t, wanted.Kind == Unknown, fault.Remedy == "", said)
	}
}
