package livecheck

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/keelson/keelson/stacks/config"
)

// proxmoxAPI is a login at Proxmox VE's API.
type proxmoxAPI struct {
	root   string
	client *http.Client
	header http.Header
}

var (
	errSecondFactor = errors.New("the password is right, but the login awaits a second factor, which Pulumi cannot give")
	errForbidden    = errors.New("403 Forbidden")
)

// perlBool is a boolean as the API writes it: 0 or 1, with or without quotes.
type perlBool bool

func (b *perlBool) UnmarshalJSON(text []byte) error {
	*b = strings.Trim(string(text), `"`) == "1"
	return nil
}

func logInToProxmox(ctx context.Context, section *config.Proxmox) (*proxmoxAPI, error) {
	api := &proxmoxAPI{
		root: strings.TrimSuffix(strings.TrimSuffix(section.Endpoint, "/"), "/api2/json") + "/api2/json",
		client: &http.Client{
			Timeout:   loginTimeout,
			Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{InsecureSkipVerify: section.Insecure}},
			// A redirect could carry the password to another host.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}
	if section.APIToken != "" {
		api.header = http.Header{"Authorization": {"PVEAPIToken=" + string(section.APIToken)}}
		return api, api.get(ctx, "/version", &struct{}{})
	}

	api.header = http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}
	form := url.Values{"username": {section.Username}, "password": {string(section.Password)}}
	var login struct {
		Ticket  string
		NeedTFA perlBool
	}
	if err := api.call(ctx, http.MethodPost, "/access/ticket", form.Encode(), &login); err != nil {
		return nil, err
	}
	if login.NeedTFA {
		return nil, errSecondFactor
	}
	api.header = http.Header{"Cookie": {"PVEAuthCookie=" + login.Ticket}}
	return api, api.get(ctx, "/version", &struct{}{})
}

func (api *proxmoxAPI) get(ctx context.Context, path string, data any) error {
	return api.call(ctx, http.MethodGet, path, "", data)
}

func (api *proxmoxAPI) call(ctx context.Context, method, path, body string, data any) error {
	const longestAnswer = 32 << 20
	request, err := http.NewRequestWithContext(ctx, method, api.root+path, strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Header = api.header
	response, err := api.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusForbidden {
		return fmt.Errorf("%s answers %w", path, errForbidden)
	}
	if response.StatusCode != http.StatusOK {
		// Proxmox VE gives the reason in the status line.
		return fmt.Errorf("%s answers %s", path, response.Status)
	}
	answer := struct{ Data any }{data}
	if err := json.NewDecoder(io.LimitReader(response.Body, longestAnswer)).Decode(&answer); err != nil {
		return fmt.Errorf("%s does not answer as Proxmox VE does: %w", path, err)
	}
	return nil
}
