// Package loginfault explains a failed SSH login, from the message of Go's client, OpenSSH, the login shell or sudo.
package loginfault

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// Kind groups the causes by what a retry can do about them.
type Kind int

// The kinds.
const (
	// Unknown is a failure that matches no rule.
	Unknown Kind = iota
	// Unreachable is a host that gives no answer.
	Unreachable
	// TurnedAway is a connection that is refused or closed before the login, as by a rate limit. Quick retries can prolong that.
	TurnedAway
	// Denied is a login that the host does not accept, or that cannot run commands as root.
	Denied
	// Local is a fault on the operator's machine.
	Local
)

// Quiet is how long to wait before reconnecting to a host that refuses connections. `ufw limit` refuses the sixth connection
// within 30 s, and counts the refused ones too.
const Quiet = 31 * time.Second

// Attempt is what a login was tried with.
type Attempt struct {
	User string
	// HasKey says that the stack gives the private key, and HasPassword that it gives a password. Else the agent's keys are offered.
	HasKey, HasPassword bool
}

// Fault is the cause of a failed login, and what to do about it.
type Fault struct {
	Kind          Kind
	Cause, Remedy string
}

func (f Fault) Error() string { return strings.TrimSpace(f.Cause + ". " + f.Remedy) }

// NoKey is the message of a client that has no credentials to offer.
const NoKey = "no key to offer"

type rule struct {
	// signs are lower-case substrings of the message. Any one of them is enough.
	signs []string
	Fault
}

// The first matching rule wins. USER is replaced by the user's name.
var rules = []rule{
	// These come first, as sudo also complains of a host name that does not resolve.
	{[]string{"please login as the user"}, Fault{Denied, "its image does not let USER log in", "Set ssh.user to the user that the host names."}},
	{[]string{"password has expired", "password change required", "change your password"}, Fault{Denied, "the password of USER has expired",
		"Change it once, or run `chage -M -1 -d -1 USER` there."}},
	{[]string{"account has expired"}, Fault{Denied, "the account USER has expired", "Run `chage -E -1 USER` there, or set ssh.user."}},
	{[]string{"account is currently not available"}, Fault{Denied, "USER has no login shell", "Give it one with `chsh`, or set ssh.user."}},
	{[]string{"must have a tty"}, Fault{Denied, "sudo insists on a terminal (requiretty)",
		"Add `Defaults:USER !requiretty` at the end of its sudoers, or log in as root."}},
	{[]string{"password is required", "authentication is required"}, Fault{Denied, "sudo wants a password from USER",
		"Add `USER ALL=(ALL) NOPASSWD:ALL` at the end of its sudoers, or set ssh.user."}},
	{[]string{"not in the sudoers", "not allowed to execute", "may not run sudo", "not allowed to run sudo"}, Fault{Denied, "USER may not use sudo",
		"Add `USER ALL=(ALL) NOPASSWD:ALL` at the end of its sudoers, or set ssh.user."}},
	{[]string{"sudo: command not found", "sudo: not found"}, Fault{Denied, "it has no sudo", "Install sudo there, or log in as root."}},
	{[]string{"bash: not found", "bash: command not found"}, Fault{Denied, "it has no bash", "Use Debian or Ubuntu."}},

	{[]string{"ssh_auth_sock"}, Fault{Local, "SSH_AUTH_SOCK names no running agent", "Start an agent, or unset SSH_AUTH_SOCK."}},
	{[]string{NoKey}, Fault{Local, "there is no ssh.privateKey, and no SSH agent holds a key",
		"Load your key with `ssh-add`, or set ssh.privateKey. Pulumi reads nothing in ~/.ssh."}},
	{[]string{"agent refused operation", "agent: failed to sign"}, Fault{Local, "your SSH agent refuses to sign with its key",
		"Unlock the agent or confirm the key's use, or set ssh.privateKey."}},
	{[]string{"too many authentication failures"}, Fault{Denied, "your SSH agent offers too many keys, and sshd hangs up at its MaxAuthTries before one fits",
		"Leave only the right key in the agent (`ssh-add -D`, then `ssh-add KEY`), or set ssh.privateKey for the stack or this node."}},
	{[]string{"no common algorithm for host key", "no matching host key type"}, Fault{Denied, "its sshd offers no ed25519 or ECDSA host key",
		"Make one with `ssh-keygen -A`, and allow it in HostKeyAlgorithms. Pulumi's SSH client cannot check an RSA key."}},
	{[]string{"no common algorithm", "unable to negotiate"}, Fault{Denied, "its sshd and the SSH client have no algorithm in common",
		"Widen KexAlgorithms, Ciphers or MACs in its sshd_config."}},
	{[]string{"attempted methods [none]", "permission denied (password", "permission denied (keyboard-interactive"}, Fault{Denied,
		"its sshd takes no key for USER", "Turn on PubkeyAuthentication in its sshd_config, and ask for no other method in AuthenticationMethods."}},
	{[]string{"administratively prohibited"}, Fault{Denied, "the bastion does not forward connections to it",
		"Allow that with AllowTcpForwarding and PermitOpen in the bastion's sshd_config."}},
	{[]string{"no such host", "could not resolve", "name or service not known", "name resolution", "server misbehaving"}, Fault{Unreachable,
		"its name does not resolve", "Correct ssh.host. Pulumi reads no alias from ~/.ssh/config."}},
	{[]string{"no route to host", "network is unreachable", "host is down"}, Fault{Unreachable, "there is no route to it",
		"Check its address, that it is running, and your VPN or ssh.bastion."}},
	{[]string{"connection refused"}, Fault{TurnedAway, "the connection is refused",
		"Check ssh.port and that sshd runs. A rate limit or a ban, as by `ufw limit` or fail2ban, looks the same: wait, or exempt your address."}},
	{[]string{"connection reset", "connection closed", "handshake failed: eof", "not allowed at this time"}, Fault{TurnedAway,
		"it hangs up before the login", "Check that ssh.port is sshd's, and that MaxStartups, PerSourcePenalties or hosts.deny do not shut you out."}},
	{[]string{"timed out", "i/o timeout", "deadline exceeded"}, Fault{Unreachable, "it does not answer",
		"Check its address, that it is running, and that no firewall on the way drops SSH."}},
}

