// Command pulumi-resource-command lets every step succeed without a host. It makes the large states that the benchmark previews.
package main

import (
	"context"
	"log"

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

var command = pluginkit.Resource[inputs, state]{
	Replaces: []string{"triggers"},
	Create: func(ctx context.Context, in inputs) (string, state, error) {
		return pluginkit.Name(ctx), state{inputs: in, Stdout: mocks.Results(pluginkit.Name(ctx))}, nil
	},
	Delete: func(context.Context, string, state) error { return nil },
}

func main() {
	plugin := pluginkit.Plugin[struct{}]{Version: "1.2.1", Resources: func(struct{}) (map[string]pluginkit.Type, error) {
		return map[string]pluginkit.Type{"command:remote:Command": command}, nil
	}}
	if err := plugin.Serve(); err != nil {
		log.Fatal(err)
	}
}
