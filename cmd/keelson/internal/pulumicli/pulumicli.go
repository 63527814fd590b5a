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
	"strings"
	"time"

	pulumiconfig "github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"
	"gopkg.in/yaml.v3"

	"github.com/keelson/keelson/stacks/config"
	"github.com/keelson/keelson/stacks/outputs"
)

// Stack names a stack as pulumi's --cwd and --stack do. The zero value is the selected stack of the current folder.
type Stack struct {
	Dir, Name string
}

const timeout = 3 * time.Minute

// CheckDir returns an error unless Dir is a folder.
func (s Stack) CheckDir() error {
	info, err := os.Stat(cmp.Or(s.Dir, "."))
	if err != nil || !info.IsDir() {
		return fmt.Errorf("--cwd: %q is not a folder; give the one with Pulumi.yaml", s.Dir)
	}
	return nil
}

func (s Stack) run(ctx context.Context, args ...string) ([]byte, error) {
	return s.runWith(ctx, nil, args...)
}

func (s Stack) runWith(ctx context.Context, stdin io.Reader, args ...string) ([]byte, error) {
	if err := s.CheckDir(); err != nil {
		return nil, err
	}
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
		return nil, fmt.Errorf("`pulumi %s` did not answer within %s; check that its backend can be reached", strings.Join(args, " "), timeout)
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

// decrypt fills a source with the decrypted values that the program would get.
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
		source.Values[key] = entry.Value
		if entry.Secret {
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
	source.File, _ = config.ReadFile(source.FileName) // A stack may have no file, if its backend stores its config.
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

// hasSecrets reports whether a stack file has an encrypted value.
func hasSecrets(file []byte) (bool, error) {
	var parsed struct {
		Config map[string]pulumiconfig.Value
	}
	if err := yaml.Unmarshal(file, &parsed); err != nil {
		// The parser's own error may quote a value.
		return false, errors.New("its config is not in a form that Pulumi reads; `pulumi config` shows why")
	}
	for _, value := range parsed.Config {
		if value.Secure() {
			return true, nil
		}
	}
	return false, nil
}

// LoadFile is config.LoadFile with the encrypted values read. A file that has none needs neither pulumi nor a stack.
func LoadFile(ctx context.Context, name string) (*config.Config, error) {
	source, report := config.ReadSource(name)
	if err := report.Err(); err != nil {
		return nil, err
	}
	isEncrypted, err := hasSecrets(source.File)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if isEncrypted {
		stack := Stack{Dir: filepath.Dir(name), Name: source.Stack}
		absolute, err := filepath.Abs(name)
		if err != nil {
			return nil, err
		}
		if err := stack.decrypt(ctx, &source, "--config-file="+absolute); err != nil {
			return nil, fmt.Errorf("decrypting the secrets in %s: %w", name, err)
		}
	}
	if err := source.CheckSize().Err(); err != nil {
		return nil, err
	}
	cfg, report := config.Load(source)
	return cfg, report.Err()
}
