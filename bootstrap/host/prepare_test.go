package host

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/keelson/keelson/internal/shelltest"
)

func TestOnlyTheStacksOwnKeysAreRevoked(t *testing.T) {
	const login = `MANAGE_KEYS=true LOGIN=admin AUTHORIZED_KEYS=()
		getent() { echo "admin:x:1:1::$ROOT"; }
		runuser() { "${@:4}"; }
		mkdir .ssh; printf '%s\n' own 'old keelson' >.ssh/authorized_keys`
	for change, want := range map[string]string{
		"AUTHORIZED_KEYS=('new keelson')": "own\nnew keelson",
		":":                               "own",
		"MANAGE_KEYS=false":               "own\nold keelson",
		"echo 'old keelson' >.ssh/authorized_keys": "FAIL: would have no authorised SSH key left. Keep one in ssh.publicKeys.",
	} {
		assert.Equal(t, want, shelltest.Run(t, prepareSource, login, change, "authorize_keys; cat .ssh/authorized_keys"), change)
	}
}
