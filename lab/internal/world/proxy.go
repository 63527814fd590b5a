package world

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"time"

	"github.com/keelson/keelson/lab/internal/run"
	"github.com/keelson/keelson/lab/internal/sandbox"
	"github.com/keelson/keelson/lab/internal/tools"
	"github.com/keelson/keelson/lab/standin"
	"github.com/keelson/keelson/stacks/config"
)

// bootProxies starts a real proxy for each node's host.proxy, and blocks that node's direct access to the mirror, registry and bucket.
func (w *World) bootProxies(ctx context.Context, cfg *config.Config) error {
	rules := []string{"add table ip proxied", "flush table ip proxied", "add chain ip proxied input { type filter hook input priority 0; }"}
	registryPort := netip.MustParseAddrPort(standin.Registry).Port()
	for _, node := range cfg.Nodes {
		proxy := cfg.HostOf(node).Proxy
		if proxy == nil {
			continue
		}
		if err := w.startProxy(ctx, cfg, *proxy); err != nil {
			return err
		}
		if node.Address.IP.IsValid() {
			rules = append(rules, fmt.Sprintf("add rule ip proxied input ip saddr %s ip daddr %s tcp dport { 80, %d, %d } reject",
				node.Address.IP, tools.MirrorAddress, registryPort, sandbox.BucketPort))
		}
	}
	return batch(ctx, rules, "nft", "-f", "-")
}

// tinyproxyWord matches the user names and passwords that tinyproxy accepts.
var tinyproxyWord = regexp.MustCompile(`^[\w.-]+$`)

func (w *World) startProxy(ctx context.Context, cfg *config.Config, proxy config.Proxy) error {
	location, err := url.Parse(proxy.URL)
	if err != nil {
		return err
	}
	address, err := netip.ParseAddrPort(location.Host)
	if err != nil || location.Scheme != "http" {
		return fmt.Errorf("the lab's hosts resolve no names and trust no proxy; in place of %s, rehearse with http://ADDRESS:PORT", proxy.URL)
	}
	// The lab starts no proxy on one of its hosts: the user or the test must do that.
	if isNodeAddress(cfg, address.Addr()) || w.Container(address.Addr().String()).Exists() {
		return nil
	}
	dir := w.Path("proxies", address.String())
	settings := fmt.Sprintf("Listen %s\nPort %d\nLogLevel Connect\nLogFile %s\n", address.Addr(), address.Port(), strconv.Quote(dir+"/requests"))
	if tinyproxyWord.MatchString(proxy.Username) && tinyproxyWord.MatchString(string(proxy.Password)) {
		settings += fmt.Sprintf("BasicAuth %s %s\n", proxy.Username, string(proxy.Password))
	}
	if running, err := os.ReadFile(dir + "/tinyproxy.conf"); err == nil {
		if string(running) != settings {
			return fmt.Errorf("the lab's proxy at %s keeps its first login; give the new one another port", address)
		}
		return nil
	}
	if err := ip(ctx, "", fmt.Sprintf("address replace %s/32 dev lo", address.Addr())); err != nil {
		return err
	}
	daemon := exec.Command(w.Tools.Proxy, "-d", "-c", dir+"/tinyproxy.conf")
	if err := cmp.Or(run.WriteFile(dir+"/tinyproxy.conf", settings, 0o600), run.Daemon(daemon, dir+"/log")); err != nil {
		return err
	}
	return run.Await(ctx, "the proxy at "+address.String(), dir+"/log", time.Minute, func() bool { return answers(address.String()) })
}
