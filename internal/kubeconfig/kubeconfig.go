// Package kubeconfig reads and writes the kubeconfig of a cluster's administrator, and makes simple API requests with it.
//
// It is for the Pulumi program, which users compile before their first update and so goes without client-go. The CLI uses client-go.
package kubeconfig

import (
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"strings"
	"time"

	"gopkg.in/yaml.v3"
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

// file has the fields that K3s writes.
type file struct {
	APIVersion     string  `yaml:"apiVersion"`
	Kind           string  `yaml:"kind"`
	Clusters       []entry `yaml:"clusters"`
	Users          []entry `yaml:"users"`
	Contexts       []entry `yaml:"contexts"`
	CurrentContext string  `yaml:"current-context"`
}

// Parse reads a server's kubeconfig, or one of a stack's outputs.
func Parse(text string) (Admin, error) {
	var f file
	// The parser's own errors quote the text, which holds a key.
	if yaml.Unmarshal([]byte(text), &f) != nil || len(f.Clusters) != 1 || len(f.Users) != 1 {
		return Admin{}, errors.New("the stack's outputs have no kubeconfig; run `pulumi up` until it succeeds")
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

// Text returns the kubeconfig.
func (a Admin) Text() (string, error) {
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err := encoder.Encode(a.file())
	return text.String(), err
}

// Expiry returns when the first certificate in a base64-encoded PEM file expires.
func Expiry(encoded string) (time.Time, bool) {
	text, _ := base64.StdEncoding.DecodeString(encoded)
	block, _ := pem.Decode(text)
	if block == nil {
		return time.Time{}, false
	}
	certificate, err := x509.ParseCertificate(block.Bytes)
	if err != nil {
		return time.Time{}, false
	}
	return certificate.NotAfter, true
}
