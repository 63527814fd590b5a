package pulumicli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"github.com/keelson/keelson/cmd/keelson/internal/nodessh"
	"github.com/keelson/keelson/stacks/config"
)

// Keys returns the stack file's SSH keys as they are written. It does not validate the file, so that `keelson ssh` works in the middle of an edit.
func (s Stack) Keys(ctx context.Context) (nodessh.Keys, error) {
	var source config.Source
	if err := s.decrypt(ctx, &source); err != nil {
		return nodessh.Keys{}, err
	}
	return readKeys(source.Values), nil
}

func readKeys(values map[string]string) nodessh.Keys {
	type entry struct {
		SSH     struct{ PrivateKey config.Secret }
		Count   json.Number
		Members map[string]entry
	}
	keys := nodessh.Keys{Nodes: map[string]config.Secret{}}
	var pools map[string]entry
	// Errors are ignored: Unmarshal continues past a value of the wrong type, such as a quoted port, and only the keys are needed.
	_ = json.Unmarshal([]byte(values[config.Namespace+":ssh"]), &keys.Section)
	_ = json.Unmarshal([]byte(values[config.Namespace+":nodes"]), &pools)
	for name, pool := range pools {
		count, err := pool.Count.Int64()
		if err != nil {
			keys.Nodes[name] = pool.SSH.PrivateKey
		}
		for i := range min(count, config.MaxNodes) {
			member := fmt.Sprint(name, "-", i+1)
			keys.Nodes[member] = cmp.Or(pool.Members[member].SSH.PrivateKey, pool.SSH.PrivateKey)
		}
	}
	return keys
}
