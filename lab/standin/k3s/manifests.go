package main

import (
	"bytes"
	"context"
	_ "embed"
	"os/exec"
	"slices"
	"strings"

	"github.com/keelson/keelson/lab/internal/run"
)

//go:embed manifests.yaml
var manifestsTemplate string

// applyManifests deploys, at each start, those of K3s's packaged components that the lab has.
func (s *server) applyManifests(ctx context.Context) error {
	disabled := strings.Split(strings.Join(s.config["disable"], ","), ",")
	manifests := render(manifestsTemplate, struct {
		CoreDNS         bool
		Domain, Address string
	}{!slices.Contains(disabled, "coredns"), s.config.clusterDomain(), s.config.clusterDNS()})
	return retryForever(ctx, "apply the packaged manifests", func() error {
		apply := exec.CommandContext(ctx, toolsDir+"/kubectl", "--kubeconfig", tlsDir+"admin.kubeconfig",
			"apply", "--server-side", "--force-conflicts", "--validate=false", "--field-manager=deploy", "--filename=-")
		apply.Stdin = bytes.NewReader(manifests)
		_, err := run.Output(apply)
		return err
	})
}
