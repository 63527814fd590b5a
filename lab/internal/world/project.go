package world

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	pulumiconfig "github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"
	"gopkg.in/yaml.v3"

	"github.com/keelson/keelson/lab/internal/run"
	"github.com/keelson/keelson/lab/internal/sandbox"
	"github.com/keelson/keelson/lab/internal/stackfile"
	"github.com/keelson/keelson/stacks/config"
)

// StackFile is the lab's copy of the stack file.
func (w *World) StackFile() string { return filepath.Join(w.Project(), "Pulumi."+w.Stack+".yaml") }

func (w *World) projectFile() string { return filepath.Join(w.Project(), "Pulumi.yaml") }

func (w *World) programLink() string { return filepath.Join(w.Project(), "program") }

// KeepProject returns a function that restores the current stack file and program. In a new lab that function does nothing.
func (w *World) KeepProject() (restore func() error) {
	stack, stackErr := os.ReadFile(w.StackFile())
	project, projectErr := os.ReadFile(w.projectFile())
	program, programErr := os.Readlink(w.programLink())
	if cmp.Or(stackErr, projectErr, programErr) != nil {
		return func() error { return nil }
	}
	return func() error {
		return errors.Join(os.WriteFile(w.StackFile(), stack, 0o600), os.WriteFile(w.projectFile(), project, 0o600), link(program, w.programLink()))
	}
}

// makeProject writes a Pulumi.yaml that runs the program's binary, and creates the stack.
func (w *World) makeProject(ctx context.Context) error {
	project, err := workspace.LoadProject(filepath.Join(w.Tools.Program.Source, "Pulumi.yaml"))
	if err != nil {
		return err
	}
	project.Runtime = workspace.NewProjectRuntimeInfo("go", map[string]any{"binary": "./program"})
	for i, plugin := range project.Plugins.Providers {
		project.Plugins.Providers[i].Path = filepath.Join(w.Tools.Program.Source, plugin.Path)
	}
	text, err := yaml.Marshal(project)
	if err != nil {
		return err
	}
	if err := errors.Join(
		run.WriteFile(w.projectFile(), string(text), 0o600),
		link(w.Tools.Program.Binary, w.programLink()),
		os.MkdirAll(w.Path("state"), 0o700),
	); err != nil || run.Exists(w.StackFile()) {
		return err
	}
	return run.Quietly(ctx, "pulumi", "stack", "init", w.Stack)
}

func link(target, path string) error {
	_ = os.Remove(path)
	return cmp.Or(os.MkdirAll(filepath.Dir(path), 0o755), os.Symlink(target, path))
}

// copyStackFile writes the lab's copy of a stack file. It points outside services at the lab's own, and encrypts the credentials.
func (w *World) copyStackFile(ctx context.Context, source string) (*config.Config, error) {
	original, report := config.LoadFile(source)
	if err := report.Err(); err != nil {
		return nil, err
	}
	file, err := stackfile.Read(source)
	if err != nil {
		return nil, err
	}
	w.redirect(file, original)
	w.redirectOCI(file, original)
	salt, crypter, err := w.crypter()
	if err != nil {
		return nil, err
	}

	// The lab needs the plain values of the secrets that it makes up, so it loads the config before it encrypts them.
	var madeUp []*madeUpSecret
	file.Replace(func(key string, value any) any {
		if key == "hostKey" {
			return w.publicKey(hostKey)
		}
		if stackfile.IsEncrypted(value) {
			value = &madeUpSecret{value: w.makeUp(key, value)}
		}
		if secret, ok := value.(*madeUpSecret); ok {
			madeUp = append(madeUp, secret)
		}
		return value
	})
	cfg, err := w.readBack(file)
	if err != nil {
		return nil, err
	}
	for _, warning := range report.Warnings {
		if strings.Contains(warning.Message, "is not encrypted") {
			madeUp = append(madeUp, &madeUpSecret{value: fmt.Sprint(file.Get(warning.Key))})
			file.Set(warning.Key, madeUp[len(madeUp)-1])
		}
	}
	for _, secret := range madeUp {
		if secret.ciphertext, err = crypter().EncryptValue(ctx, secret.value); err != nil {
			return nil, err
		}
	}
	text, err := file.Text(salt)
	if err != nil {
		return nil, err
	}
	return cfg, run.WriteFile(w.StackFile(), text, 0o600)
}

// madeUpSecret marshals as plain text until it has a ciphertext.
type madeUpSecret struct {
	value, ciphertext string
}

func (s *madeUpSecret) String() string { return s.value }

func (s *madeUpSecret) MarshalYAML() (any, error) {
	if s.ciphertext == "" {
		return s.value, nil
	}
	return map[string]string{"secure": s.ciphertext}, nil
}

