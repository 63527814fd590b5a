package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"github.com/keelson/keelson/internal/pluginkit"
)

type localInputs struct {
	Interpreter []string          `json:"interpreter,omitempty"`
	Create      *string           `json:"create,omitempty"`
	Update      *string           `json:"update,omitempty"`
	Delete      *string           `json:"delete,omitempty"`
	Stdin       string            `json:"stdin,omitempty"`
	Triggers    []any             `json:"triggers,omitempty"`
	Environment map[string]string `json:"environment,omitempty"`
}

// localCommand has the remote one's lifecycle. It keeps no output, which no example reads.
var localCommand = pluginkit.Resource[localInputs, localInputs]{
	Replaces:  []string{"triggers"},
	PreviewID: randomID,
	Create: func(ctx context.Context, in localInputs) (string, localInputs, error) {
		return randomID(ctx), in, in.run(ctx, in.Create)
	},
	Update: func(ctx context.Context, _ string, _, in localInputs) (localInputs, error) {
		return in, in.run(ctx, cmp.Or(in.Update, in.Create))
	},
	Delete: func(ctx context.Context, _ string, in localInputs) error { return in.run(ctx, in.Delete) },
}

func (in localInputs) run(ctx context.Context, command *string) error {
	if command == nil {
		return nil
	}
	args := []string{"/bin/sh", "-c"}
	if len(in.Interpreter) > 0 {
		args = in.Interpreter
	}
	process := exec.CommandContext(ctx, args[0], append(args[1:], *command)...)
	process.Stdin, process.Env = strings.NewReader(in.Stdin), os.Environ()
	for name, value := range in.Environment {
		process.Env = append(process.Env, name+"="+value)
	}
	if output, err := process.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: running %q:\n%s", err, *command, output)
	}
	return nil
}
