package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/hex"
	"encoding/pem"
	"net"
	"time"
)

// keyPair is a certificate and its key, in PEM.
type keyPair struct {
	Cert, Key []byte
}

// must is for calls that fail only on a bug: all their inputs are made here.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (p keyPair) tls() tls.Certificate { return must(tls.X509KeyPair(p.Cert, p.Key)) }

func pool(certs []byte) *x509.CertPool {
	trusted := x509.NewCertPool()
	trusted.AppendCertsFromPEM(certs)
	return trusted
}

func caHash(cert []byte) string {
	hash := sha256.Sum256(cert)
	return hex.EncodeToString(hash[:])
}

func newCA(name string) keyPair {
	return sign(nil, &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotAfter: time.Now().AddDate(10, 0, 0),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	})
}

func (p keyPair) issueClient(user string, groups ...string) keyPair {
	return sign(&p, &x509.Certificate{
		Subject: pkix.Name{CommonName: user, Organization: groups}, NotAfter: leafExpiry(),
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	})
}

func (p keyPair) issueServer(names ...string) keyPair {
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "k3s"}, NotAfter: leafExpiry(),
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	for _, name := range names {
		if ip := net.ParseIP(name); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, name)
		}
	}
	return sign(&p, template)
}

func sign(ca *keyPair, template *x509.Certificate) keyPair {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template.NotBefore = time.Now().Add(-time.Hour)
	parent, signer := template, any(key)
	if ca != nil {
		parent, signer = ca.tls().Leaf, ca.tls().PrivateKey
	}
	return keyPair{
		Cert: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: must(x509.CreateCertificate(rand.Reader, template, parent, key.Public(), signer))}),
		Key:  pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: must(x509.MarshalECPrivateKey(key))}),
	}
}
