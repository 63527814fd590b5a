package config

import (
	"encoding"
	"fmt"
	"reflect"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/stacks/config/internal/decode"
)

func FuzzAnyFileGetsAVerdict(f *testing.F) {
	for _, seed := range []string{
		plainStack, fleetOf(3, true), "", "---", "[]", "config: 1", "config: {~: 1, '': {secure: 1}}", "config: {nodes: {secure: a}, k3s: .nan}",
		"config: {nodes: {a: &a {role: server, count: 1, members: {a-1: ~}}, b: {<<: [*a]}}, ssh: {bastion: {}}, oci: {}, proxmox: [1]}",
		"config: {argocd: {values: {a: [2001-01-01, 0x10, !!binary YQ==]}, secrets: {a: ~}, repositories: {a: ~}}}",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		file, err := decode.ParseStackFile(content, sectionNames())
		if err != nil {
			require.NotEmpty(t, decode.FindingOf(err, "file").Message)
			return
		}
		cfg, report := Load(Source{Stack: "test", Values: file.Values, File: content})
		require.Equal(t, cfg == nil, len(report.Faults) > 0)
		if cfg != nil {
			requireDistinctNodes(t, cfg)
		}
	})
}

func FuzzScalarsReadBackAsTheyPrint(f *testing.F) {
	for _, seed := range []string{"1.5 GiB", "0", "1024TiB", "52-54-00-0A-0B-0C", "1.36.5-k3s1", "a.b/c=d:noexecute", "a=:NoSchedule", "master", "ARM64"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, value := range []encoding.TextUnmarshaler{new(Size), new(MAC), new(Version), new(Taint), new(Role), new(Arch)} {
			if value.UnmarshalText([]byte(text)) != nil {
				continue
			}
			first := reflect.ValueOf(value).Elem()
			again := reflect.New(first.Type()).Interface().(encoding.TextUnmarshaler)
			require.NoError(t, again.UnmarshalText(fmt.Append(nil, first)))
			require.Equal(t, value, again)
		}
	})
}
