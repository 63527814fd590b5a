package main

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"log"
	"math/big"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"time"

	"github.com/keelson/keelson/lab/internal/run"
)

// startAPI writes the files that a server has, and listens on port 6443. All servers but the first pass requests on to that one.
func startAPI() error {
	certificate, err := sharedCertificate()
	if err != nil {
		return err
	}
	certificatePEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Certificate[0]})
	kubeconfig := "{clusters: [{name: default, cluster: {server: 'https://127.0.0.1:6443'}}], " +
		"users: [{name: default, user: {client-certificate-data: " + base64.StdEncoding.EncodeToString(certificatePEM) + "}}]}"
	listener, err := tls.Listen("tcp", ":6443", &tls.Config{Certificates: []tls.Certificate{certificate}})
	if err := errors.Join(err,
		run.WriteFile("/var/lib/rancher/k3s/server/token", "K10cafe::server:trivial\n", 0o600),
		run.WriteFile("/var/lib/rancher/k3s/server/tls/server-ca.crt", string(certificatePEM), 0o600),
		run.WriteFile("/var/lib/rancher/k3s/server/db/etcd/member/data", "", 0o600),
		run.WriteFile("/etc/rancher/k3s/k3s.yaml", kubeconfig, 0o600),
	); err != nil {
		return err
	}
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "https", Host: firstServer + ":6443"})
	proxy.Transport = transport
	var handler http.Handler = proxy
	if hasAddress(firstServer) {
		handler = loadCluster()
	}
	go func() { log.Fatal(http.Serve(listener, handler)) }()
	return nil
}

func hasAddress(address string) bool {
	listener, err := net.Listen("tcp", address+":0")
	return err == nil && listener.Close() == nil
}

// sharedCertificate is the same on every server, so that each trusts the others.
func sharedCertificate() (tls.Certificate, error) {
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1),
		Subject:      pkix.Name{CommonName: "trivial"},
		NotBefore:    time.Unix(0, 0),
		NotAfter:     time.Date(2100, time.January, 1, 0, 0, 0, 0, time.UTC),
		IPAddresses:  []net.IP{net.IPv4(127, 0, 0, 1), net.IPv4(10, 50, 0, 2), net.IPv4(10, 50, 0, 3), net.IPv4(10, 50, 0, 4)},
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	return tls.Certificate{Certificate: [][]byte{certificate}, PrivateKey: key}, err
}
