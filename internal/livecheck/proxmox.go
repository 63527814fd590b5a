package livecheck

import (
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/keelson/keelson/internal/checklist"
	"github.com/keelson/keelson/stacks/config"
)

func checkProxmox(ctx context.Context, cfg *config.Config) checklist.List {
	if cfg.Proxmox == nil {
		return nil
	}
	result := checklist.Of("credentials", "proxmox")
	if err := logInToProxmox(ctx, cfg.Proxmox); err != nil {
		return checklist.List{result.Fail(err.Error(), "Check proxmox.endpoint and the login. A self-signed certificate needs proxmox.insecure.")}
	}
	return checklist.List{result.OK(cfg.Proxmox.Endpoint + " accepts the login")}
}

func logInToProxmox(ctx context.Context, section *config.Proxmox) error {
	api := strings.TrimSuffix(strings.TrimSuffix(section.Endpoint, "/"), "/api2/json") + "/api2/json"
	method, path, body := http.MethodGet, "/version", ""
	header := http.Header{"Authorization": {"PVEAPIToken=" + string(section.APIToken)}}
	if section.APIToken == "" {
		method, path, body = http.MethodPost, "/access/ticket", url.Values{"username": {section.Username}, "password": {string(section.Password)}}.Encode()
		header = http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}
	}
	request, err := http.NewRequestWithContext(ctx, method, api+path, strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Header = header
	client := &http.Client{
		Timeout:   loginTimeout,
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{InsecureSkipVerify: section.Insecure}},
		// A redirect could carry the password to another host.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return errors.New(section.Endpoint + " answers the login with " + response.Status)
	}
	return nil
}
