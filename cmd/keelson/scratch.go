package main

import (
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

// inScratch lends a private folder for keys, in memory where the system offers that.
// Meanwhile a signal ends the command's context and not the process, so that the folder is deleted.
func inScratch(cmd *cobra.Command, work func(dir string) error) error {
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

// runtimeDir is empty where there is none. Under su, the variable may name another user's.
func runtimeDir() string {
	dir := os.Getenv("XDG_RUNTIME_DIR")
	if _, err := os.ReadDir(dir); err != nil {
		return ""
	}
	return dir
}
