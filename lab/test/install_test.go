//go:build lab

package test

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/mod/module"
	"golang.org/x/mod/zip"
	"golang.org/x/sys/unix"

	"github.com/keelson/keelson/internal/gittest"
	"github.com/keelson/keelson/lab/internal/tools"
)

const modulePath = "github.com/keelson/keelson"

// TestInstallation builds a cluster from outside the checkout, in each way that docs/install.md gives.
func TestInstallation(t *testing.T) {
	takeLane(t)
	l := newLab(t, "examples/existing-ha.yaml")
	l.file.Set("nodes.server.count", nil)
	l.file.Set("nodes.worker", nil)
	l.boot()
	repo := l.serveCheckout()

	l.step("a release archive needs no Go", func(t *testing.T, l *lab) {
		dist := t.TempDir()
		outside(t, "../..", "make", "release", "VERSION=v1.2.3", "TARGETS=linux/amd64", "DIST="+dist)
		outside(t, dist, "sha256sum", "--check", "keelson-v1.2.3.sha256")
		l.shell(`mkdir ../archive && tar -xzf "$1"/keelson-v1.2.3-linux-amd64.tar.gz -C ../archive`, dist)
		const withoutGo = `cd ../archive/keelson
			PATH=$(IFS=:; for dir in $PATH; do [ -e "$dir/go" ] || [ -e "$dir/pulumi-language-go" ] || printf %s: "$dir"; done)$PWD/bin
			if command -v go; then exit 1; fi
		`
		require.Equal(t, "keelson version v1.2.3", l.shell(withoutGo+"bin/keelson --version"))
		l.requireUpAndDestroy(withoutGo+"cp ../../project/Pulumi.test.yaml . && pulumi stack select test\n", "")
		require.Contains(t, l.shell(withoutGo+previewOf("examples/Pulumi.dev.yaml")), libvirtDomain)

		_, err := l.tryShell(withoutGo + "pulumi config set keelson:protekt false && pulumi preview")
		require.ErrorContains(t, err, `did you mean "protect"?`)
	})

	l.step("pulumi new from a git URL", func(t *testing.T, l *lab) {
		l.shell(`mkdir ../mine && cd ../mine && SSL_CERT_FILE=$2 GOSUMDB=off pulumi new "$1" --yes --name mine --stack dev`, repo.URL, repo.CAFile)
		const inProject = "cd ../mine\n"
		require.Contains(t, l.shell(inProject+buildProgram+"pulumi preview"), libvirtDomain)
		l.requireUpAndDestroy(inProject, "cp ../project/Pulumi.test.yaml . && pulumi stack init test\n")
	})

	version := publishModule(t, repo.Dir)
	fromProxy := fmt.Sprintf("export GOPROXY=file://%s GOSUMDB=off GOFLAGS=\"$GOFLAGS -modcacherw\"\n", version.proxy)
	l.step("go install", func(t *testing.T, l *lab) {
		require.Equal(t, "keelson version "+version.name,
			l.shell(fromProxy+`cd / && GOBIN=$HOME/bin go install -trimpath "$1" && ~/bin/keelson --version`, modulePath+"/cmd/keelson@"+version.name))
	})

	l.step("the components in someone else's program", func(t *testing.T, l *lab) {
		dir := t.TempDir()
		// Only the last command may turn to the real proxy, which has the modules that dependencies test with.
		outside(t, dir, "sh", "-ec", `cp -r "$0"/examples/own-program/* . && go mod init example.com/theirs
			(`+fromProxy+`go get -tool "$1")
			GONOSUMDB=$2 go mod tidy`, repo.Dir, modulePath+"/providers/libvirt/pulumi-resource-keelson-libvirt@"+version.name, modulePath)
		const inProject = "cd ../theirs\n"
		l.shell(`cp -r "$1" ../theirs`+"\n"+inProject+buildProgram+`pulumi stack init test
			pulumi config set-all --plaintext server=192.168.50.11 --plaintext user=admin --plaintext k3sMirror="$2/k3s" --plaintext chartMirror="$2/charts"`,
			dir, "http://"+tools.MirrorAddress)
		l.requireUpAndDestroy(inProject, "")
		require.Contains(t, l.shell(inProject+`pulumi config set workers 1 && pulumi config set publicKey "$(ssh-add -L)" && pulumi preview`), libvirtDomain)
	})
}

const (
	// A preview shows a domain only once the plugin has checked it.
	libvirtDomain = "keelson-libvirt:index:Domain"
	// The lab's Go language host runs ./program, where the one that users have builds it.
	buildProgram = "go build -trimpath -ldflags='-s -w' -o program .\n"
)

