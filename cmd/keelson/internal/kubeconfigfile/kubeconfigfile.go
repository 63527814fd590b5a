// Package kubeconfigfile puts a stack's kubeconfig where kubectl finds it.
package kubeconfigfile

import (
	"errors"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/keelson/keelson/cmd/keelson/internal/privatefile"
)

// Admin is a cluster and its administrator's credentials.
type Admin struct {
	// Name is the name of the cluster, the user and the context.
	Name    string
	Cluster *api.Cluster
	User    *api.AuthInfo
}

// Parse reads a kubeconfig from a stack's outputs.
func Parse(text string) (Admin, error) {
	// The parser's own errors may quote the text, which holds a private key.
	errMissing := errors.New("the stack's outputs have no kubeconfig; run `pulumi up` until it succeeds")
	config, err := clientcmd.Load([]byte(text))
	if err != nil {
		return Admin{}, errMissing
	}
	name := config.CurrentContext
	admin := Admin{Name: name, Cluster: config.Clusters[name], User: config.AuthInfos[name]}
	if admin.Cluster == nil || admin.User == nil {
		return Admin{}, errMissing
	}
	return admin, nil
}

// Config returns a kubeconfig with only this cluster.
func (a Admin) Config() *api.Config {
	config := api.NewConfig()
	a.addTo(config)
	return config
}

// addTo sets the three entries. An existing context keeps its namespace, and an existing current context stays selected.
func (a Admin) addTo(config *api.Config) {
	config.Clusters[a.Name] = a.Cluster
	config.AuthInfos[a.Name] = a.User
	context := config.Contexts[a.Name]
	if context == nil {
		context = api.NewContext()
	}
	context.Cluster, context.AuthInfo = a.Name, a.Name
	config.Contexts[a.Name] = context
	if config.CurrentContext == "" {
		config.CurrentContext = a.Name
	}
}

// write avoids clientcmd.WriteToFile and ModifyConfig. They truncate the file in place, so a full disk would destroy it,
// and they keep a mode that lets others read the key.
func write(path string, config *api.Config) error {
	text, err := clientcmd.Write(*config)
	if err != nil {
		return err
	}
	return privatefile.Write(path, text)
}
