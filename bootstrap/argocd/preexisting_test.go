package argocd

import (
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/internal/kubeconfig"
	"github.com/keelson/keelson/internal/mocks"
)

// adoptedCluster returns a cluster whose API is the handler.
func adoptedCluster(t *testing.T, api http.HandlerFunc) Cluster {
	t.Helper()
	server := httptest.NewTLSServer(api)
	t.Cleanup(server.Close)
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	encode := func(kind string, der []byte) string {
		return base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
	}
	certificate := encode("CERTIFICATE", server.Certificate().Raw)
	text, err := kubeconfig.Admin{
		Name:    "test",
		Cluster: kubeconfig.Cluster{Server: server.URL, CA: certificate},
		User:    kubeconfig.User{Certificate: certificate, Key: encode("PRIVATE KEY", key)},
	}.Text()
	require.NoError(t, err)
	return Cluster{Kubeconfig: pulumi.String(text), ID: pulumi.String("cluster"), IsAdopted: true}
}

// withDeployment is an API that has one Deployment and nothing else.
func withDeployment(namespace, name string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		items := ""
		if r.URL.Path == "/apis/apps/v1/deployments" {
			items = fmt.Sprintf(`{"metadata": {"namespace": %q, "name": %q}}`, namespace, name)
		}
		fmt.Fprintf(w, `{"items": [%s]}`, items)
	}
}

func installOn(world *mocks.World, cluster Cluster) error {
	return world.Run(func(ctx *pulumi.Context) error {
		_, err := NewInstallation(ctx, "argocd", Args{Cluster: cluster, Apps: oneApp})
		return err
	})
}

func TestAnAdoptedClusterGetsTheReleaseOnlyIfItHasNoArgoCD(t *testing.T) {
	for deployment, wanted := range map[string][]string{"argocd-server": nil, "other": {ownRelease}} {
		world := newWorld("a")
		require.NoError(t, installOn(world, adoptedCluster(t, withDeployment(Namespace, deployment))))
		assert.Equal(t, wanted, releases(world), deployment)
		assert.Contains(t, world.Names(), rootApp, deployment)
	}
}

func TestAnArgoCDInAnotherNamespaceIsRefused(t *testing.T) {
	world := newWorld("a")
	assert.ErrorContains(t, installOn(world, adoptedCluster(t, withDeployment("gitops", "argocd-server"))), "has an Argo CD in the namespace gitops")
	assert.Empty(t, releases(world))
}

func TestNothingIsInstalledOnAnAdoptedClusterThatCannotBeListed(t *testing.T) {
	world := newWorld("a")
	err := installOn(world, adoptedCluster(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }))
	assert.ErrorContains(t, err, `the Kubernetes API has failed with "503 Service Unavailable"`)
	assert.Empty(t, releases(world))
}
