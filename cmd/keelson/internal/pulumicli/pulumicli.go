// Package pulumicli reads a stack through the operator's own pulumi, and so with their backend, login and secrets provider.
package pulumicli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"

	"github.com/keelson/keelson/stacks/config"
	"github.com/keelson/keelson/stacks/outputs"
)

// Stack names a stack as pulumi's --cwd and --stack do. The zero value is the one that is selected here.
type Stack struct {
	Dir, Name string
}

const timeout = 3 * time.Minute

func (s Stack) run(ctx context.Context, args ...string) ([]byte, error) {
	return s.runWith(ctx, nil, args...)
}

func (s Stack) runWith(ctx context.Context, stdin io.Reader, args ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	command := s.command(ctx, args...)
	var stderr bytes.Buffer
	command.Stdin, command.Stderr = stdin, &stderr
	stdout, err := command.Output()
	switch {
	case err == nil:
		return stdout, nil
	case errors.Is(err, exec.ErrNotFound):
		return nil, errors.New("pulumi is not on PATH; install it from https://www.pulumi.com/docs/install/")
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return nil, fmt.Errorf("`pulumi %s` did not answer within %s; check the way to its backend", strings.Join(args, " "), timeout)
	}
	said := strings.TrimPrefix(strings.TrimSpace(stderr.String()), "error: ")
	return nil, fmt.Errorf("`pulumi %s` failed: %s", strings.Join(args, " "), cmp.Or(said, err.Error()))
}

// Outputs returns the stack's outputs, with their secrets.
func (s Stack) Outputs(ctx context.Context) (outputs.Outputs, error) {
	text, err := s.run(ctx, "stack", "output", "--json", "--show-secrets")
	if err != nil {
		return outputs.Outputs{}, err
	}
	return outputs.Parse(text)
}

// decrypt puts the values that the program would get into a source.
func (s Stack) decrypt(ctx context.Context, source *config.Source, flags ...string) error {
	text, err := s.run(ctx, append([]string{"config", "--json", "--show-secrets"}, flags...)...)
	if err != nil {
		return err
	}
	var entries map[string]struct {
		Value  string `json:"value"`
		Secret bool   `json:"secret"`
	}
	if err := json.Unmarshal(text, &entries); err != nil {
		return fmt.Errorf("reading what `pulumi config` printed: %w", err)
	}
	source.Values = map[string]string{}
	for key, entry := range entries {
		if source.Values[key] = entry.Value; entry.Secret {
			source.SecretKeys = append(source.SecretKeys, key)
		}
	}
	return nil
}

// Config returns the stack file, decrypted and validated.
func (s Stack) Config(ctx context.Context) (*config.Config, error) {
	if s.Name == "" {
		selected, err := s.run(ctx, "stack", "--show-name")
		if err != nil {
			return nil, err
		}
		s.Name = strings.TrimSpace(string(selected))
	}
	source := config.Source{Stack: path.Base(s.Name), Getenv: os.Getenv}
	source.FileName = s.File()
	source.File, _ = config.ReadFile(source.FileName) // A stack whose settings live elsewhere has none.
	if err := s.decrypt(ctx, &source); err != nil {
		return nil, err
	}
	cfg, report := config.Load(source)
	return cfg, report.Err()
}

// File returns the absolute path of the stack's file, whether that exists or not. Outside a project it is in Dir.
func (s Stack) File() string {
	dir, _ := filepath.Abs(s.Dir)
	if projectFile, err := workspace.DetectProjectPathFrom(dir); err == nil {
		dir = filepath.Dir(projectFile)
	}
	return filepath.Join(dir, config.FileOf(dir, path.Base(s.Name)))
}

var encryptedValue = regexp.MustCompile(`(?m)^[^#\n]*\bsecure["']? *:`)

// LoadFile is config.LoadFile with the encrypted values read. A file that has none needs neither pulumi nor a stack.
func LoadFile(ctx context.Context, name string) (*config.Config, error) {
	source, report := config.ReadSource(name)
	if err := report.Err(); err != nil {
		return nil, err
	}
	if encryptedValue.Match(source.File) {
		stack := Stack{Dir: filepath.Dir(name), Name: source.Stack}
		absolute, err := filepath.Abs(name)
		if err := cmp.Or(err, stack.decrypt(ctx, &source, "--config-file="+absolute)); err != nil {
			return nil, fmt.Errorf("decrypting the secrets in %s: %w", name, err)
		}
	}
	if err := source.CheckSize().Err(); err != nil {
		return nil, err
	}
	cfg, report := config.Load(source)
	return cfg, report.Err()
}
