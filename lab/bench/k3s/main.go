// Command k3s does the least that Keelson and k3s-ansible take for K3s, so that a benchmark measures only them.
// It checks no token and runs no pod. STARTUP in its environment is how long it takes to start.
package main

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"time"

	"github.com/keelson/keelson/lab/internal/run"
)

// version is set by the linker, for each release that the benchmark publishes.
var version string

const (
	// firstServer is the address of the server that keeps the list of nodes, in each of the benchmark's stacks.
	firstServer = "10.50.0.2"
	// downloadDelay holds how long the next `k3s --version` takes. k3s-ansible calls that where it would download K3s.
	downloadDelay = "/etc/k3s-download-delay"
)

func main() {
	var err error
	switch args := os.Args[1:]; {
	case slices.Contains(args, "--version"):
		delayOnce()
		fmt.Println("k3s version", version, "(trivial)")
	case slices.Contains(args, "etcd-snapshot"):
		fmt.Println(`msg="Snapshot before-change-trivial saved."`)
	case slices.Contains(args, "kubectl"):
		err = call("/kubectl", url.Values{"arg": args})
	case len(args) > 0 && (args[0] == "server" || args[0] == "agent"):
		err = start(args[0])
	}
	if err != nil {
		log.Fatal(err)
	}
}

func delayOnce() {
	text, _ := os.ReadFile(downloadDelay) // Without the file there is no delay.
	delay, _ := time.ParseDuration(string(text))
	os.Remove(downloadDelay)
	time.Sleep(delay)
}

// start returns only for an error.
func start(role string) error {
	startup, _ := time.ParseDuration(os.Getenv("STARTUP"))
	time.Sleep(startup)
	name, err := os.Hostname()
	if err != nil {
		return err
	}
	// Keelson connects to the kubelet's and etcd's ports when it tries the paths between nodes.
	ports := []string{":10250"}
	if role == "server" {
		ports = append(ports, ":2379", ":2380")
		err = startAPI()
	}
	// A drain looks for this file.
	err = errors.Join(err, run.WriteFile("/var/lib/rancher/k3s/agent/kubelet.kubeconfig", "", 0o600))
	for _, port := range ports {
		listener, listenErr := net.Listen("tcp", port)
		if err = errors.Join(err, listenErr); err != nil {
			return err
		}
		go func() { log.Fatal(http.Serve(listener, http.NotFoundHandler())) }()
	}
	if err := call("/join", url.Values{"name": {name}, "role": {role}, "version": {version}}); err != nil {
		return err
	}
	if err := run.NotifySystemd(); err != nil {
		return err
	}
	select {}
}

var transport = &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}

// call prints the first server's answer.
func call(path string, values url.Values) error {
	client := http.Client{Transport: transport, Timeout: 15 * time.Second}
	answer, err := client.PostForm("https://"+firstServer+":6443"+path, values)
	if err != nil {
		return err
	}
	defer answer.Body.Close()
	if answer.StatusCode != http.StatusOK {
		return errors.New(answer.Status)
	}
	_, err = io.Copy(os.Stdout, answer.Body)
	return err
}