// Explain returns the cause of a failure. An unknown failure keeps its original message.
func (a Attempt) Explain(message string) Fault {
	message = strings.Join(strings.Fields(message), " ")
	lower := strings.ToLower(message)
	contains := func(sign string) bool { return strings.Contains(lower, sign) }
	fault := Fault{Cause: strings.TrimSuffix(message, ".")}
	if i := slices.IndexFunc(rules, func(r rule) bool { return slices.ContainsFunc(r.signs, contains) }); i >= 0 {
		fault = rules[i].Fault
		named := strings.NewReplacer("USER", a.User)
		fault.Cause, fault.Remedy = named.Replace(fault.Cause), named.Replace(fault.Remedy)
	} else if contains("unable to authenticate") || contains("permission denied (") {
		fault = a.rejected()
	}
	if _, advice, isGiven := strings.Cut(message, "Please login as the user "); isGiven {
		user, _, _ := strings.Cut(advice, " ")
		fault.Remedy = "Set ssh.user to " + user + "."
	}
	return fault
}

// ExplainSilence explains a login that was accepted but did not run its script, from what it printed instead.
func (a Attempt) ExplainSilence(message string) Fault {
	if fault := a.Explain(message); fault.Kind == Denied {
		return fault
	}
	return Fault{Denied, fmt.Sprintf("the login of %s runs no commands (it said %.300q)", a.User, strings.Join(strings.Fields(message), " ")),
		"Remove any ForceCommand or command= for it, and whatever in its shell's start-up files exits, hangs or reads input."}
}

// rejected names both the key and the user: sshd gives the same answer for a wrong key and for an unknown account.
func (a Attempt) rejected() Fault {
	account := "Check ssh.user, and AllowUsers in its sshd_config."
	if a.User == "root" {
		account = "Most images do not let root log in: set ssh.user to the image's user, such as debian or ubuntu."
	}
	switch {
	case a.HasKey:
		return Fault{Denied, "it does not accept ssh.privateKey for the user " + a.User,
			fmt.Sprintf("Add the public key to that user's authorized_keys, or give the node its own ssh.privateKey. %s", account)}
	case a.HasPassword:
		return Fault{Denied, "it does not accept the password for the user " + a.User, account}
	}
	return Fault{Denied, "it accepts none of your SSH agent's keys for the user " + a.User,
		fmt.Sprintf("Load the right key with `ssh-add`, or set ssh.privateKey; Pulumi reads nothing in ~/.ssh. %s", account)}
}