// makeUp returns a value that changes when the ciphertext does.
func (w *World) makeUp(key string, ciphertext any) string {
	if strings.HasSuffix(strings.ToLower(key), "privatekey") {
		private, _ := os.ReadFile(w.keyFile(stackKey))
		return string(private)
	}
	if key == "apiToken" {
		return madeUpToken
	}
	if key == "publicIpId" || key == "volumeId" {
		return madeUpOCID(strings.ToLower(strings.TrimSuffix(key, "Id")), fmt.Sprintf("%.4x", sha256.Sum256(fmt.Append(nil, ciphertext))))
	}
	return fmt.Sprintf("made-up-%.8x", sha256.Sum256(fmt.Append(nil, ciphertext)))
}

func (w *World) readBack(file *stackfile.File) (*config.Config, error) {
	text, err := file.Text("")
	name := filepath.Join("/run", w.Stack+".yaml")
	if err := cmp.Or(err, run.WriteFile(name, text, 0o600)); err != nil {
		return nil, err
	}
	defer os.Remove(name)
	cfg, report := config.LoadFile(name)
	if err := report.Err(); err != nil {
		return nil, fmt.Errorf("with made-up values for its secrets, %w", err)
	}
	return cfg, nil
}

func (w *World) redirect(file *stackfile.File, cfg *config.Config) {
	if cfg.HasCluster() {
		file.Set("k3s.releasesUrl", mirrorURL+"/k3s")
		file.Set("k3s.sourceUrl", mirrorURL+"/k3s")
	}
	if cfg.NetBox != nil {
		file.Set("netbox.url", NetBoxURL)
	}
	if cfg.K3s.ProxyURL != "" {
		file.Set("k3s.proxyUrl", "socks5://"+proxyAddress)
	}
	if cfg.K3s.Snapshots.S3 != nil {
		file.Set("k3s.snapshots.s3.endpoint", fmt.Sprintf("%s:%d", mirrorURL, sandbox.BucketPort))
	}
	if cfg.K3s.RestoreFile != "" {
		// An absolute path would mean one on the lead server.
		relative, _ := filepath.Rel(w.Project(), cfg.K3s.RestoreFile) // Both are absolute.
		file.Set("k3s.restore", "./"+relative)
	}
	if cfg.ArgoCD != nil {
		file.Set("argocd.chart.source", mirrorURL+"/charts")
	}
	for _, named := range cfg.ProjectFiles {
		file.Set(named.Key, named.Path)
	}
	if len(cfg.SSH.PublicKeys) > 0 {
		file.Set("ssh.publicKeys", append(cfg.SSH.PublicKeys, w.publicKey(operatorKey)))
	}
	if section := cfg.Libvirt; section != nil {
		file.Set("libvirt.uri", strings.Split(section.URI, "?")[0])
		file.Set("libvirt.arch", nil)
		redirectImage(file, "libvirt", section.Image)
	}
	for name, pool := range cfg.Pools {
		if pool.Libvirt != nil {
			redirectImage(file, fmt.Sprintf("nodes[%q].libvirt", name), pool.Libvirt.Image)
		}
		for member, own := range pool.Members {
			if own.Libvirt != nil {
				redirectImage(file, fmt.Sprintf("nodes[%q].members[%q].libvirt", name, member), own.Libvirt.Image)
			}
		}
	}
}

func redirectImage(file *stackfile.File, section, image string) {
	file.Set(section+".imageChecksum", nil)
	if strings.Contains(image, "://") {
		file.Set(section+".image", mirrorURL+"/image.qcow2")
	} else if image != "" {
		file.Set(section+".image", imageFile)
	}
}

// imageFile is the same in every lab, so that a state can move from one to another.
const imageFile = "/run/image.qcow2"

func (w *World) image() string {
	return cmp.Or(w.RealImage, filepath.Join(w.Tools.Images, "host.qcow2"))
}

// crypter encrypts as the stack's passphrase provider does. Deriving the key is slow, so that happens only on first use.
func (w *World) crypter() (string, func() pulumiconfig.Crypter, error) {
	var stack struct{ EncryptionSalt string }
	content, err := os.ReadFile(w.StackFile())
	if err := cmp.Or(err, yaml.Unmarshal(content, &stack)); err != nil {
		return "", nil, err
	}
	encoded, _, _ := strings.Cut(strings.TrimPrefix(stack.EncryptionSalt, "v1:"), ":")
	salt, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || len(salt) == 0 {
		return "", nil, fmt.Errorf("%s has lost its encryptionsalt; run `keelson-lab down`", w.StackFile())
	}
	crypter := sync.OnceValue(func() pulumiconfig.Crypter { return pulumiconfig.NewSymmetricCrypterFromPassphrase(passphrase, salt) })
	return stack.EncryptionSalt, crypter, nil
}

// Pulumi returns a command of the operator's Pulumi. It must be run from inside the sandbox.
func Pulumi(ctx context.Context, args ...string) *exec.Cmd {
	return exec.CommandContext(ctx, "pulumi", args...)
}
