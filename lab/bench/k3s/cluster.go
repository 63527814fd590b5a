package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/keelson/keelson/lab/internal/run"
)

// clusterFile outlasts the first server's restart. The benchmark reads the cordons' lengths from it.
const clusterFile = "/var/lib/rancher/k3s/server/cluster.json"

type node struct {
	Role, Version, Address string
	// CordonedAt is zero for a node that takes pods. LastCordon is how long it last took none.
	CordonedAt time.Time
	LastCordon time.Duration
}

// cluster is the first server's list of nodes.
type cluster struct {
	lock  sync.Mutex
	nodes map[string]*node
}

func loadCluster() *cluster {
	c := &cluster{nodes: map[string]*node{}}
	text, _ := os.ReadFile(clusterFile) // A new cluster has no file.
	_ = json.Unmarshal(text, &c.nodes)
	return c
}

func (c *cluster) save() error {
	text, err := json.Marshal(c.nodes)
	if err != nil {
		return err
	}
	return run.WriteFile(clusterFile, string(text), 0o600)
}

func (c *cluster) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	err := r.ParseForm()
	c.lock.Lock()
	defer c.lock.Unlock()
	switch {
	case err != nil:
	case r.URL.Path == "/db/info":
		c.printMembers(w)
	case r.URL.Path == "/join":
		err = c.join(r)
	case r.URL.Path == "/kubectl":
		err = c.kubectl(w, r.Form["arg"])
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
	}
}

func (c *cluster) join(r *http.Request) error {
	name := r.FormValue("name")
	if c.nodes[name] == nil {
		c.nodes[name] = &node{}
	}
	n := c.nodes[name]
	n.Role, n.Version = r.FormValue("role"), r.FormValue("version")
	n.Address, _, _ = net.SplitHostPort(r.RemoteAddr)
	return c.save()
}

func (c *cluster) printMembers(w io.Writer) {
	var members []string
	for name, n := range c.nodes {
		if n.Role == "server" {
			members = append(members, fmt.Sprintf(`{"ID":%d,"name":%q,"peerURLs":["https://%s:2380"]}`, len(members)+1, name, n.Address))
		}
	}
	fmt.Fprintf(w, `{"members":[%s]}`, strings.Join(members, ","))
}

// kubectl prints what the tools' templates would make of healthy nodes. Any other command succeeds, and prints nothing.
func (c *cluster) kubectl(w io.Writer, args []string) error {
	at := slices.IndexFunc(args, func(arg string) bool { return arg == "get" || arg == "patch" })
	if at < 0 || len(args) < at+3 {
		return nil
	}
	now, line := time.Now().UTC().Format(time.RFC3339), strings.Join(args[at:], " ")
	one := c.nodes[args[at+2]]
	switch {
	case strings.HasPrefix(line, "patch node ") && one != nil:
		one.setCordon(strings.Contains(line, `"unschedulable":true`))
		return c.save()
	case strings.HasPrefix(line, "get node ") && one != nil && one.CordonedAt.IsZero():
		fmt.Fprintf(w, "node|%s|||True|%s|\n", one.Version, now)
	case strings.HasPrefix(line, "get node ") && one != nil:
		fmt.Fprintf(w, "node|%s|true|true|True|%s||node.kubernetes.io/unschedulable|\n", one.Version, now)
	}
	for name, n := range c.nodes {
		switch {
		case strings.HasPrefix(line, "get leases "):
			fmt.Fprintln(w, "lease", name, now)
		case strings.HasPrefix(line, "get nodes -l node-role.kubernetes.io/control-plane"):
			if n.Role == "server" {
				fmt.Fprintln(w, name)
			}
		case strings.HasPrefix(line, "get nodes "):
			fmt.Fprintf(w, "node|%s|%s||||||||True|\n", name, n.Version)
		}
	}
	return nil
}

func (n *node) setCordon(isCordoned bool) {
	if isCordoned {
		n.CordonedAt = time.Now()
	} else if !n.CordonedAt.IsZero() {
		n.LastCordon, n.CordonedAt = time.Since(n.CordonedAt), time.Time{}
	}
}
