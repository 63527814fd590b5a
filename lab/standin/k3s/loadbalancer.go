package main

import (
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"time"
)

const loadBalancerAddress = "127.0.0.1:6444"

// startLoadBalancer passes an agent's local connections on to a server.
func startLoadBalancer(p *process, api *client) error {
	listener, err := net.Listen("tcp", loadBalancerAddress)
	if err != nil {
		return err
	}
	context.AfterFunc(p.ctx, func() { _ = listener.Close() })
	probe := &client{http: &http.Client{Transport: api.http.Transport, Timeout: 3 * time.Second}, servers: api.servers}
	p.run(func() error {
		for {
			local, err := listener.Accept()
			if err != nil {
				return err
			}
			go forward(local, probe)
		}
	})
	return nil
}

// forward prefers a ready server. After a failed probe, it moves on to the next.
func forward(local net.Conn, probe *client) {
	defer local.Close()
	for range probe.servers.all() {
		if err := probe.call(http.MethodGet, "/readyz", nil, nil); err == nil {
			break
		}
	}
	remote, err := net.DialTimeout("tcp", strings.TrimPrefix(probe.servers.all()[0], "https://"), 3*time.Second)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(remote, local)
		_ = remote.Close()
	}()
	_, _ = io.Copy(local, remote)
}
