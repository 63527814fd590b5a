// Command k3s stands in for K3s. A server runs the real etcd, API server, controller manager and scheduler.
// Every node runs the real kubelet, containerd, kube-proxy and flannel. On a host without containerd, a reporting kubelet
// says that the node is Ready, its pods are running and its Jobs complete, and starts no container.
//
// It is as strict as K3s about tokens, node passwords, TLS names and settings that servers must share.
// It starts its parts, fails and rejoins in the order that K3s does.
package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"
)

const (
	kubeconfigPath = "/etc/rancher/k3s/k3s.yaml"
	// toolsDir holds the Kubernetes programs, which the real K3s binary embeds.
	toolsDir = "/opt/kubernetes"
)

// dataDir is K3s's data directory. As in K3s, every command resolves it before it does anything else.
var dataDir = func() string {
	inFiles, inArgs, _ := readOptions(configDir, os.Args[1:]) // loadSettings reports what is broken.
	return cmp.Or(newSettings(append(inFiles, inArgs...)).text("data-dir"), "/var/lib/rancher/k3s")
}()

func main() {
	log.SetFlags(0)
	args := os.Args[1:]
	if name := filepath.Base(os.Args[0]); name == "kubectl" {
		args = append([]string{name}, args...)
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	err := dispatch(ctx, append(args, "")[0], args[min(1, len(args)):])
	stopped := ctx.Err() != nil
	stop()
	if err != nil && !stopped {
		logf("fatal", "Error: %v", err)
		os.Exit(1)
	}
}

func dispatch(ctx context.Context, command string, args []string) error {
	switch command {
	case "--version", "-v":
		fmt.Printf("k3s version %s (stand-in)\n", version())
		return nil
	case "kubectl":
		if err := os.Setenv("KUBECONFIG", cmp.Or(os.Getenv("KUBECONFIG"), kubeconfigPath)); err != nil {
			return err
		}
		return syscall.Exec(toolsDir+"/kubectl", append([]string{"kubectl"}, args...), os.Environ())
	case "certificate":
		return rotateCertificates(args)
	case "etcd-snapshot":
		if isOnSQLite() {
			return errNoEtcd
		}
		return snapshotCommand(args)
	case "server", "agent":
		config, err := loadSettings(configDir, command, args)
		if err != nil {
			return err
		}
		logf("info", "Starting k3s %s %s", command, version())
		if config.isOn("cluster-reset") {
			return resetCluster(ctx, config)
		}
		if command == "server" {
			return runServer(ctx, config)
		}
		return runAgent(ctx, config)
	}
	return fmt.Errorf("no such command: %q", command)
}

// version reads the release from the last line of the executable, where the mirror has appended it.
func version() string {
	self, err := os.Open("/proc/self/exe")
	if err != nil {
		return "unknown"
	}
	defer self.Close()
	tail := make([]byte, 64)
	if info, err := self.Stat(); err == nil {
		_, _ = self.ReadAt(tail, info.Size()-int64(len(tail)))
	}
	return string(tail[bytes.LastIndexByte(tail, '\n')+1:])
}

// logf writes a line in K3s's format.
func logf(level, format string, args ...any) {
	log.Printf("time=%q level=%s msg=%q", now(), level, fmt.Sprintf(format, args...))
}

func now() string { return time.Now().UTC().Format(time.RFC3339) }

// fatalError ends a retry.
type fatalError struct{ error }

func (e fatalError) Unwrap() error { return e.error }

// retryForever retries without a limit, as K3s does. Whoever started K3s must time out.
func retryForever(ctx context.Context, what string, attempt func() error) error {
	var said string
	for {
		err := attempt()
		if err == nil || errors.As(err, new(fatalError)) {
			return err
		}
		if err.Error() != said {
			said = err.Error()
			logf("info", "Waiting to %s: %s", what, said)
		}
		if !pause(ctx, 250*time.Millisecond) {
			return context.Cause(ctx)
		}
	}
}

func pause(ctx context.Context, duration time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(duration):
		return true
	}
}

func writeFile(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(path+".tmp", content, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".tmp", path)
}

// writeFiles writes files into one folder, by name.
func writeFiles(dir string, files map[string][]byte) error {
	for name, content := range files {
		if err := writeFile(filepath.Join(dir, name), content); err != nil {
			return err
		}
	}
	return nil
}
