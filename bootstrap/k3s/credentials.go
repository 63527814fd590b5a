package k3s

import (
	"encoding/base64"
	"errors"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"gopkg.in/yaml.v3"

	"github.com/keelson/keelson/bootstrap/remote"
)

// readCredentials fetches what only the running cluster knows, and derives the cluster's outputs from it.
func (g *graph) readCredentials() error {
	lead := g.lead()
	step, err := remote.NewStep(g.ctx, g.name+"-credentials", remote.StepArgs{
		Host: lead.host,
		Script: remote.Script{
			Sources: []string{credentialsSource},
			Values:  pulumi.StringMap{"LIFE": lead.apply.Life()},
		},
		Subject:       lead.Name,
		Create:        "credentials",
		Timeout:       g.args.Timeout,
		SecretResults: true,
	}, g.options)
	if err != nil {
		return err
	}

	c := g.cluster
	c.ID = pulumi.Unsecret(step.Result("ca-hash")).(pulumi.StringOutput)
	// With the CA's hash in its token, a node checks the server before it sends the password.
	c.ServerToken = pulumi.Sprintf("K10%s::server:%s", c.ID, g.serverPassword)
	c.AgentToken = pulumi.Sprintf("K10%s::node:%s", c.ID, g.agentPassword)

	apiHost := g.args.APIHost
	if apiHost == nil {
		apiHost = lead.operatorHost()
	}
	c.APIURL = pulumi.Sprintf("https://%s:6443", apiHost)
	c.PrivateAPIURL = pulumi.Sprintf("https://%s:6443", lead.PrivateIP)
	kubeconfigFor := func(url pulumi.StringOutput, proxyURL string) pulumi.StringOutput {
		return pulumi.All(step.Result("kubeconfig"), url).ApplyT(func(all []any) (string, error) {
			return retarget(all[0].(string), g.args.Name, all[1].(string), proxyURL)
		}).(pulumi.StringOutput)
	}
	c.Kubeconfig, c.PrivateKubeconfig = kubeconfigFor(c.APIURL, g.args.ProxyURL), kubeconfigFor(c.PrivateAPIURL, "")
	return nil
}

// kubeconfig holds what K3s writes. client-go's type would bring most of Kubernetes into the build.
type kubeconfig struct {
	APIVersion     string            `yaml:"apiVersion"`
	Kind           string            `yaml:"kind"`
	Clusters       []kubeconfigEntry `yaml:"clusters"`
	Users          []kubeconfigEntry `yaml:"users"`
	Contexts       []kubeconfigEntry `yaml:"contexts"`
	CurrentContext string            `yaml:"current-context"`
}

type kubeconfigEntry struct {
	Name    string            `yaml:"name"`
	Cluster map[string]string `yaml:"cluster,omitempty"`
	User    map[string]string `yaml:"user,omitempty"`
	Context map[string]string `yaml:"context,omitempty"`
}

// retarget names a server's kubeconfig, given in base64, and points it at a URL.
func retarget(encoded, name, url, proxyURL string) (string, error) {
	var config kubeconfig
	text, err := base64.StdEncoding.DecodeString(encoded)
	// The parser's own errors quote the text, which holds a key.
	if err != nil || yaml.Unmarshal(text, &config) != nil || len(config.Clusters) != 1 || len(config.Users) != 1 || config.Clusters[0].Cluster == nil {
		return "", errors.New("/etc/rancher/k3s/k3s.yaml on the lead server is not the kubeconfig that K3s writes; restart K3s there")
	}
	config.Clusters[0].Cluster["server"] = url
	if proxyURL != "" {
		config.Clusters[0].Cluster["proxy-url"] = proxyURL
	}
	config.Clusters[0].Name, config.Users[0].Name, config.CurrentContext = name, name, name
	config.Contexts = []kubeconfigEntry{{Name: name, Context: map[string]string{"cluster": name, "user": name}}}
	text, err = yaml.Marshal(config)
	return string(text), err
}
