package netboxapi

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var lan = netip.MustParsePrefix("10.0.0.0/24")

func findPrefix(t *testing.T, login Login, vrf string) (Prefix, error) {
	t.Helper()
	client, err := New(login)
	require.NoError(t, err)
	return client.FindPrefix(t.Context(), lan, vrf)
}

func TestEachFailureNamesItsCauseAndNoToken(t *testing.T) {
	for wanted, c := range map[string]struct {
		status int
		body   string
	}{
		"refuses netbox.token (Token expired)":     {403, `{"detail": "Token expired"}`},
		"redirects to https://sso.example.com/in;": {302, ""},
		"answers with 200 OK, and not as NetBox":   {200, "<html>Authorization: Token canary"},
		"answers with 403 Forbidden, and not as":   {403, "<html>Authorization: Token canary"},
		"has failed with 502 Bad Gateway":          {502, "canary"},
		"has not listed all matches":               {200, `{"count": 2, "results": [{}]}`},
		"has no prefix 10.0.0.0/24":                {200, `{"count": 1, "results": [{"id": 1, "prefix": "10.0.0.0/16"}]}`},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "https://sso.example.com/in?token=canary")
			w.WriteHeader(c.status)
			fmt.Fprintln(w, c.body)
		}))
		_, err := findPrefix(t, Login{URL: server.URL, Token: "canary"}, "")
		server.Close()
		require.ErrorContains(t, err, wanted)
		assert.NotContains(t, err.Error(), "canary")
	}
}

func TestAPrefixIsChosenByItsVRF(t *testing.T) {
	const global, red, blue = `{"id": 1, "prefix": "10.0.0.0/24", "vrf": null}`,
		`{"id": 2, "prefix": "10.0.0.0/24", "vrf": {"id": 7, "name": "red"}}`, `{"id": 3, "prefix": "10.0.0.0/24", "vrf": {"id": 8, "name": "blue"}}`
	for _, c := range []struct {
		count       int
		found, name string
		id          int
	}{{1, red, "", 2}, {2, red + "," + global, "", 1}, {2, red + "," + blue, "blue", 3}, {2, red + "," + blue, "", 0}, {1, global, "red", 0}} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, `{"count": %d, "results": [%s]}`, c.count, c.found)
		}))
		prefix, err := findPrefix(t, Login{URL: server.URL}, c.name)
		server.Close()
		assert.Equal(t, c.id, prefix.ID, c)
		if c.id == 0 {
			assert.ErrorContains(t, err, "set netbox.vrf")
		}
	}
}

func TestAPrivateAuthorityAndBothKindsOfToken(t *testing.T) {
	var header string
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header = r.Header.Get("Authorization")
		fmt.Fprintln(w, `{"count": 1, "results": [{"id": 1, "prefix": "10.0.0.0/24"}]}`)
	}))
	defer server.Close()
	_, err := findPrefix(t, Login{URL: server.URL}, "")
	require.ErrorContains(t, err, "give its CA certificate in netbox.caCertificate")

	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	for wanted, login := range map[string]Login{
		"Token abc":      {URL: server.URL, Token: "abc", CACertificate: string(authority)},
		"Bearer nbt_a.b": {URL: server.URL, Token: "nbt_a.b", Insecure: true},
	} {
		_, err = findPrefix(t, login, "")
		require.NoError(t, err)
		assert.Equal(t, wanted, header)
	}
}
