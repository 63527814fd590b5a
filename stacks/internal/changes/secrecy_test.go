package changes

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Each case is set, changed and removed. CANARY stands for a value that differs between the two files.
func TestNoSecretIsShownOrRecorded(t *testing.T) {
	const chart = "addons: {db: {chart: {source: 'oci://r.example/db', version: 1.0.0}, values: "
	for name, edit := range map[string]string{
		"an encrypted setting":          "argocd: {revision: {secure: CANARY}}",
		"an encrypted item":             "k3s: {tlsSans: [a.example, {secure: CANARY.example}]}",
		"an encrypted label":            "nodes: {worker: {members: {worker-1: {labels: {a: {secure: CANARY}}}}}}",
		"an encrypted top-level value":  "name: {secure: CANARY}",
		"an encrypted section's keys":   `host: {secure: '{"files": {"/etc/CANARY": {"content": "x"}}}'}`,
		"an encrypted Helm value":       "argocd: {values: {image: {tag: {secure: CANARY}}}}",
		"a secret's type, in the clear": "argocd: {repositories: {git: {password: CANARY}}}",
		"a Secret's data":               "argocd: {secrets: {s: {namespace: default, data: {a: CANARY}}}}",
		"a registry's login":            "k3s: {registries: {configs: {r.example: {auth: {username: u, password: CANARY}}}}}",
		"a K3s flag":                    "k3s: {serverConfig: {etcd-s3-secret-key: CANARY}}",
		"a node's K3s flag":             "nodes: {worker: {k3sConfig: {vpn-auth: CANARY}}}",
		"another program's flag":        "k3s: {serverConfig: {kube-apiserver-arg: [v=2, oidc-client-secret=CANARY]}}",
		"random text in a flag":         "k3s: {serverConfig: {etcd-arg: [x=CANARY0123456789abcdefghijklmnop]}}",
		"a URL with a login":            "k3s: {serverConfig: {etcd-s3-proxy: 'http://u:CANARY@proxy.example'}}",
		"a URL with a token":            "k3s: {serverConfig: {etcd-s3-proxy: 'https://CANARY@proxy.example'}}",
		"a signed URL":                  "nodes: {worker: {annotations: {link: 'https://a.example/x?sig=CANARY'}}}",
		"an annotation":                 "nodes: {worker: {annotations: {example.com/token: CANARY}}}",
		"any text among Helm values":    chart + "{connection: CANARY}}}",
		"a known key below a secret":    chart + "{secret: {type: CANARY}}}}",
		"a list among Helm values":      chart + "{env: [{name: A, value: CANARY}]}}}",
		"a root app's Helm values":      "argocd: {apps: {root: {helm: {values: {a: CANARY}}}}}",
		"a file on the hosts":           "host: {files: {/etc/a: {content: CANARY}}}",
		"a command on the hosts":        "host: {run: ['login CANARY']}",
		"a manifest":                    "addons: {s: {manifest: '{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {a: CANARY}}'}}",
		"a copy of a secret":            "argocd: {revision: x-CANARY, repositories: {git: {password: CANARY}}}",
	} {
		t.Run(name, func(t *testing.T) {
			none, first, second := load(t), load(t, strings.ReplaceAll(edit, "CANARY", "canary-1")), load(t, strings.ReplaceAll(edit, "CANARY", "canary-2"))
			for _, update := range []Update{none.to(first), first.to(second), second.to(none)} {
				require.NotEmpty(t, update.Summary(), "the change itself is named")
				assert.NotContains(t, update.Summary()+strings.Join(update.Cautions(), ""), "canary")
			}
			assert.NotRegexp(t, `"v":\[[^]]*canary`, first.record.Encode(), "the record holds only a hash")
			assert.Empty(t, first.to(first).Summary())
		})
	}
}

func TestANumberMayBeAPassword(t *testing.T) {
	assert.Equal(t, []string{"argocd.values: is added: {account: [secret], password: [secret], port: 8080}"},
		linesOf(load(t).to(load(t, "argocd: {values: {password: 1234, account: 123456789, port: 8080}}"))))
}

func TestAValueThatWasOrBecomesSecretShowsNeitherSide(t *testing.T) {
	secret, plain := load(t, "argocd: {revision: {secure: canary-1}}"), load(t, "argocd: {revision: canary-2}")
	hidden := []string{"argocd.revision: changes (value hidden)"}
	assert.Equal(t, hidden, linesOf(secret.to(plain)))
	assert.Equal(t, hidden, linesOf(plain.to(secret)))
	assert.Empty(t, plain.to(load(t, "argocd: {revision: {secure: canary-2}}")).Summary(), "encrypting a value changes nothing")
}

func TestASecretHidesOnlyItselfWhereTheFileIsKnown(t *testing.T) {
	const login = "argocd: {repositories: {git: {password: {secure: canary}}}}"
	edits := []string{login, "argocd: {revision: next}", "nodes: {worker: {count: 3}}"}
	assert.Equal(t, []string{"argocd.revision: (not set) → next", "nodes.worker.count: 2 → 3"}, linesOf(load(t, login).to(load(t, edits...))))

	source, _ := sourceOf(t, t.TempDir(), edits...)
	withoutFile := []string{"argocd.revision: is set (value hidden)", "nodes.worker.count: 2 → 3"}
	assert.Equal(t, withoutFile, linesOf(load(t, login).to(loadSource(t, source, nil))))

	_, otherFile := sourceOf(t, t.TempDir(), login, "argocd: {revision: other}")
	assert.Equal(t, withoutFile, linesOf(load(t, login).to(loadSource(t, source, otherFile))), "the values have come from another file")
}

func TestAnSSHUserIsNoCredential(t *testing.T) {
	assert.Equal(t, []string{"argocd.repo: https://git.example.com/infra.git → ssh://git@git.example.com/infra.git"},
		linesOf(load(t).to(load(t, "argocd: {repo: 'ssh://git@git.example.com/infra.git'}"))))
}
