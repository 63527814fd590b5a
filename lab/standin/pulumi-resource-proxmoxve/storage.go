package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/keelson/keelson/internal/pluginkit"
	"github.com/keelson/keelson/internal/shell"
	"github.com/keelson/keelson/lab/internal/run"
)

// file returns the path of a download or snippet, given as STORAGE:CONTENT/NAME. Each host has its own.
func (c *cluster) file(node, id string) string {
	_, name, _ := strings.Cut(id, ":")
	return c.world.Path("proxmox", "hosts", node, name)
}

func (c *cluster) readFile(node, id string) (string, error) {
	content, err := os.ReadFile(c.file(node, id))
	if err != nil {
		return "", fmt.Errorf("volume '%s' does not exist", id)
	}
	return string(content), nil
}

type location struct {
	NodeName    string `json:"nodeName"`
	DatastoreID string `json:"datastoreId"`
	ContentType string `json:"contentType"`
}

func (l location) id(name string) string { return l.DatastoreID + ":" + l.ContentType + "/" + name }

// fileOperations serves a file that put stores.
func fileOperations[S any](where func(S) (location, string), put func(*cluster, S) error) operations[S, S] {
	path := func(c *cluster, state S) string {
		l, name := where(state)
		return c.file(l.NodeName, l.id(name))
	}
	return operations[S, S]{
		create: func(c *cluster, _ context.Context, in S) (string, S, error) {
			l, name := where(in)
			if err := cmp.Or(c.checkNode(l.NodeName), c.checkStorage(l.DatastoreID, c.FileStorages)); err != nil {
				return "", in, err
			}
			return l.id(name), in, put(c, in)
		},
		read: func(c *cluster, _ context.Context, old S) (S, error) {
			if !run.Exists(path(c, old)) {
				return old, pluginkit.ErrGone
			}
			return old, nil
		},
		update: func(_ *cluster, _ context.Context, _, in S) (S, error) { return in, nil },
		delete: func(c *cluster, _ context.Context, old S) error { return os.RemoveAll(path(c, old)) },
	}
}

type download struct {
	location
	URL                string `json:"url"`
	FileName           string `json:"fileName"`
	Checksum           string `json:"checksum,omitempty"`
	ChecksumAlgorithm  string `json:"checksumAlgorithm,omitempty"`
	Overwrite          *bool  `json:"overwrite,omitempty"`
	OverwriteUnmanaged bool   `json:"overwriteUnmanaged,omitempty"`
}

var extensions = map[string]*regexp.Regexp{
	"import": regexp.MustCompile(`\.(qcow2|raw|vmdk|ova)$`),
	"vztmpl": regexp.MustCompile(`\.tar\.(gz|xz|zst|bz2)$`),
	"iso":    regexp.MustCompile(`\.(iso|img)$`),
}

// A download fetches nothing: every guest boots the lab's own image. The file holds its URL.
func downloadResource(s settings) pluginkit.Type {
	return fileOperations(func(d download) (location, string) { return d.location, d.FileName }, func(c *cluster, d download) error {
		if err := cmp.Or(c.require("/storage/"+d.DatastoreID, "Datastore.AllocateTemplate"), c.require("/", "Sys.Audit", "Sys.Modify")); err != nil {
			return err
		}
		path := c.file(d.NodeName, d.id(d.FileName))
		switch pattern := extensions[d.ContentType]; {
		case pattern == nil || !pattern.MatchString(d.FileName):
			return errors.New("HTTP 400: filename: wrong file extension")
		case (d.Checksum == "") != (d.ChecksumAlgorithm == ""):
			return errors.New("checksum and checksumAlgorithm must be given together")
		case run.Exists(path) && !d.OverwriteUnmanaged:
			return fmt.Errorf("refusing to override existing file '%s'", d.FileName)
		}
		return run.WriteFile(path, d.URL, 0o600)
	}).on(s, pluginkit.Resource[download, download]{
		Replaces: []string{"nodeName", "datastoreId", "contentType", "url", "fileName", "checksum"},
	})
}

type snippet struct {
	location
	Overwrite *bool `json:"overwrite,omitempty"`
	SourceRaw struct {
		FileName string `json:"fileName"`
		Data     string `json:"data"`
	} `json:"sourceRaw"`
}

func snippetResource(s settings) pluginkit.Type {
	return fileOperations(func(f snippet) (location, string) { return f.location, f.SourceRaw.FileName }, func(c *cluster, f snippet) error {
		client, err := c.ssh.dial(f.NodeName)
		if err != nil {
			return fmt.Errorf("unable to authenticate over SSH to %s: %w", f.NodeName, err)
		}
		defer client.Close()
		session, err := client.NewSession()
		if err != nil {
			return err
		}
		session.Stdin = strings.NewReader(f.SourceRaw.Data)
		return session.Run("sudo -n tee " + shell.Quote("/var/lib/vz/"+f.ContentType+"/"+f.SourceRaw.FileName))
	}).on(s, pluginkit.Resource[snippet, snippet]{
		Replaces: []string{"nodeName", "datastoreId", "contentType", "sourceRaw.fileName", "sourceRaw.data"},
	})
}

type sshSettings struct {
	Username   string `json:"username"`
	Password   string `json:"password"`
	PrivateKey string `json:"privateKey"`
	Agent      bool   `json:"agent"`
	Nodes      []struct {
		Name    string `json:"name"`
		Address string `json:"address"`
		Port    int    `json:"port"`
	} `json:"nodes"`
}

func (s *sshSettings) dial(node string) (*ssh.Client, error) {
	if s == nil {
		return nil, errors.New("the provider has no ssh block")
	}
	var signers []ssh.Signer
	if link, err := net.Dial("unix", os.Getenv("SSH_AUTH_SOCK")); err == nil {
		defer link.Close()
		if s.Agent {
			signers, _ = agent.NewClient(link).Signers()
		}
	}
	if key, err := ssh.ParsePrivateKey([]byte(s.PrivateKey)); err == nil {
		signers = append(signers, key)
	}
	for _, host := range s.Nodes {
		if host.Name == node {
			return ssh.Dial("tcp", net.JoinHostPort(host.Address, strconv.Itoa(cmp.Or(host.Port, 22))), &ssh.ClientConfig{
				User:    s.Username,
				Auth:    []ssh.AuthMethod{ssh.PublicKeys(signers...), ssh.Password(s.Password)},
				Timeout: time.Minute,
				// The real plugin accepts an unknown host key.
				HostKeyCallback: func(string, net.Addr, ssh.PublicKey) error { return nil },
			})
		}
	}
	return nil, errors.New("its address is not known")
}
