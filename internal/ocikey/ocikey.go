// Package ocikey reads Oracle Cloud's API signing keys, and the profiles that name them.
package ocikey

import (
	"crypto/md5"
	"crypto/rsa"
	"crypto/x509"
	"fmt"
	"strings"

	"golang.org/x/crypto/ssh"
)

// Fingerprint returns Oracle's fingerprint of a private key, and whether it is an RSA key in PEM form without a passphrase.
// MD5 is Oracle's choice, and only identifies the key.
func Fingerprint(pem string) (string, bool) {
	parsed, _ := ssh.ParseRawPrivateKey([]byte(pem))
	key, isRSA := parsed.(*rsa.PrivateKey)
	if !isRSA || strings.Contains(pem, "BEGIN OPENSSH") {
		return "", false
	}
	public, err := x509.MarshalPKIXPublicKey(key.Public())
	return strings.ReplaceAll(fmt.Sprintf("% x", md5.Sum(public)), " ", ":"), err == nil
}
