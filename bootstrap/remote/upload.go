package remote

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/internals"

	"github.com/keelson/keelson/internal/shell"
)

//go:embed upload.sh
var uploadSource string

// Upload is a file of the operator's machine that is too large for the state. On the host only root can read it.
type Upload struct {
	Host Host
	// Subject, Timeout and Gate are as in StepArgs.
	Subject string
	Timeout time.Duration
	Gate    *Gate
	// From is the local path, and To the one on the host, in a folder that exists.
	From, To string
}

// Send copies the file from the program itself, whole or not at all. It blocks, so a preview must not call it.
func (u Upload) Send(ctx context.Context) error {
	if err := u.send(ctx); err != nil {
		return fmt.Errorf("copying %s to %s: %w", u.From, u.Subject, err)
	}
	return nil
}

func (u Upload) send(ctx context.Context) error {
	file, err := os.Open(u.From)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	connection, err := internals.UnsafeAwaitOutput(ctx, u.Host.connection().ToConnectionOutput())
	if err != nil {
		return err
	}
	login, err := loginOf(connection.Value)
	if err != nil {
		return err
	}

	limit := waitsPerStep * u.Timeout
	ctx, cancel := context.WithTimeout(ctx, limit+time.Minute)
	defer cancel()
	client, err := cmp.Or(u.Gate, &Gate{}).dial(ctx, login)
	if err != nil {
		return err
	}
	session, err := client.NewSession()
	if err != nil {
		return err
	}
	launcher := fmt.Sprintf("%sFILE=%s SIZE=%d\n%s", minify(launchSource), shell.Quote(u.To), info.Size(), minify(uploadSource))
	session.Stdin = io.MultiReader(strings.NewReader(launcher), file)
	if output, err := session.CombinedOutput(fmt.Sprintf("bash -s -- upload %d", int(limit.Seconds()))); err != nil {
		return fmt.Errorf("%w: %s; check the room on that host, or raise k3s.timeout", err, strings.TrimSpace(string(output)))
	}
	return nil
}
