package config

import (
	"crypto/ed25519"
	"encoding/pem"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"
)

func TestAKeysCommentIsFreeText(t *testing.T) {
	const key = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAILslSrazU/TKP3+PGqI04L/FQh7AUjhc2vISN+qo5HFU"
	stack := func(line string) string {
		return threeServers("", `ssh: {hostKey: "`+key+` root@“nas”"}`) + `  keelson:ssh: {publicKeys: ["` + line + `"]}`
	}
	assert.Equal(t, []string{key + " Anna’s laptop – work"}, configOf(t, stack(key+" Anna’s laptop – work")).SSH.PublicKeys)
	for _, damaged := range []string{"ssh–" + key[4:] + " laptop", key + ` one\ntwo`, "from=“a” " + key} {
		_, faults := faultsOf(t, stack(damaged))
		assert.Len(t, faults, 1, damaged)
	}
}

func TestANodeCanHaveItsOwnKey(t *testing.T) {
	block, err := ssh.MarshalPrivateKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)), "")
	require.NoError(t, err)
	key := string(pem.EncodeToMemory(block))
	own := fmt.Sprintf("ssh: {privateKey: %q}", key)

	cfg := configOf(t, threeServers("", "members: {server-2: {"+own+"}}")+fmt.Sprintf("  keelson:ssh: {bastion: {host: jump, privateKey: %q}}", key))
	assert.Equal(t, []Secret{"", Secret(key), Secret(key)}, []Secret{cfg.Nodes[0].SSH.PrivateKey, cfg.Nodes[1].SSH.PrivateKey, cfg.SSH.Bastion.PrivateKey})
	configOf(t, threeServers("", "ssh: {privateKey: {secure: abc}}"))

	_, faults := faultsOf(t, threeServers("", "ssh: {privateKey: ~/.ssh/id_ed25519}"))
	require.Len(t, faults, 1)
	assert.Contains(t, faults[0], "nodes.server.ssh.privateKey: is not a private key")

	_, faults = faultsOf(t, plainStackWith(t, "memory: 2GiB", own))
	require.Len(t, faults, 1)
	assert.Contains(t, faults[0], "applies only to an existing host")
}
