package main

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"strconv"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

type endpoint struct {
	Host           string  `json:"host"`
	Port           int     `json:"port,omitempty"`
	User           string  `json:"user,omitempty"`
	PrivateKey     *string `json:"privateKey,omitempty"`
	Password       *string `json:"password,omitempty"`
	HostKey        *string `json:"hostKey,omitempty"`
	DialErrorLimit *int    `json:"dialErrorLimit,omitempty"`
	PerDialTimeout *int    `json:"perDialTimeout,omitempty"`
}

type connection struct {
	endpoint
	Proxy *endpoint `json:"proxy,omitempty"`
}

func (e endpoint) address() string { return net.JoinHostPort(e.Host, strconv.Itoa(cmp.Or(e.Port, 22))) }

func (e endpoint) config() (*ssh.ClientConfig, error) {
	config := &ssh.ClientConfig{
		User:            cmp.Or(e.User, "root"),
		Timeout:         time.Duration(*cmp.Or(e.PerDialTimeout, new(15))) * time.Second,
		HostKeyCallback: func(string, net.Addr, ssh.PublicKey) error { return nil },
	}
	if e.HostKey != nil {
		pinned, _, _, _, err := ssh.ParseAuthorizedKey([]byte(*e.HostKey))
		if err != nil {
			return nil, fmt.Errorf("unreadable host key: %w", err)
		}
		config.HostKeyCallback, config.HostKeyAlgorithms = ssh.FixedHostKey(pinned), []string{pinned.Type()}
	}
	if e.PrivateKey != nil {
		key, err := ssh.ParsePrivateKey([]byte(*e.PrivateKey))
		if err != nil {
			return nil, err
		}
		config.Auth = append(config.Auth, ssh.PublicKeys(key))
	}
	if e.Password != nil {
		config.Auth = append(config.Auth, ssh.Password(*e.Password))
	}
	// Like the real plugin, open the agent even if there is a key. It is then never used, as the client tries each method only once.
	if socket := os.Getenv("SSH_AUTH_SOCK"); socket != "" {
		link, err := net.Dial("unix", socket)
		if err != nil {
			return nil, err
		}
		config.Auth = append(config.Auth, ssh.PublicKeysCallback(agent.NewClient(link).Signers))
	}
	return config, nil
}

// retryDial retries after any error, up to dialErrorLimit times.
func retryDial[T any](ctx context.Context, e endpoint, attempt func() (T, error)) (T, error) {
	limit, pause := *cmp.Or(e.DialErrorLimit, new(10)), 100*time.Millisecond
	for failures := 0; ; failures++ {
		result, err := attempt()
		if err == nil {
			return result, nil
		}
		if failures == limit {
			return result, fmt.Errorf("after %d failed attempts: %w", failures, err)
		}
		select {
		case <-ctx.Done():
			return result, ctx.Err()
		case <-time.After(pause):
			pause = min(pause*3/2, 5*time.Second)
		}
	}
}

func (c connection) dial(ctx context.Context) (*ssh.Client, error) {
	config, err := c.config()
	if err != nil {
		return nil, err
	}
	if c.Proxy == nil {
		return retryDial(ctx, c.endpoint, func() (*ssh.Client, error) { return ssh.Dial("tcp", c.address(), config) })
	}

	jump, err := connection{endpoint: *c.Proxy}.dial(ctx)
	if err != nil {
		return nil, fmt.Errorf("proxy: %w", err)
	}
	tunnel, err := retryDial(ctx, c.endpoint, func() (net.Conn, error) { return jump.Dial("tcp", c.address()) })
	if err != nil {
		return nil, fmt.Errorf("proxy: %w", err)
	}
	// Every attempt uses the same tunnel, so one refused handshake is final.
	return retryDial(ctx, c.endpoint, func() (*ssh.Client, error) {
		link, channels, requests, err := ssh.NewClientConn(tunnel, c.address(), config)
		if err != nil {
			return nil, fmt.Errorf("proxy: %w", err)
		}
		return ssh.NewClient(link, channels, requests), nil
	})
}
