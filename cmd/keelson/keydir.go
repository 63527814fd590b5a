package main

import (
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

// withKeyDir runs work with a private temporary folder for keys, in memory if the system has a runtime directory.
// Meanwhile a signal cancels the command's context instead of killing the process, so that the folder is still deleted.
func withKeyDir(cmd *cobra.Command, work func(dir string) error) error {
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	cmd.SetContext(ctx)
	dir, err := os.MkdirTemp(runtimeDir(), "keelson-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	return work(dir)
}

// runtimeDir returns XDG_RUNTIME_DIR, or "" if that is not usable. After su, it may still name another user's folder.
func runtimeDir() string {
	dir := os.Getenv("XDG_RUNTIME_DIR")
	if _, err := os.ReadDir(dir); err != nil {
		return ""
	}
	return dir
}
