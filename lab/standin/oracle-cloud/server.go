package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/keelson/keelson/lab/internal/world"
)

// serve runs all of Oracle's services. It writes its CA certificate once it is listening.
func (o *oracle) serve() error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	expiry := time.Now().AddDate(1, 0, 0)
	authority := &x509.Certificate{
		Subject: pkix.Name{CommonName: "Keelson lab"}, NotAfter: expiry,
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	root, err := x509.CreateCertificate(rand.Reader, authority, authority, key.Public(), key)
	if err != nil {
		return err
	}
	// A host's name holds the region, which an edit of the stack file may change.
	certify := func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		host := &x509.Certificate{DNSNames: []string{hello.ServerName}, NotAfter: expiry}
		signed, err := x509.CreateCertificate(rand.Reader, host, authority, key.Public(), key)
		return &tls.Certificate{Certificate: [][]byte{signed}, PrivateKey: key}, err
	}

	address := net.JoinHostPort(world.OracleAddress, "443")
	listener, err := tls.Listen("tcp", address, &tls.Config{GetCertificate: certify, MinVersion: tls.VersionTLS12})
	if err != nil {
		return err
	}
	if err := os.WriteFile(o.world.OracleCertificate(), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root}), 0o600); err != nil {
		return err
	}
	server := &http.Server{Handler: o.api(), ReadHeaderTimeout: time.Minute}
	return server.Serve(listener)
}
