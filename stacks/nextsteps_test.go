package stacks

import (
	"strings"
	"sync"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/internals"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/internal/mocks"
	"github.com/keelson/keelson/stacks/config"
)

// infoLog keeps a program's informational messages.
type infoLog struct {
	pulumi.Log
	lock sync.Mutex
	text strings.Builder
}

func (l *infoLog) Info(message string, _ *pulumi.LogArgs) error {
	l.lock.Lock()
	defer l.lock.Unlock()
	l.text.WriteString(message + "\n")
	return nil
}

// runLogged returns what the program has logged, and the record of the settings that it has exported.
func runLogged(world *mocks.World) (logged string, record internals.UnsafeAwaitOutputResult, err error) {
	log := &infoLog{}
	err = world.Run(func(ctx *pulumi.Context) error {
		log.Log, ctx.Log = ctx.Log, log
		if err := Run(ctx); err != nil {
			return err
		}
		record, err = internals.UnsafeAwaitOutput(ctx.Context(), pulumi.ToOutput(ctx.GetCurrentExportMap()["appliedSettings"]))
		return err
	})
	return log.text.String(), record, err
}

func TestNextStepsEndTheFirstUpdateThatSucceeds(t *testing.T) {
	world := worldOf(t, "../examples/existing-ha.yaml")
	world.Failing = "argocd-root"
	logged, record, err := runLogged(world)
	require.ErrorContains(t, err, "argocd-root has failed")
	assert.NotContains(t, logged, "Next")
	assert.True(t, record.Secret, "it holds hashes of secrets")

	// Pulumi has stored the outputs, as none of them waits for Argo CD.
	world = world.Next()
	world.LastOutputs = map[string]any{"schemaVersion": 1, "k3sVersion": "v1.36.5+k3s1", "appliedSettings": record.Value}
	logged, _, err = runLogged(world)
	require.NoError(t, err)
	assert.Contains(t, logged, `The cluster is ready. Next (`+"`make build`"+` puts keelson into bin/):
  eval "$(keelson kubeconfig --stack test)"
  kubectl get nodes
  keelson verify --stack test
Log in to Argo CD at https://localhost:8080 as admin, with the password that the first command prints:
  kubectl -n argocd get secret argocd-initial-admin-secret -o jsonpath='{.data.password}' | base64 -d; echo
  kubectl -n argocd port-forward service/argocd-server 8080:443
`)
	assert.Empty(t, world.Resources["pulumi:index:Stash first-update"].RegisterRPC.GetDependencies())

	world = world.Next()
	logged, _, err = runLogged(world)
	require.NoError(t, err)
	assert.NotContains(t, logged, "Next")
	assert.Empty(t, world.Deletes())
}

func TestAnEarlierReleasesStackGetsNoNextSteps(t *testing.T) {
	world := worldOf(t, "../examples/existing-ha.yaml")
	world.LastOutputs = map[string]any{"schemaVersion": 1, "k3sVersion": "v1.36.5+k3s1"}
	logged, _, err := runLogged(world)
	require.NoError(t, err)
	assert.NotContains(t, logged, "Next")
	assert.NotContains(t, world.Names(), "pulumi:index:Stash first-update")
}

func TestNextStepsFitTheStack(t *testing.T) {
	withValues := func(values map[string]any) func(*config.Config) {
		return func(cfg *config.Config) { cfg.ArgoCD.Values = values }
	}
	configs := func(section, key string, value any) func(*config.Config) {
		return withValues(map[string]any{"configs": map[string]any{section: map[string]any{key: value}}})
	}
	for name, test := range map[string]struct {
		edit       func(*config.Config)
		has, lacks string
	}{
		"no Argo CD":        {func(cfg *config.Config) { cfg.ArgoCD = nil }, "keelson verify", "Argo CD"},
		"adopted":           {func(cfg *config.Config) { cfg.Nodes[0].Adopt = true }, "(?s)is adopted.*its password stays", "is ready"},
		"a bastion":         {func(cfg *config.Config) { cfg.SSH.Bastion = &config.Bastion{} }, "k3s.proxyUrl", "adopted"},
		"no network":        {func(cfg *config.Config) { cfg.K3s.ServerConfig = map[string]any{"flannel-backend": "none"} }, "network plugin", "is ready"},
		"no admin account":  {configs("cm", "admin.enabled", false), "use your own login", "initial-admin"},
		"one's own secret":  {configs("secret", "argocdServerAdminPassword", "canary"), "hash is in your values", "canary|initial-admin"},
		"Argo CD over HTTP": {configs("params", "server.insecure", true), `(?s)http://localhost:8080.*8080:80$`, "https"},
		"another name":      {withValues(map[string]any{"fullnameOverride": "cd"}), "get service -l", "argocd-server"},
		"plain machines": {
			func(cfg *config.Config) { cfg.Nodes, cfg.PlainMachines = nil, []config.Node{{Name: "box"}} }, "keelson ssh --stack test box", "kube|Argo CD",
		},
	} {
		t.Run(name, func(t *testing.T) {
			cfg, report := config.LoadFile("../examples/existing-ha.yaml")
			require.NoError(t, report.Err())
			test.edit(cfg)
			steps := nextSteps(cfg, "--stack test")
			assert.Regexp(t, test.has, steps)
			assert.NotRegexp(t, test.lacks, steps)
		})
	}
}
