package draft

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/keelson/keelson/cmd/keelson/internal/pulumicli"
)

// Target is the stack that a new file is for.
type Target struct {
	pulumicli.Stack
	// SecretsProvider is that of `pulumi stack init`, for a stack that does not exist yet.
	SecretsProvider string
}

var stackName = regexp.MustCompile(`^(\w[\w.-]*/){0,2}\w[\w.-]{0,99}$`)

// ShortName is the stack's name without its organisation and project.
func (t Target) ShortName() string { return path.Base(t.Name) }

// Path returns the file's path, relative if the file is in or below the current folder.
func (t Target) Path() string {
	file := t.File()
	here, _ := os.Getwd()
	if relative, err := filepath.Rel(here, file); err == nil && filepath.IsLocal(relative) {
		return relative
	}
	return file
}

// CheckFree refuses an invalid stack name, a missing folder, and a stack whose file exists.
func (t Target) CheckFree() error {
	if !stackName.MatchString(t.Name) {
		return fmt.Errorf("--stack: %q is not a valid stack name; use letters, digits, '-', '_' and '.'", t.Name)
	}
	if err := t.CheckDir(); err != nil {
		return err
	}
	for _, name := range []string{t.Path(), strings.TrimSuffix(t.Path(), ".yaml") + ".yml"} {
		if _, err := os.Lstat(name); err == nil {
			return errExists(name)
		}
	}
	return nil
}

func errExists(name string) error {
	return fmt.Errorf("%s exists, and init overwrites no file; choose another --stack, or move the file away", name)
}

// Write creates the file. For secrets it also creates the stack, unless an empty one exists, and has Pulumi encrypt them.
// After a failure there is no file, and the same call can be made again.
func (f *File) Write(ctx context.Context, target Target) (err error) {
	text, secrets := f.render("")
	name := target.Path()
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return errExists(name)
	}
	if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			os.Remove(name)
		}
	}()
	_, err = file.WriteString(text)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	if len(secrets) == 0 {
		return nil
	}

	if err := target.EnsureEmpty(ctx, target.SecretsProvider); err != nil {
		return err
	}
	for _, s := range secrets {
		if err := target.SetSecret(ctx, s.key, s.value); err != nil {
			return err
		}
	}
	return nil
}
