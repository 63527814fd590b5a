//go:build lab

package test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// exportState returns the stack's state. In the folder that KEELSON_LAB_EXPORTS names, it also leaves NAME.json for other checks,
// with the lab's secrets shown, and the two files of a fixture: NAME.json.gz and NAME.yaml.
func (l *lab) exportState(name string) string {
	l.t.Helper()
	state := l.exec("pulumi", "stack", "export")
	if dir := os.Getenv("KEELSON_LAB_EXPORTS"); dir != "" {
		file, err := l.file.Text("")
		require.NoError(l.t, err)
		var packed bytes.Buffer
		writer := gzip.NewWriter(&packed)
		_, err = io.WriteString(writer, state)
		require.NoError(l.t, errors.Join(err, writer.Close()))
		for suffix, content := range map[string]string{
			".json": l.exec("pulumi", "stack", "export", "--show-secrets"), ".json.gz": packed.String(), ".yaml": file,
		} {
			require.NoError(l.t, os.WriteFile(filepath.Join(dir, name+suffix), []byte(content), 0o600))
		}
	}
	return state
}

// TestReleasedStates previews today's program against what each release has stored. Fixtures are added, and never edited.
func TestReleasedStates(t *testing.T) {
	takeLane(t)
	files, err := filepath.Glob("testdata/released/*/*.yaml")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		t.Run(strings.TrimPrefix(file, "testdata/released/"), func(t *testing.T) {
			l := newLab(t, "lab/test/"+file)
			state, err := filepath.Abs(strings.TrimSuffix(file, ".yaml") + ".json.gz")
			require.NoError(t, err)
			l.must("open", l.save())
			l.shell(`gzip -dc "$1" | pulumi stack import`, state)
			defer l.exec("pulumi", "stack", "rm", "--force", "--yes") // Nothing of it is there to destroy.

			var preview struct {
				Steps []struct{ Op, URN string }
			}
			require.NoError(t, json.Unmarshal([]byte(l.exec("pulumi", "preview", "--json", "--show-sames")), &preview))
			require.Greater(t, len(preview.Steps), 10)
			// Each lab has SSH keys of its own, which makes for updates. A step that is replaced restarts or reinstalls a node.
			for _, step := range preview.Steps {
				require.Contains(t, []string{"same", "read", "update"}, step.Op, step.URN)
			}
		})
	}
}
