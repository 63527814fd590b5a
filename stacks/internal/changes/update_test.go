package changes

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/stacks/outputs"
)

func TestEachChangedSettingHasALine(t *testing.T) {
	const longURL = "https://downloads.example.com/mirrors/kubernetes/distributions/k3s/"
	packages := func(names ...string) string {
		return "host: {packages: [" + strings.Join(names, ", ") + ", nfs-common, open-iscsi, cryptsetup, smartmontools, ethtool]}"
	}
	for name, test := range map[string]struct {
		before, after string
		lines         []string
	}{
		"nothing": {},
		"the version comes first": {"", "{k3s: {version: v1.36.6+k3s1, maxUnavailable: 2}, argocd: {revision: v2}}", []string{
			"k3s.version: v1.36.5+k3s1 → v1.36.6+k3s1", "argocd.revision: (not set) → v2", "k3s.maxUnavailable: (not set) → 2",
		}},
		"a number":                {"", "nodes: {worker: {count: 3}}", []string{"nodes.worker.count: 2 → 3"}},
		"a top-level value":       {"protect: false", "", []string{"protect: false → (not set)"}},
		"a key with dots":         {"", "nodes: {worker: {labels: {example.com/tier: a}}}", []string{`nodes.worker.labels["example.com/tier"]: (not set) → a`}},
		"a new node":              {"", "nodes: {gpu: {role: agent, address: 192.168.50.31}}", []string{"nodes.gpu: is added: {address: 192.168.50.31, role: agent}"}},
		"a removed section":       {"", "argocd: null", []string{"argocd: is removed; it was {apps: {root: {path: bootstrap}}, repo: https://git.example.com/infra.git}"}},
		"a short list":            {"k3s: {tlsSans: a.example}", "k3s: {tlsSans: [a.example, b.example]}", []string{"k3s.tlsSans: [a.example] → [a.example, b.example]"}},
		"one value for a list":    {"k3s: {tlsSans: a.example}", "k3s: {tlsSans: [a.example]}", nil},
		"a long list":             {packages("jq"), packages("aa", "bb", "cc", "dd", "ee"), []string{"host.packages: gains [aa, bb, cc, and 2 more]; loses [jq]"}},
		"a long list's order":     {packages("aa", "bb"), packages("bb", "aa"), []string{"host.packages: has the same items in another order or number"}},
		"the end of a long value": {"k3s: {releasesUrl: " + longURL + "old}", "k3s: {releasesUrl: " + longURL + "new}", []string{"k3s.releasesUrl: …s/distributions/k3s/old → …s/distributions/k3s/new"}},
		"a long new value":        {"", "k3s: {releasesUrl: " + longURL + "new}", []string{"k3s.releasesUrl: (not set) → " + longURL[:maxValue] + "…"}},
		"a K3s flag":              {"", "k3s: {agentConfig: {kubelet-arg: [max-pods=200]}}", []string{"k3s.agentConfig.kubelet-arg: (not set) → [max-pods=200]"}},
		"Helm values": {"", "argocd: {values: {server: {replicas: 2, image: {tag: v3}, auth: {enabled: true}}}}", []string{
			"argocd.values.server: is added: {auth: {enabled: true}, image: {tag: v3}, replicas: 2}",
		}},
		"text stays on its line": {"", `nodes: {worker: {annotations: {note: "a\n<{%reset%}>"}}}`, []string{`nodes.worker.annotations.note: (not set) → "a\n<\x7b%reset%}>"`}},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, test.lines, linesOf(load(t, test.before).to(load(t, test.after))))
			applied := load(t, test.after).to(load(t, test.after))
			assert.Empty(t, applied.Summary())
			assert.Equal(t, applied.last.AppliedSettings, load(t, test.after).record.Encode(), "the record is stable")
		})
	}
}

func TestALongSummaryIsCut(t *testing.T) {
	var labels []string
	for i := range 40 {
		labels = append(labels, fmt.Sprintf("label-%d: x", i))
	}
	lines := linesOf(load(t).to(load(t, "nodes: {worker: {labels: {"+strings.Join(labels, ", ")+"}}}")))
	require.Len(t, lines, maxSettings+1)
	assert.Equal(t, "and 10 more", lines[maxSettings])
}

func TestAChangeInANamedFileHasALine(t *testing.T) {
	dir := t.TempDir()
	withValues := func(text string) stack {
		require.NoError(t, os.WriteFile(filepath.Join(dir, "values.yaml"), []byte(text), 0o600))
		source, fileValues := sourceOf(t, dir, "argocd: {valuesFile: values.yaml}")
		return loadSource(t, source, fileValues)
	}
	assert.Equal(t, []string{"argocd.valuesFile: the file's content changes"}, linesOf(withValues("a: canary-1").to(withValues("a: canary-2"))))
	assert.Empty(t, withValues("a: b").to(withValues("a: b")).Summary())
}

func TestANewStackGetsOneLine(t *testing.T) {
	next := load(t, "protect: false", "argocd: {anonymous: true}")
	update := NewUpdate(next.cfg, next.record, outputs.Outputs{})
	assert.Equal(t, "New stack: K3s v1.36.5+k3s1 on 3 servers and 2 agents; Argo CD with 1 root app.", update.Summary())
	assert.Empty(t, update.Cautions())
}

func TestWithoutARecordOnlyTheOutputsAreCompared(t *testing.T) {
	for _, record := range []string{"", "not JSON", `{"format": 2, "settings": {}}`} {
		last := load(t).exported()
		last.AppliedSettings = record
		update := func(edit string) Update {
			next := load(t, edit)
			return NewUpdate(next.cfg, next.record, last)
		}
		assert.Empty(t, update("nodes: {worker: {count: 3}}").Summary())
		assert.Empty(t, update("argocd: {anonymous: true}").Cautions(), "it may have been on before")
		assert.Len(t, update("protect: false").Cautions(), 1)

		lines := linesOf(update("k3s: {version: v1.36.6+k3s1}"))
		require.Len(t, lines, 2)
		assert.Equal(t, "k3s.version: v1.36.5+k3s1 → v1.36.6+k3s1", lines[0])
		assert.Contains(t, lines[1], "Other settings are not compared")
	}
}

func TestOnlyAStackThatThisReleaseSetsUpTracksItsFirstUpdate(t *testing.T) {
	after := func(last outputs.Outputs) stack {
		next := load(t)
		next.record.TrackFirstUpdate(next.cfg, last)
		return next
	}
	first := after(outputs.Outputs{})
	assert.True(t, first.record.TracksFirstUpdate)
	assert.True(t, after(first.exported()).record.TracksFirstUpdate)

	released := after(outputs.Outputs{SchemaVersion: 1, K3sVersion: "v1.36.5+k3s1"})
	assert.False(t, released.record.TracksFirstUpdate)
	assert.False(t, after(released.exported()).record.TracksFirstUpdate)
	assert.True(t, after(outputs.Outputs{SchemaVersion: 1}).record.TracksFirstUpdate, "plain machines get a cluster")
}
