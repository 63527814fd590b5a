package main

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"time"
)

const (
	frontProxyUser = "system:auth-proxy"
	userHeader     = "X-Remote-User"
	groupHeader    = "X-Remote-Group"
)

// startSupervisor serves K3s's own endpoints on 6443, and passes everything else to the API server.
func (s *server) startSupervisor(p *programs) error {
	names := append([]string{"127.0.0.1", "localhost", "kubernetes", s.config.text("node-ip"), s.config.text("node-name")}, s.config["tls-san"]...)
	listener, err := tls.Listen("tcp", ":6443", &tls.Config{
		Certificates: []tls.Certificate{s.ServerCA.issueServer(names...).tls()},
		ClientAuth:   tls.VerifyClientCertIfGiven,
		ClientCAs:    pool(s.ClientCA.Cert),
	})
	if err != nil {
		return err
	}
	routes := http.NewServeMux()
	routes.HandleFunc("/ping", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "pong") })
	routes.HandleFunc("/cacerts", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(s.ServerCA.Cert) })
	routes.Handle("/v1-k3s/server-bootstrap", s.guard(false, func(*http.Request) (any, error) { return joinAnswer{s.bootstrap, s.shared()}, nil }))
	routes.Handle("/v1-k3s/apiservers", s.guard(true, listServers))
	routes.Handle("/v1-k3s/client-kubelet.crt", s.guard(true, s.admitNode))
	routes.Handle("/", s.frontProxy())

	web := &http.Server{Handler: routes, ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0)}
	context.AfterFunc(p.ctx, func() { _ = web.Close() })
	go func() { p.cancel(web.Serve(listener)) }()
	return nil
}

func (s *server) guard(forAgents bool, answer func(*http.Request) (any, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		isServer, isAgent := user == "server" && password == s.Password, user == "node" && password == s.agentPassword()
		if !isServer && (!isAgent || !forAgents) {
			http.Error(w, "not authorized", http.StatusUnauthorized)
			return
		}
		value, err := answer(r)
		if err != nil {
			http.Error(w, err.Error(), http.StatusForbidden)
			return
		}
		_, _ = w.Write(must(json.Marshal(value)))
	}
}

func listServers(*http.Request) (any, error) {
	all, err := members(etcdAt("127.0.0.1"))
	var urls []string
	for _, m := range all {
		urls = append(urls, "https://"+m.host()+":6443")
	}
	return urls, err
}

type nodeLogin struct {
	Name, Password string
	Roles          []string
}

// admitNode trusts the first password that a name comes with, and no other until its Node has been deleted.
func (s *server) admitNode(r *http.Request) (any, error) {
	var login nodeLogin
	if err := json.NewDecoder(r.Body).Decode(&login); err != nil {
		return nil, err
	}
	const secrets = "/api/v1/namespaces/kube-system/secrets"
	name, hash := login.Name+".node-password.k3s", caHash([]byte(login.Password))
	var secret struct{ Data map[string][]byte }
	err := s.api.call(http.MethodGet, secrets+"/"+name, nil, &secret)
	if hasStatus(err, http.StatusNotFound) {
		err = s.api.call(http.MethodPost, secrets, object{"metadata": object{"name": name}, "stringData": object{"hash": hash}}, &secret)
	}
	if err != nil {
		return nil, err
	}
	if string(secret.Data["hash"]) != hash {
		return nil, errors.New("node password rejected, duplicate hostname or contents of '/etc/rancher/node/password' may not match")
	}
	if err := s.adoptNode(login, secrets+"/"+name); err != nil && !hasStatus(err, http.StatusNotFound) {
		return nil, err
	}
	return s.ClientCA.issueClient("system:node:"+login.Name, "system:nodes"), nil
}

// adoptNode does for a registered Node what a kubelet may not do itself.
func (s *server) adoptNode(login nodeLogin, secretPath string) error {
	var node struct{ Metadata metadata }
	patch, labels := object{}, object{}
	for _, role := range login.Roles {
		labels["node-role.kubernetes.io/"+role] = "true"
		patch = object{"labels": labels, "finalizers": []string{etcdFinalizer}}
	}
	if err := s.api.call(http.MethodPatch, "/api/v1/nodes/"+login.Name, object{"metadata": patch}, &node); err != nil {
		return err
	}
	owner := object{"apiVersion": "v1", "kind": "Node", "name": login.Name, "uid": node.Metadata.UID}
	return s.api.call(http.MethodPatch, secretPath, object{"metadata": object{"ownerReferences": []object{owner}}}, nil)
}

func (s *server) frontProxy() http.Handler {
	identity, target := s.ServerCA.issueClient(frontProxyUser), must(url.Parse(apiServerURL))
	return &httputil.ReverseProxy{
		Transport:     transport(s.ServerCA.Cert, &identity),
		FlushInterval: -1,
		ErrorLog:      log.New(io.Discard, "", 0),
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(target)
			r.Out.Header.Del(userHeader)
			r.Out.Header.Del(groupHeader)
			if certs := r.In.TLS.PeerCertificates; len(certs) > 0 {
				r.Out.Header.Set(userHeader, certs[0].Subject.CommonName)
				r.Out.Header[groupHeader] = certs[0].Subject.Organization
			}
		},
	}
}
