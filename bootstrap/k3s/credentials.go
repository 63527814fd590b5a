package k3s

import (
	"encoding/base64"
	"errors"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/bootstrap/remote"
	"github.com/keelson/keelson/internal/kubeconfig"
)

// readCredentials fetches what only the running cluster knows, and derives the cluster's outputs from it.
func (g *graph) readCredentials() error {
	lead := g.lead()
	step, err := remote.NewStep(g.ctx, g.name+"-credentials", remote.StepArgs{
		Host: lead.host,
		Script: remote.Script{
			Sources: []string{credentialsSource},
			// No script reads it: until one update has succeeded, a rebuilt lead may found the cluster anew.
			Values: pulumi.StringMap{"LIFE": lead.life()},
		},
		Subject:       lead.Name,
		Create:        "credentials",
		Triggers:      pulumi.Array{pulumi.Int(g.args.Renewals)},
		Once:          g.isFounded(),
		Timeout:       g.args.Timeout,
		SecretResults: true,
	}, g.options, after(lead.apply))
	if err != nil {
		return err
	}

	c := g.cluster
	c.ID = step.Fact(g.ctx, "ca-hash")
	if g.isFounded() {
		// A preview that did not know it would plan to install everything in the cluster again.
		c.ID = pulumi.String(g.args.Past.ID).ToStringOutput()
	}
	c.KubeconfigExpires = pulumi.Unsecret(step.Result("kubeconfig").ApplyT(func(encoded string) (string, error) {
		_, expires, err := readKubeconfig(encoded)
		return expires.UTC().Format(time.RFC3339), err
	})).(pulumi.StringOutput)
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
			admin, _, err := readKubeconfig(all[0].(string))
			if err != nil {
				return "", err
			}
			admin.Name, admin.Cluster.Server, admin.Cluster.ProxyURL = g.args.Name, all[1].(string), proxyURL
			return admin.Text()
		}).(pulumi.StringOutput)
	}
	c.Kubeconfig, c.PrivateKubeconfig = kubeconfigFor(c.APIURL, g.args.ProxyURL), kubeconfigFor(c.PrivateAPIURL, "")
	return nil
}

// readKubeconfig takes a server's kubeconfig in base64.
func readKubeconfig(encoded string) (_ kubeconfig.Admin, expires time.Time, _ error) {
	text, _ := base64.StdEncoding.DecodeString(encoded)
	admin, err := kubeconfig.Parse(string(text))
	expires, hasCertificate := kubeconfig.Expiry(admin.User.Certificate)
	if err != nil || !hasCertificate {
		err = errors.New("/etc/rancher/k3s/k3s.yaml on the lead server is not the kubeconfig that K3s writes; restart K3s there")
	}
	return admin, expires, err
}
