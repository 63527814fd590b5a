// Package kubeconfig reads the kubeconfigs that a stack exports, and puts them where kubectl finds them.
package kubeconfig

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/keelson/keelson/internal/privatefile"
)

// Admin is one cluster and its administrator's login. The data fields hold PEM in base64.
type Admin struct {
	// Name names the cluster, the user and the context.
	Name    string
	Cluster Cluster
	User    User
}

// Cluster says where an API is.
type Cluster struct {
	Server   string `yaml:"server"`
	CA       string `yaml:"certificate-authority-data"`
	ProxyURL string `yaml:"proxy-url,omitempty"`
}

// User is a client certificate.
type User struct {
	Certificate string `yaml:"client-certificate-data"`
	Key         string `yaml:"client-key-data"`
}

type contextEntry struct {
	Cluster string `yaml:"cluster"`
	User    string `yaml:"user"`
}

type entry struct {
	Name    string       `yaml:"name"`
	Cluster Cluster      `yaml:"cluster,omitempty"`
	User    User         `yaml:"user,omitempty"`
	Context contextEntry `yaml:"context,omitempty"`
}

type file struct {
	APIVersion     string  `yaml:"apiVersion"`
	Kind           string  `yaml:"kind"`
	Clusters       []entry `yaml:"clusters"`
	Users          []entry `yaml:"users"`
	Contexts       []entry `yaml:"contexts"`
	CurrentContext string  `yaml:"current-context"`
}

// Parse reads one of a stack's kubeconfig outputs.
func Parse(text string) (Admin, error) {
	var f file
	// The parser's own errors quote the text, which holds a key.
	if yaml.Unmarshal([]byte(text), &f) != nil || len(f.Clusters) != 1 || len(f.Users) != 1 {
		return Admin{}, errors.New("the stack's outputs hold no kubeconfig; run `pulumi up` to its end")
	}
	return Admin{Name: f.CurrentContext, Cluster: f.Clusters[0].Cluster, User: f.Users[0].User}, nil
}

func (a Admin) file() file {
	return file{
		APIVersion: "v1", Kind: "Config", CurrentContext: a.Name,
		Clusters: []entry{{Name: a.Name, Cluster: a.Cluster}},
		Users:    []entry{{Name: a.Name, User: a.User}},
		Contexts: []entry{{Name: a.Name, Context: contextEntry{Cluster: a.Name, User: a.Name}}},
	}
}

func write(path string, document any) error {
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := encoder.Encode(document); err != nil {
		return err
	}
	return privatefile.Write(path, []byte(text.String()))
}

const (
	publicFile  = "k3s-public.yaml"
	privateFile = "k3s-private.yaml"
)

// Export writes both kubeconfigs into a folder, and returns the path of the link "config" to one of them.
func Export(dir string, public, private Admin, linkPrivate bool) (string, error) {
	link := filepath.Join(dir, "config")
	if _, err := os.Lstat(link); err == nil {
		if target, _ := os.Readlink(link); target != publicFile && target != privateFile {
			return "", fmt.Errorf("%s is not a link that keelson made, so it stays; choose another --dir, or add the cluster to it with --merge", link)
		}
	}
	if err := errors.Join(write(filepath.Join(dir, publicFile), public.file()), write(filepath.Join(dir, privateFile), private.file())); err != nil {
		return "", err
	}
	target := publicFile
	if linkPrivate {
		target = privateFile
	}
	os.Remove(link)
	return link, os.Symlink(target, link)
}
