package verify

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/internal/kubeconfig"
	"github.com/keelson/keelson/internal/mocks"
)

func encodePEM(kind string, der []byte) string {
	return base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

// serveAPI starts an API that demands a client certificate, and returns a kubeconfig for it.
func serveAPI(t *testing.T, handler http.HandlerFunc) kubeconfig.Admin {
	t.Helper()
	server := httptest.NewUnstartedServer(handler)
	server.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	server.StartTLS()
	t.Cleanup(server.Close)
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	certificate := encodePEM("CERTIFICATE", server.Certificate().Raw)
	return kubeconfig.Admin{
		Name:    "prod",
		Cluster: kubeconfig.Cluster{Server: server.URL, CA: certificate},
		User:    kubeconfig.User{Certificate: certificate, Key: encodePEM("PRIVATE KEY", key)},
	}
}

func TestTheAPIIsReadWithTheStacksKubeconfig(t *testing.T) {
	text, err := serveAPI(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/api/v1/nodes" && r.URL.Query().Get("fieldSelector") == "metadata.name=a" {
			fmt.Fprintln(w, `{"items": [{"metadata": {"name": "a"}}]}`)
			return
		}
		fmt.Fprintln(w, `{"items": []}`)
	}).Text()
	require.NoError(t, err)
	get, err := directGetter(t.Context(), text)
	require.NoError(t, err)
	found := fetch[kubeNode](get, "/api/v1/nodes", "a")
	require.NoError(t, found.err)
	require.Equal(t, "a", found.object.Metadata.Name)
	require.Equal(t, fetched[kubeNode]{}, fetch[kubeNode](get, "/api/v1/nodes", "b"))
}

func TestEachFailureOfTheAPIHasItsRemedy(t *testing.T) {
	rejected := serveAPI(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) })
	otherCluster, err := kubeconfig.Parse(mocks.Kubeconfig)
	require.NoError(t, err)
	withOtherCA := rejected
	withOtherCA.Cluster.CA = otherCluster.User.Certificate
	hangsUp := serveAPI(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })

	for wanted, admin := range map[string]kubeconfig.Admin{
		"answers on a, but not with the stack's kubeconfig.*`keelson kubeconfig`": rejected,
		"belongs to another cluster.*k3s.apiHost":                                 withOtherCA,
		"answers on a, but is unreachable from this machine.*firewalls":           hangsUp,
	} {
		o := healthy()
		o.out.Kubeconfig, err = admin.Text()
		require.NoError(t, err)
		o.readAPI(t.Context(), func(node, _ string) (string, error) {
			if node != "a" {
				return "", errors.New("only a server has kubectl")
			}
			return `{"items": []}`, nil
		})
		result := o.checkAPI()[0]
		require.Regexp(t, wanted, result.Detail+" "+result.Remedy)
	}
}
