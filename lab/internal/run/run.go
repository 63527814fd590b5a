// Package run starts the programs that the lab is made of.
package run

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// Say prints progress to standard error, which leaves standard output to the command's result.
func Say(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "lab: "+format+"\n", args...)
}

// Output runs a command, and returns its standard output. After a failure, the error holds the last lines of its standard error.
func Output(command *exec.Cmd) (string, error) {
	var stderr strings.Builder
	command.Stderr = &stderr
	output, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", filepath.Base(command.Path), err, tail(cmp.Or(stderr.String(), string(output))))
	}
	return strings.TrimSpace(string(output)), nil
}

// Quietly runs a command, and discards its output unless it fails.
func Quietly(ctx context.Context, name string, args ...string) error {
	_, err := Output(exec.CommandContext(ctx, name, args...))
	return err
}

// Script returns a command that runs an embedded bash script.
func Script(ctx context.Context, source string, args ...string) *exec.Cmd {
	return exec.CommandContext(ctx, "bash", append([]string{"-c", source, "script"}, args...)...)
}

// Attached runs a command on the user's terminal.
func Attached(command *exec.Cmd) error {
	command.Stdin, command.Stdout, command.Stderr = os.Stdin, os.Stdout, os.Stderr
	return command.Run()
}

// Daemon starts a command that outlives this process, with its output in a file.
func Daemon(command *exec.Cmd, logFile string) error {
	log, err := os.OpenFile(logFile, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	command.Stdout, command.Stderr, command.Cancel = log, log, nil
	command.SysProcAttr = cmp.Or(command.SysProcAttr, &syscall.SysProcAttr{})
	command.SysProcAttr.Setsid = true
	return command.Start()
}

// Await polls until done returns true. After the limit, the error holds the last lines of the log file.
func Await(ctx context.Context, what, logFile string, limit time.Duration, done func() bool) error {
	for deadline := time.Now().Add(limit); !done(); time.Sleep(50 * time.Millisecond) {
		if ctx.Err() != nil || time.Now().After(deadline) {
			log, _ := os.ReadFile(logFile)
			return fmt.Errorf("gave up waiting for %s (limit: %s)\n%s", what, limit, tail(string(log)))
		}
	}
	return nil
}

// NotifySystemd tells systemd that this service has started.
func NotifySystemd() error {
	link, err := net.Dial("unixgram", os.Getenv("NOTIFY_SOCKET"))
	if err != nil {
		return err
	}
	defer link.Close()
	_, err = link.Write([]byte("READY=1"))
	return err
}

// Exists reports whether there is anything at a path.
func Exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// WriteFile also makes the file's folder.
func WriteFile(path, content string, mode os.FileMode) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(content), mode)
}

func tail(text string) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(lines[max(0, len(lines)-25):], "\n")
}
