package main

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"syscall"
	"time"
)

const (
	frontProxyUser = "system:auth-proxy"
	userHeader     = "X-Remote-User"
	groupHeader    = "X-Remote-Group"
)

// startSupervisor serves K3s's own endpoints on 6443, and passes everything else to the API server.
// It starts before etcd, so /ping says nothing of the server's health.
func (s *server) startSupervisor(p *process) error {
	names := append([]string{
		"127.0.0.1", "localhost", s.config.text("node-ip"), s.config.text("node-name"), s.config.serviceAddress(1),
		"kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc." + s.config.clusterDomain(),
	}, s.config["tls-san"]...)
	address := ":6443"
	if s.config.text("bind-address") == "127.0.0.1" {
		address = "127.0.0.1:6443"
	}
	socket, err := (&net.ListenConfig{Control: sharePort}).Listen(p.ctx, "tcp", address)
	if err != nil {
		return err
	}
	listener := tls.NewListener(socket, &tls.Config{
		Certificates: []tls.Certificate{s.ServerCA.issueServer(names...).tls()},
		ClientAuth:   tls.VerifyClientCertIfGiven,
		ClientCAs:    pool(s.ClientCA.Cert),
		NextProtos:   []string{"h2", "http/1.1"},
	})
	routes := http.NewServeMux()
	routes.HandleFunc("/ping", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "pong") })
	routes.HandleFunc("/cacerts", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(s.ServerCA.Cert) })
	routes.HandleFunc("GET /db/info", s.withEtcd(s.serveDBInfo))
	routes.Handle("/v1-k3s/server-bootstrap", s.withEtcd(guard(s.isServer, s.serveBootstrap)))
	routes.Handle("PUT /v1-k3s/token", guard(s.isServer, s.rotateToken))
	routes.Handle("POST /db/snapshot", s.withEtcd(guard(s.isServer, s.serveSnapshots)))
	routes.Handle("/v1-k3s/apiservers", s.whenReady(guard(s.isNode, s.listServers)))
	routes.Handle("/v1-k3s/client-kubelet.crt", s.whenReady(guard(s.isNode, s.admitNode)))
	routes.Handle("/", s.whenReady(s.frontProxy()))

	web := &http.Server{Handler: routes, ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0)}
	context.AfterFunc(p.ctx, func() { _ = web.Close() })
	p.run(func() error { return web.Serve(listener) })
	return nil
}

// sharePort lets the API server listen on the same port, at its own address.
func sharePort(_, _ string, socket syscall.RawConn) (err error) {
	const reusePort = 15 // SO_REUSEPORT
	controlErr := socket.Control(func(fd uintptr) { err = syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, reusePort, 1) })
	return errors.Join(controlErr, err)
}

// sendError answers with a Kubernetes Status.
func sendError(w http.ResponseWriter, code int, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(object{"kind": "Status", "apiVersion": "v1", "status": "Failure", "message": message, "code": code})
}

func (s *server) whenReady(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if !s.isReady.Load() {
			sendError(w, http.StatusServiceUnavailable, "runtime core not ready")
			return
		}
		next.ServeHTTP(w, r)
	}
}

func (s *server) isServer(r *http.Request) bool {
	user, password, _ := r.BasicAuth()
	return user == "server" && password == s.Password
}

func (s *server) hasAgentToken(r *http.Request) bool {
	user, password, _ := r.BasicAuth()
	return user == "node" && password == s.agentPassword()
}

// certifiedNode returns the node name in a request's kubelet certificate, or "" without one.
func certifiedNode(r *http.Request) string {
	if certs := r.TLS.PeerCertificates; len(certs) > 0 {
		if name, isNode := strings.CutPrefix(certs[0].Subject.CommonName, "system:node:"); isNode {
			return name
		}
	}
	return ""
}

// isNode accepts the agents' password or a kubelet's certificate. It rejects the server's own login.
func (s *server) isNode(r *http.Request) bool { return s.hasAgentToken(r) || certifiedNode(r) != "" }

func guard(isAllowed func(*http.Request) bool, answer func(*http.Request) (any, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if !isAllowed(r) {
			sendError(w, http.StatusUnauthorized, "not authorized")
			return
		}
		value, err := answer(r)
		if err != nil {
			sendError(w, http.StatusForbidden, err.Error())
			return
		}
		_, _ = w.Write(must(json.Marshal(value)))
	}
}

func (s *server) listServers(*http.Request) (any, error) {
	if s.onSQLite {
		return []string{"https://" + s.config.text("node-ip") + ":6443"}, nil
	}
	all, err := listMembers(localEtcd)
	var urls []string
	for _, m := range all {
		if !m.IsLearner {
			urls = append(urls, "https://"+m.host()+":6443")
		}
	}
	// K3s reads only the Service, which lists the snapshot's servers for a while after a restore.
	var service struct {
		Endpoints []struct{ Addresses []string }
	}
	_ = s.api.call(http.MethodGet, "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices/kubernetes", nil, &service)
	for _, endpoint := range service.Endpoints {
		urls = append(urls, "https://"+endpoint.Addresses[0]+":6443")
	}
	return slices.Compact(slices.Sorted(slices.Values(urls))), err
}

func (s *server) frontProxy() http.Handler {
	identity, target := s.ServerCA.issueClient(frontProxyUser), must(url.Parse(apiServerURL))
	return &httputil.ReverseProxy{
		Transport:     transport(s.ServerCA.Cert, &identity),
		FlushInterval: -1,
		ErrorLog:      log.New(io.Discard, "", 0),
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) {
			sendError(w, http.StatusServiceUnavailable, "apiserver not ready")
		},
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(target)
			r.Out.Header.Del(userHeader)
			r.Out.Header.Del(groupHeader)
			if certs := r.In.TLS.PeerCertificates; len(certs) > 0 {
				r.Out.Header.Set(userHeader, certs[0].Subject.CommonName)
				r.Out.Header[groupHeader] = certs[0].Subject.Organization
				reportRelease(r.Out, certs[0].Subject)
			}
		},
	}
}
