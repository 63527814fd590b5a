// Package netboxapi calls the few parts of NetBox's REST API that Keelson uses.
package netboxapi

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// Login is a NetBox's address and credentials.
type Login struct {
	// URL is that of the web interface, without /api.
	URL   string `json:"url"`
	Token string `json:"token"`
	// CACertificate is in PEM, and replaces the system's CAs.
	CACertificate string `json:"caCertificate,omitempty"`
	// Insecure accepts any certificate.
	Insecure bool `json:"insecure,omitempty"`
}

// Client is safe for concurrent use.
type Client struct {
	login Login
	http  *http.Client
}

const (
	requestTimeout = 30 * time.Second
	maxAnswerBytes = 32 << 20
)

// New does not connect.
func New(login Login) (*Client, error) {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = &tls.Config{InsecureSkipVerify: login.Insecure}
	if login.CACertificate != "" {
		transport.TLSClientConfig.RootCAs = x509.NewCertPool()
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM([]byte(login.CACertificate)) {
			return nil, errors.New("netbox.caCertificate holds no certificate in PEM")
		}
	}
	// A redirect would turn a POST into a GET, which then seems to succeed.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Client{login: login, http: &http.Client{Transport: transport, Timeout: requestTimeout, CheckRedirect: stay}}, nil
}

// ErrInvalid marks a record that NetBox has refused to store.
var ErrInvalid = errors.New("NetBox refuses the record")

var errNotFound = errors.New("NetBox has no such object")

// call sends a body and decodes the answer. Either may be nil.
func (c *Client) call(ctx context.Context, method, path string, query url.Values, body, answer any) error {
	var sent bytes.Buffer
	if body != nil {
		if err := json.NewEncoder(&sent).Encode(body); err != nil {
			return err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, c.login.URL+"/api/"+path, &sent)
	if err != nil {
		return fmt.Errorf("netbox.url: %w", err)
	}
	request.URL.RawQuery = query.Encode()
	request.Header.Set("Authorization", c.authorization())
	request.Header.Set("Accept", "application/json")
	request.Header.Set("Content-Type", "application/json")

	response, err := c.http.Do(request)
	if err != nil {
		return c.unreachable(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes))
	if err != nil {
		return c.unreachable(err)
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		return c.refusal(response, text)
	}
	if answer != nil && json.Unmarshal(text, answer) != nil {
		return c.notNetBox(response)
	}
	return nil
}

// authorization uses the Bearer scheme for the tokens that NetBox 4.5 introduced, which have a prefix.
func (c *Client) authorization() string {
	if strings.HasPrefix(c.login.Token, "nbt_") {
		return "Bearer " + c.login.Token
	}
	return "Token " + c.login.Token
}

func (c *Client) unreachable(err error) error {
	remedy := "check netbox.url, and that this machine can reach it"
	if _, isUnknownCA := errors.AsType[x509.UnknownAuthorityError](err); isUnknownCA {
		remedy = "give its CA certificate in netbox.caCertificate"
	}
	if failure, isRequest := errors.AsType[*url.Error](err); isRequest {
		err = failure.Err
	}
	return fmt.Errorf("NetBox at %s cannot be reached: %w; %s", c.login.URL, err, remedy)
}

func (c *Client) notNetBox(response *http.Response) error {
	return fmt.Errorf("%s answers with %s, and not as NetBox's API does; set netbox.url to the address of NetBox's start page", c.login.URL, response.Status)
}

// refusal explains an error response. It quotes only NetBox's own, because a proxy's error page may repeat the token.
func (c *Client) refusal(response *http.Response, text []byte) error {
	var said struct{ Detail string }
	isNetBox := json.Unmarshal(text, &said) == nil
	switch status := response.StatusCode; {
	case status < http.StatusBadRequest:
		target, _, _ := strings.Cut(response.Header.Get("Location"), "?")
		return fmt.Errorf("%s redirects to %s; set netbox.url to where NetBox's API answers without a redirect", c.login.URL, target)
	case status >= http.StatusInternalServerError:
		return fmt.Errorf("NetBox at %s has failed with %s; see its log, and try again", c.login.URL, response.Status)
	case !isNetBox:
		return c.notNetBox(response)
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return fmt.Errorf("NetBox at %s refuses netbox.token (%s); give one with write enabled, "+
			"whose user may view prefixes and view, add, change and delete IP addresses", c.login.URL, strings.TrimSuffix(said.Detail, "."))
	case status == http.StatusNotFound:
		return fmt.Errorf("%w: %s", errNotFound, response.Request.URL.Path)
	case status == http.StatusBadRequest:
		return fmt.Errorf("%w: %.500s", ErrInvalid, bytes.TrimSpace(text))
	}
	return fmt.Errorf("NetBox at %s answers with %s: %s", c.login.URL, response.Status, said.Detail)
}

// list requests one page of the maximum size. No query here has many matches.
func list[T any](ctx context.Context, c *Client, path string, query url.Values) ([]T, error) {
	query.Set("limit", "0")
	var page struct {
		Count   *int
		Results []T
	}
	if err := c.call(ctx, http.MethodGet, path, query, nil, &page); err != nil {
		return nil, err
	}
	if page.Count == nil || *page.Count != len(page.Results) {
		return nil, fmt.Errorf("%s has not listed all matches for %s; check netbox.url, and NetBox's MAX_PAGE_SIZE", c.login.URL, path)
	}
	return page.Results, nil
}
