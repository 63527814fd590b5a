//go:build lab && slow

package test

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"regexp"

	"github.com/stretchr/testify/require"
)

// logInAtConsole types a login at a guest's serial console. It returns what `id -un` says there, or "refused".
func (l *lab) logInAtConsole(domain, user, password string) string {
	l.t.Helper()
	ctx, cancel := context.WithCancel(l.t.Context())
	defer cancel()
	// virsh wants a terminal, which script gives it.
	console := l.command(ctx, "exec", "--", "script", "-qfc", "virsh console --force "+domain, "/dev/null")
	screen, err := os.Create(filepath.Join(l.t.TempDir(), "screen"))
	require.NoError(l.t, err)
	defer screen.Close()
	console.Stdout = screen
	keyboard, err := console.StdinPipe()
	require.NoError(l.t, err)
	require.NoError(l.t, console.Start())

	seen := 0
	// ask types a text, and returns the first group of the pattern that then appears.
	ask := func(text, pattern string) (answer string) {
		_, err := io.WriteString(keyboard, text)
		require.NoError(l.t, err)
		l.eventually("the console shows "+pattern, func() bool {
			shown, _ := os.ReadFile(screen.Name())
			match := regexp.MustCompile(pattern).FindSubmatch(shown[seen:])
			if match != nil {
				seen, answer = len(shown), string(match[1])
			}
			return match != nil
		})
		return answer
	}
	ask("", `(Escape character)`)
	ask("\r", `(login: )$`)
	ask(user+"\r", `(Password: )$`)
	answer := "refused"
	if ask(password+"\r", `(Login incorrect|[$#] $)`) != "Login incorrect" {
		answer = ask("echo is:$(id -un):; exit\r", `is:(\w+):`)
	}
	_, err = io.WriteString(keyboard, "\x1d") // The escape character.
	require.NoError(l.t, err)
	require.NoError(l.t, console.Wait())
	return answer
}
