//go:build lab

package test

import (
	"encoding/base64"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// requireDNSRecipe runs the lab's stack with examples/with-dns in Keelson's place, against real BIND. The records are "NAME ADDRESS".
func (l *lab) requireDNSRecipe(records ...string) {
	l.t.Helper()
	key, bind := base64.StdEncoding.EncodeToString([]byte("canary-dns-key")), filepath.Join(l.dir, "bind")
	outside(l.t, ".", "bash", "testdata/bind.sh", bind, key)
	checkout, err := filepath.Abs("../..")
	require.NoError(l.t, err)
	l.shell(`mkdir -p ../bin && ln -s "$1"/run-from/* ../bin/ && named -c "$1/zones/named.conf" >/dev/null 2>&1
		mv program ../keelson-program && go build -C "$2" -trimpath -ldflags='-s -w' -o "$PWD/program" ./examples/with-dns
		pulumi config set-all --plaintext dns:server='127.0.0.1 5300' --plaintext dns:zone=example.com --secret dns:key="hmac-sha256:keelson $3"`,
		bind, checkout, key)
	served := func() (found []string) {
		for _, record := range records {
			name, _, _ := strings.Cut(record, " ")
			found = append(found, strings.Fields(l.exec("dig", "+short", "-p", "5300", "@127.0.0.1", name+".example.com"))...)
		}
		return found
	}
	created, addresses := []string{"created command dns"}, []string{}
	for _, record := range records {
		name, address, _ := strings.Cut(record, " ")
		created, addresses = append(created, "created Command "+name+".example.com"), append(addresses, address)
	}

	printed := l.exec("pulumi", "up", "--yes", "--skip-preview")
	require.ElementsMatch(l.t, created, changes(printed), "the stack itself stays as it is")
	require.Equal(l.t, addresses, served())
	require.NotContains(l.t, printed+l.exec("pulumi", "stack", "export"), key)

	// Keelson's own program lacks the records, so they are deleted.
	l.shell("mv ../keelson-program program && pulumi up --yes --skip-preview")
	require.Empty(l.t, served())
}

func serveVIPByDNS(_ *testing.T, l *lab) { l.requireDNSRecipe("api " + l.outputs().VIP) }
