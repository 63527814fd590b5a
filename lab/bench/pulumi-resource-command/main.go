// Command pulumi-resource-command lets every step succeed without a host. It makes the large states that the benchmark previews.
// With the argument sshd it answers the program's own logins.
package main

import (
	"context"
	"log"
	"os"
	"slices"

	"golang.org/x/crypto/ssh"

	"github.com/keelson/keelson/internal/mocks"
	"github.com/keelson/keelson/internal/pluginkit"
)

type inputs struct {
	Connection             map[string]any `json:"connection"`
	Create                 *string        `json:"create,omitempty"`
	Delete                 *string        `json:"delete,omitempty"`
	Stdin                  *string        `json:"stdin,omitempty"`
	Triggers               []any          `json:"triggers,omitempty"`
	Logging                string         `json:"logging,omitempty"`
	AddPreviousOutputInEnv *bool          `json:"addPreviousOutputInEnv,omitempty"`
}

type state struct {
	inputs
	Stdout string `json:"stdout"`
	Stderr string `json:"stderr"`
}

func command(hostKey ssh.PublicKey) pluginkit.Resource[inputs, state] {
	return pluginkit.Resource[inputs, state]{
		Replaces: []string{"triggers"},
		Create: func(ctx context.Context, in inputs) (string, state, error) {
			name := pluginkit.Name(ctx)
			results := mocks.Results(name) + "\nkeelson:run=1\nkeelson:host-key=" + string(ssh.MarshalAuthorizedKey(hostKey))
			return name, state{inputs: in, Stdout: results}, nil
		},
		Delete: func(context.Context, string, state) error { return nil },
	}
}

func main() {
	if err := serve(); err != nil {
		log.Fatal(err)
	}
}

func serve() error {
	key, err := hostKey()
	if err != nil {
		return err
	}
	if slices.Contains(os.Args, "sshd") {
		return serveSSH(key)
	}
	plugin := pluginkit.Plugin[struct{}]{Version: "1.2.1", Resources: func(struct{}) (map[string]pluginkit.Type, error) {
		return map[string]pluginkit.Type{"command:remote:Command": command(key.PublicKey())}, nil
	}}
	return plugin.Serve()
}
