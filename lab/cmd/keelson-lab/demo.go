package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/keelson/keelson/lab/internal/run"
	"github.com/keelson/keelson/lab/internal/sandbox"
)

const (
	demoFile = "lab/demo/Pulumi.demo.yaml"
	// demoURL is the port of hello.yaml's Service on the demo's server.
	demoURL = "http://192.168.50.11:30080/"
)

const demoAdvice = `
The lab's Argo CD has no controller, so kubectl has deployed these pods. Try next:

  bin/keelson-lab exec -- kubectl get pods -A -o wide
  bin/keelson-lab exec -- keelson ssh worker-1
  $EDITOR ` + demoFile + `    # raise the workers' count, or the K3s version
  bin/keelson-lab preview ` + demoFile + `
  bin/keelson-lab up ` + demoFile + `
  bin/keelson-lab down
`

// demo checks that pods can run on this machine before it installs anything.
func (l *lab) demo() error {
	checkout, err := findCheckout()
	if err != nil {
		return err
	}
	if l.Running() && (l.Stack != "demo" || l.NoPods != "") {
		return fmt.Errorf("a lab is running for the stack %s; end it with `bin/keelson-lab down`", l.Stack)
	}
	if err := sandbox.CheckCgroups(); err != nil {
		return fmt.Errorf("no pod can run on this machine: %w\n`make lab STACK=%s` builds the same cluster without containers", err, demoFile)
	}
	if !run.Exists("/proc/sys/net/bridge") {
		return errors.New("the lab's hosts share this machine's kernel, and need its module br_netfilter; run `sudo modprobe br_netfilter`")
	}
	if err := os.Setenv("KEELSON_LAB_KUBELET", "real"); err != nil {
		return err
	}
	return l.enter("demo", filepath.Join(checkout, demoFile))
}

// deployDemo deploys hello.yaml from the folder of the demo's stack file, and prints the web server's response.
func (l *lab) deployDemo(stackFile string) error {
	fmt.Println()
	for _, args := range [][]string{
		{"apply", "--filename", filepath.Join(filepath.Dir(stackFile), "hello.yaml")},
		{"rollout", "status", "deployment/hello", "--timeout=3m"},
	} {
		if err := run.Attached(exec.CommandContext(l.ctx, "kubectl", args...)); err != nil {
			return err
		}
	}
	// kube-proxy learns of a ready pod a moment after the Deployment does.
	var answer []byte
	var lastErr error
	if err := run.Await(l.ctx, "an answer at "+demoURL, "", time.Minute, func() bool {
		answer, lastErr = fetch(demoURL)
		return lastErr == nil
	}); err != nil {
		return errors.Join(err, lastErr)
	}
	fmt.Printf("\nGET %s\n%s%s", demoURL, answer, demoAdvice)
	return nil
}

func fetch(url string) ([]byte, error) {
	response, err := (&http.Client{Timeout: 3 * time.Second}).Get(url)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return nil, cmp.Or(err, errors.New(response.Status))
	}
	return body, err
}