func previewOf(file string) string {
	return "cp " + file + " Pulumi.other.yaml && pulumi stack init other --no-select && pulumi preview --stack other"
}

// tryShell runs a script as the operator, who starts in the lab's own project.
func (l *lab) tryShell(script string, args ...string) (string, error) {
	return l.tryExec(append([]string{"sh", "-ec", script, "sh"}, args...)...)
}

func (l *lab) shell(script string, args ...string) string {
	l.t.Helper()
	output, err := l.tryShell(script, args...)
	require.NoError(l.t, err, script)
	return output
}

// requireUpAndDestroy runs `pulumi up` in the project that the script enter changes to, checks its cluster, and destroys it.
func (l *lab) requireUpAndDestroy(enter, prepare string) {
	l.t.Helper()
	l.shell(enter + prepare + `pulumi up --yes --skip-preview && pulumi stack output kubeconfig --show-secrets >"$KUBECONFIG"`)
	l.requireReady("server")
	require.Equal(l.t, "application.argoproj.io/root", l.kubectl("get", "applications", "--namespace=argocd", "--output=name"))
	l.shell(enter + "pulumi state unprotect --all --yes && pulumi destroy --yes --skip-preview")
}

// outside runs a command on this machine, where the Go proxy can be reached.
func outside(t *testing.T, dir string, args ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	command := exec.CommandContext(t.Context(), args[0], args[1:]...)
	command.Dir, command.Stderr = dir, &stderr
	stdout, err := command.Output()
	require.NoError(t, err, "%q: %s%s", args, stdout, &stderr)
	return strings.TrimSpace(string(stdout))
}

// serveCheckout commits the checkout's files as they are to a repository that the lab's operator can clone.
func (l *lab) serveCheckout() *gittest.Repository {
	l.t.Helper()
	repo := gittest.New(l.t, "", l.listen())
	outside(l.t, "../..", "sh", "-c", `git ls-files -z --cached --others --exclude-standard | tar -c --null --ignore-failed-read -T - | tar -x -C "$0"`, repo.Dir)
	repo.Commit()
	// Pulumi runs this too, in the lab, where it finds only the modules that have been downloaded.
	outside(l.t, repo.Dir, "go", "mod", "tidy", "-compat=1.18")
	return repo
}

// listen opens a port on the lab's own loopback.
func (l *lab) listen() (listener net.Listener) {
	l.t.Helper()
	require.NoError(l.t, l.inNetwork(func() (err error) {
		listener, err = net.Listen("tcp", "127.0.0.1:0")
		return err
	}))
	return listener
}

// inNetwork has a function open its sockets in the lab's network.
func (l *lab) inNetwork(open func() error) error {
	recorded, err := os.ReadFile(l.path("init.pid"))
	if err != nil {
		return err
	}
	namespace, err := os.Open("/proc/" + strings.Fields(string(recorded))[0] + "/ns/net")
	if err != nil {
		return err
	}
	defer namespace.Close()
	done := make(chan error)
	go func() {
		runtime.LockOSThread() // For good, so that the thread ends here.
		err := unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET)
		if err == nil {
			err = open()
		}
		done <- err
	}()
	return <-done
}

type published struct{ name, proxy string }

// publishModule packs a folder as a module proxy would, under a version that the module cache forgets after the test.
func publishModule(t *testing.T, dir string) published {
	t.Helper()
	version := published{name: fmt.Sprint("v0.0.1-test.", time.Now().UnixNano()), proxy: t.TempDir()}
	var archive bytes.Buffer
	require.NoError(t, zip.CreateFromDir(&archive, module.Version{Path: modulePath, Version: version.name}, dir))
	requirements, err := os.ReadFile(filepath.Join(dir, "go.mod"))
	require.NoError(t, err)
	versions := filepath.Join(version.proxy, modulePath, "@v")
	require.NoError(t, os.MkdirAll(versions, 0o700))
	for name, content := range map[string][]byte{
		"list":                 []byte(version.name + "\n"),
		version.name + ".info": fmt.Appendf(nil, `{"Version": %q}`, version.name),
		version.name + ".mod":  requirements,
		version.name + ".zip":  archive.Bytes(),
	} {
		require.NoError(t, os.WriteFile(filepath.Join(versions, name), content, 0o600))
	}
	cache := outside(t, dir, "go", "env", "GOMODCACHE")
	t.Cleanup(func() {
		paths, _ := filepath.Glob(filepath.Join(cache, "cache", "download", modulePath, "@v", version.name+".*"))
		for _, path := range append(paths, filepath.Join(cache, modulePath+"@"+version.name)) {
			require.NoError(t, os.RemoveAll(path))
		}
	})
	return version
}
