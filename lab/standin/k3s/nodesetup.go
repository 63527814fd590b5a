package main

import (
	"bytes"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"io"
	"maps"
	"net/http"
	"regexp"
	"strings"
)

// clusterFlags are the server's settings that apply to every node.
var clusterFlags = []string{"cluster-cidr", "service-cidr", "cluster-dns", "cluster-domain", "flannel-backend", "disable-kube-proxy", "disable-network-policy"}

// nodeSetup is what a server gives a node that has logged in.
type nodeSetup struct {
	Kubelet, KubeProxy, Controller, Serving keyPair
	ServerCA, ClientCA                      []byte
	Settings                                settings
}

func (s *server) setUpNode(login nodeLogin) nodeSetup {
	setup := nodeSetup{
		Kubelet: sign(&s.ClientCA, &x509.Certificate{
			Subject:  pkix.Name{CommonName: "system:node:" + login.Name, Organization: []string{"system:nodes"}, OrganizationalUnit: []string{login.Version}},
			NotAfter: leafExpiry(), ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
		}),
		KubeProxy:  s.ClientCA.issueClient("system:kube-proxy"),
		Controller: s.ClientCA.issueClient("system:k3s-controller"),
		Serving:    s.ServerCA.issueServer(login.Name, login.Address),
		ServerCA:   s.ServerCA.Cert, ClientCA: s.ClientCA.Cert, Settings: settings{},
	}
	for _, flag := range clusterFlags {
		setup.Settings[flag] = s.config[flag]
	}
	return setup
}

// write leaves the credentials where the node's programs read them.
func (n nodeSetup) write(apiURL string) error {
	return errors.Join(
		writeFiles(agentDir, map[string][]byte{
			"server-ca.crt": n.ServerCA, "client-ca.crt": n.ClientCA, "serving-kubelet.crt": n.Serving.Cert, "serving-kubelet.key": n.Serving.Key,
		}),
		writeNodeKubeconfig("kubelet", "client-kubelet", apiURL, n.Kubelet),
		writeNodeKubeconfig("kubeproxy", "client-kube-proxy", apiURL, n.KubeProxy),
		writeNodeKubeconfig("k3scontroller", "client-k3s-controller", apiURL, n.Controller))
}

// mergedWith returns a node's own settings, overridden by the cluster's.
func (n nodeSetup) mergedWith(own settings) settings {
	merged := maps.Clone(own)
	maps.Copy(merged, n.Settings)
	return merged
}

var kubeletVersion = regexp.MustCompile(`"kubeletVersion":"[^"]+"`)

// reportRelease makes a Node show its K3s release, as K3s's own kubelet does. The lab has one kubelet for all releases,
// so the version is stored in the kubelet's certificate, and replaces the version in each status update.
func reportRelease(request *http.Request, sender pkix.Name) {
	if len(sender.OrganizationalUnit) == 0 || request.Body == nil || !strings.HasPrefix(request.URL.Path, "/api/v1/nodes") {
		return
	}
	body, _ := io.ReadAll(request.Body) // The API server refuses one that is cut short.
	body = kubeletVersion.ReplaceAllLiteral(body, []byte(`"kubeletVersion":"`+sender.OrganizationalUnit[0]+`"`))
	request.Body, request.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
}
