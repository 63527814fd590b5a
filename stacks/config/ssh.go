package config

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/crypto/ssh"
)

// SSH says how to log in to the nodes. Without a private key the operator's agent is used;
// with no public keys either, machines that Keelson creates get a key made for the stack.
type SSH struct {
	// User is root or a user who may use sudo without a password. Default: keelson on created machines, root on existing ones.
	// On a created machine it must not be the name of one of the image's groups, as admin is on Ubuntu.
	User string `json:"user"`
	// Port is where sshd listens on existing machines. Default: 22.
	Port *int `json:"port"`
	// PrivateKey is a key without a passphrase, in OpenSSH or PEM form.
	PrivateKey Secret `json:"privateKey"`
	// PublicKeys are authorised on every node.
	PublicKeys []string `json:"publicKeys"`
	// Bastion is a jump host in front of all nodes.
	Bastion *Bastion `json:"bastion"`
}

// NodeSSH overrides the login for one node.
type NodeSSH struct {
	// Host is the name or address to dial. An existing node has its own address by default; a bastion needs one.
	Host string `json:"host"`
	// User overrides ssh.user.
	User string `json:"user"`
	// Port is where its sshd listens. Default: ssh.port for a node, 22 for a bastion.
	Port *int `json:"port"`
	// HostKey is the host's public key. Default: the one that it shows at first contact.
	HostKey string `json:"hostKey"`
	// PrivateKey overrides ssh.privateKey for an existing machine.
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
	c.checkUser(at.key("user"), s.User)
	c.defaultInt(at.key("port"), &s.Port, defaultSSHPort, 1, maxPort)
	c.checkPrivateKey(at.key("privateKey"), &s.PrivateKey)
	for i, line := range s.PublicKeys {
		if _, _, _, _, err := ssh.ParseAuthorizedKey([]byte(line)); err != nil {
			c.fault(at.key("publicKeys").index(i), "is not a public key; paste the line in a file such as id_ed25519.pub, not the file's name")
		}
	}
	if bastion := s.Bastion; bastion != nil {
		at = at.key("bastion")
		c.require(at.key("host"), bastion.Host != "", "give the jump host's name or address")
		bastion.check(c, func(key string) path { return at.key(key) }, s.User, defaultSSHPort)
		c.checkPrivateKey(at.key("privateKey"), &bastion.PrivateKey)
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
		c.fault(at, "%q is not a user name; use at most 32 letters, digits, '.', '_' and '-'", user)
	}
}

// takenNames are the groups and system users of Debian's and Ubuntu's images. Of them, admin is only Ubuntu's.
var takenNames = strings.Fields(`adm admin audio backup bin cdrom crontab daemon dialout dip disk fax floppy games input irc kmem kvm
	list lp lxd mail man messagebus netdev news nobody nogroup operator plugdev proxy render sasl shadow src sshd staff sudo sync sys
	syslog tape tty users utmp uucp video voice www-data`)

// checkCreatedUser only warns, as the stack file does not show what the image holds.
func (n *Node) checkCreatedUser(c *checker) {
	if slices.Contains(takenNames, n.SSH.User) {
		c.warn(n.at("ssh", "user"), "%q is a group or a system user in Ubuntu's or Debian's images, where cloud-init then makes no login; "+
			"use another name, such as %s", n.SSH.User, createdUser)
	}
}

// withoutKeyComment leaves out the comment of a public key, which is free text such as a laptop's name. Any other text stays whole.
func withoutKeyComment(text string) string {
	if !strings.Contains(text, " AAAA") || strings.ContainsFunc(text, unicode.IsControl) {
		return text
	}
	if _, comment, _, _, err := ssh.ParseAuthorizedKey([]byte(text)); err == nil {
		return strings.TrimSuffix(text, comment)
	}
	return text
}

// checkHostKey takes a line of a .pub file, of known_hosts or of ssh-keyscan, and leaves type and key.
func (c *checker) checkHostKey(at path, line *string) {
	key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(*line))
	switch {
	case err != nil:
		c.fault(at, "is not a public key; paste the line in the host's /etc/ssh/ssh_host_ed25519_key.pub, not a fingerprint")
	case key.Type() == ssh.KeyAlgoRSA:
		c.fault(at, "is an RSA key, which Pulumi's SSH client can only check with SHA-1; use the host's ed25519 or ECDSA key")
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
		c.fault(at, "has a passphrase; use a key without one")
	} else if err != nil {
		c.fault(at, "is not a private key; store the key itself, not its file name: pulumi config set --secret --path '%s' < KEY_FILE", at)
	}
}
