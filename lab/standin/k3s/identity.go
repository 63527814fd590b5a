package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
)

var (
	defaultRoute = regexp.MustCompile(`(?m)^(\S+)\s+00000000\s`)
	// redacted are the flags and variables whose values a Node does not show.
	redacted = strings.Fields(`
		token agent-token datastore-endpoint etcd-s3-access-key etcd-s3-secret-key K3S_TOKEN K3S_AGENT_TOKEN K3S_DATASTORE_ENDPOINT`)
)

// fillIdentity sets the defaults of the node's name and address: the host name, and the address of flannel's interface or the default route's.
func (s settings) fillIdentity() error {
	hostname, _ := os.Hostname()
	s["node-name"] = []string{strings.ToLower(cmp.Or(s.text("node-name"), hostname))}
	if s.text("node-ip") != "" {
		return nil
	}
	name := s.text("flannel-iface")
	routes, _ := os.ReadFile("/proc/net/route")
	if match := defaultRoute.FindSubmatch(routes); name == "" && match != nil {
		name = string(match[1])
	}
	if name == "" {
		return errors.New("unable to select an IP from default routes")
	}
	device, err := net.InterfaceByName(name)
	if err != nil {
		return fmt.Errorf("unable to find interface %s: %w", name, err)
	}
	addresses, _ := device.Addrs()
	for _, address := range addresses {
		if ip := address.(*net.IPNet).IP; ip.To4() != nil && ip.IsGlobalUnicast() {
			s["node-ip"] = []string{ip.String()}
			return nil
		}
	}
	return fmt.Errorf("can't find ip for interface %s", name)
}

func redact(name, value string) string {
	if slices.Contains(redacted, name) {
		return "********"
	}
	return value
}

// shownArgs returns the arguments for the Node's annotation. They include the config files' settings, and each value is a separate item.
func shownArgs(role string, inFiles []option, args []string) []string {
	words := []string{role}
	for _, o := range inFiles {
		words = append(words, "--"+o.flag, o.value)
	}
	for _, arg := range args {
		if strings.HasPrefix(arg, "--") {
			words = append(words, strings.SplitN(arg, "=", 2)...)
		} else {
			words = append(words, arg)
		}
	}
	for i := 1; i < len(words); i++ {
		if flag, isFlag := strings.CutPrefix(words[i-1], "-"); isFlag {
			words[i] = redact(cmp.Or(shortFlags[flag], strings.TrimPrefix(flag, "-")), words[i])
		}
	}
	return words
}

// annotateNode records on the Node how this process was started.
func annotateNode(ctx context.Context, config settings, api *client) error {
	inFiles, _, err := readOptions(configDir, os.Args[2:])
	if err != nil {
		return err
	}
	variables := map[string]string{}
	for _, pair := range os.Environ() {
		if name, value, _ := strings.Cut(pair, "="); strings.HasPrefix(name, "K3S_") {
			variables[name] = redact(name, value)
		}
	}
	patch := object{"metadata": object{"annotations": object{
		"k3s.io/node-args":   string(must(json.Marshal(shownArgs(os.Args[1], inFiles, os.Args[2:])))),
		"k3s.io/node-env":    string(must(json.Marshal(variables))),
		"k3s.io/hostname":    config.text("node-name"),
		"k3s.io/internal-ip": config.text("node-ip"),
	}}}
	return retryForever(ctx, "annotate the node", func() error {
		return api.call(http.MethodPatch, "/api/v1/nodes/"+config.text("node-name"), patch, nil)
	})
}
