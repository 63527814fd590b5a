// Package k3stoken reads K3s's join tokens.
package k3stoken

import (
	"errors"
	"regexp"
	"strings"
	"unicode"
)

// Token is a join token. The short form has only a password.
type Token struct {
	// CAHash is the SHA-256 of the cluster's CA, in hexadecimal.
	CAHash string
	// User is server or node.
	User     string
	Password string
}

var secureForm = regexp.MustCompile(`^K10([0-9a-f]{64})?::([^:]*):(.+)$`)

// Parse accepts the short and the secure form, with or without a trailing newline. Its errors never quote the token.
func Parse(text string) (Token, error) {
	text = strings.TrimSpace(text)
	switch {
	case text == "":
		return Token{}, errors.New("is empty")
	case strings.ContainsFunc(text, unicode.IsControl):
		return Token{}, errors.New("has several lines, or a control character")
	case !strings.HasPrefix(text, "K10"):
		return Token{Password: text}, nil
	}
	parts := secureForm.FindStringSubmatch(text)
	if parts == nil {
		return Token{}, errors.New("starts with K10, and is not of the form K10HASH::server:PASSWORD")
	}
	return Token{CAHash: parts[1], User: parts[2], Password: parts[3]}, nil
}

// ParseServer refuses a token with which only an agent could join. Its errors name the remedy.
func ParseServer(text string) (Token, error) {
	token, err := Parse(text)
	if err == nil && token.User != "" && token.User != "server" {
		err = errors.New("is an agent token")
	}
	if err != nil {
		return Token{}, errors.New(err.Error() + "; use the whole of /var/lib/rancher/k3s/server/token on a server")
	}
	return token, nil
}
