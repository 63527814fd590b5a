package pulumicli

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"strings"
	"time"
)

// previewTimeout allows for a first build of the program.
const previewTimeout = 30 * time.Minute

// Preview returns what `pulumi preview --json` prints. A failed preview usually prints its cause there, so it can return both output and an error.
func (s Stack) Preview(ctx context.Context) ([]byte, error) {
	return s.runPreview(ctx, "PULUMI_ENABLE_STREAMING_JSON_PREVIEW=false", "preview")
}

// PreviewRefresh returns the engine's events from a preview of a refresh, one on each line.
// The digest that --json otherwise prints leaves out each change for which the provider gives no detailed diff.
func (s Stack) PreviewRefresh(ctx context.Context) ([]byte, error) {
	return s.runPreview(ctx, "PULUMI_ENABLE_STREAMING_JSON_PREVIEW=true", "refresh", "--preview-only")
}

func (s Stack) runPreview(ctx context.Context, variable string, args ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, previewTimeout)
	defer cancel()
	command := s.command(ctx, append(args, "--json")...)
	// Without this, a self-managed backend serialises the whole state at each step.
	command.Env = append(command.Env, variable, "PULUMI_SKIP_CHECKPOINTS=true")
	var stderr bytes.Buffer
	command.Stderr = &stderr
	stdout, err := command.Output()
	if ctx.Err() != nil {
		return stdout, fmt.Errorf("`pulumi %s` did not end within %s", strings.Join(args, " "), previewTimeout)
	}
	if err != nil {
		return stdout, fmt.Errorf("`pulumi %s` failed (%w) %s", strings.Join(args, " "), err, strings.TrimSpace(stderr.String()))
	}
	return stdout, nil
}

func (s Stack) command(ctx context.Context, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, "pulumi", append(args, "--non-interactive", "--color=never")...)
	if s.Name != "" {
		command.Args = append(command.Args, "--stack="+s.Name)
	}
	command.Dir, command.WaitDelay = s.Dir, time.Second
	command.Env = append(command.Environ(), "PULUMI_SKIP_UPDATE_CHECK=true")
	return command
}
