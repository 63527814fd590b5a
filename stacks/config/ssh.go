package config

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
)

// SSH holds the login to the nodes. Without a privateKey, your SSH agent is used. If there are no publicKeys either, Keelson generates a key
// for the machines that it creates.
type SSH struct {
	// User is the login: root, or a user with passwordless sudo. Default: keelson on machines that Keelson creates, root on existing hosts. A
	// user that Keelson creates must not have the name of a group in the image, such as admin on Ubuntu.
	User string `json:"user"`
	// Port is the SSH port of existing hosts. Default: 22.
	Port *int `json:"port"`
	// PrivateKey is a key without a passphrase, in OpenSSH or PEM form.
	PrivateKey Secret `json:"privateKey"`
	// PublicKeys lists the keys to add to authorized_keys on every node.
	PublicKeys []string `json:"publicKeys"`
	// Bastion is a jump host in front of all nodes.
	Bastion *Bastion `json:"bastion"`
}

// NodeSSH overrides the login for one node.
type NodeSSH struct {
	// Host is the name or address to connect to. A bastion needs one; an existing host defaults to its own address.
	Host string `json:"host"`
	// User overrides ssh.user.
	User string `json:"user"`
	// Port is the SSH port. Default: ssh.port for a node, 22 for a bastion.
	Port *int `json:"port"`
	// HostKey is the SSH host key. Default: the key that the host presents on the first connection.
	HostKey string `json:"hostKey"`
	// PrivateKey overrides ssh.privateKey for an existing host.
	PrivateKey Secret `json:"privateKey"`
}

// Bastion is a jump host.
type Bastion struct {
	NodeSSH
	// PrivateKey overrides ssh.privateKey.
	PrivateKey Secret `json:"privateKey"`
}

const (
	defaultSSHPort = 22
	maxPort        = 65535
)

func (s *SSH) check(c *checker) {
	at := keyPath("ssh")
	c.checkUser(at.Key("user"), s.User)
	c.defaultInt(at.Key("port"), &s.Port, defaultSSHPort, 1, maxPort)
	c.checkPrivateKey(at.Key("privateKey"), &s.PrivateKey)
	for i, line := range s.PublicKeys {
		if _, _, _, _, err := ssh.ParseAuthorizedKey([]byte(line)); err != nil {
			c.Fault(at.Key("publicKeys").Index(i), "is not a public key; paste the line in a file such as id_ed25519.pub, not the file's name")
		}
	}
	if bastion := s.Bastion; bastion != nil {
		at = at.Key("bastion")
		c.require(at.Key("host"), bastion.Host != "", "give the jump host's name or address")
		bastion.check(c, func(key string) path { return at.Key(key) }, s.User, defaultSSHPort)
		c.checkPrivateKey(at.Key("privateKey"), &bastion.PrivateKey)
	}
}

func (s *NodeSSH) check(c *checker, at func(key string) path, defaultUser string, defaultPort int) {
	if s.Host != "" {
		c.checkHost(at("host"), &s.Host)
	}
	c.checkUser(at("user"), s.User)
	s.User = cmp.Or(s.User, defaultUser, "root")
	if s.Port == nil {
		s.Port = &defaultPort
	} else {
		c.checkRange(at("port"), *s.Port, 1, maxPort)
	}
	if s.HostKey != "" {
		c.checkHostKey(at("hostKey"), &s.HostKey)
	}
	c.checkPrivateKey(at("privateKey"), &s.PrivateKey)
}

var userName = regexp.MustCompile(`^[A-Za-z_][\w.@-]{0,31}$`)

func (c *checker) checkUser(at path, user string) {
	if user != "" && !userName.MatchString(user) {
		c.Fault(at, "%q is not a user name; use at most 32 letters, digits, '.', '_' and '-'", user)
	}
}

// takenNames are the groups and system users of Debian's and Ubuntu's images. Of them, admin is only Ubuntu's.
var takenNames = strings.Fields(`adm admin audio backup bin cdrom crontab daemon dialout dip disk fax floppy games input irc kmem kvm
	list lp lxd mail man messagebus netdev news nobody nogroup operator plugdev proxy render sasl shadow src sshd staff sudo sync sys
	syslog tape tty users utmp uucp video voice www-data`)

// checkCreatedUser only warns, as the stack file does not show what the image holds.
func (n *Node) checkCreatedUser(c *checker) {
	if slices.Contains(takenNames, n.SSH.User) {
		c.Warn(n.at("ssh", "user"), "%q is a group or a system user in Ubuntu's or Debian's images, where cloud-init then makes no login; "+
			"use another name, such as %s", n.SSH.User, createdUser)
	}
}

// checkHostKey takes a line of a .pub file, of known_hosts or of ssh-keyscan, and leaves type and key.
func (c *checker) checkHostKey(at path, line *string) {
	key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(*line))
	switch {
	case err != nil:
		c.Fault(at, "is not a public key; paste the line in the host's /etc/ssh/ssh_host_ed25519_key.pub, not a fingerprint")
	case key.Type() == ssh.KeyAlgoRSA:
		c.Fault(at, "is an RSA key, which Pulumi's SSH client can only check with SHA-1; use the host's ed25519 or ECDSA key")
	default:
		*line = strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))
	}
}

// checkPrivateKey also corrects the line ends, which OpenSSH is strict about.
func (c *checker) checkPrivateKey(at path, key *Secret) {
	if *key == "" {
		return
	}
	*key = Secret(strings.TrimSpace(strings.ReplaceAll(string(*key), "\r\n", "\n")) + "\n")
	_, err := ssh.ParsePrivateKey([]byte(*key))
	if locked := (*ssh.PassphraseMissingError)(nil); errors.As(err, &locked) {
		c.Fault(at, "has a passphrase; use a key without one")
	} else if err != nil {
		c.Fault(at, "is not a private key; store the key itself, not its file name: pulumi config set --secret --path '%s' < KEY_FILE", at)
	}
}
