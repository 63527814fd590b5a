package shell

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestQuoteLeavesPlainWordsReadable(t *testing.T) {
	for text, word := range map[string]string{
		"v1.36.5+k3s1": "v1.36.5+k3s1", "/mnt/data": "/mnt/data", "": "''", "a b": "'a b'", "a=b": "'a=b'", "~": "'~'", "it's": `'it'\''s'`,
	} {
		assert.Equal(t, word, Quote(text))
	}
}

// A real shell reads the word back, in each place where scripts put a word.
func FuzzShellReadsBackTheText(f *testing.F) {
	for _, seed := range []string{
		"", " ", "'", `''\`, `"`, "$HOME", "$(echo x)", "`echo x`", "a;b|c&d", "*", "~", "a:~", "{a,b}", "#", "!!", "-n", "[0]=a", "a\nb\n", "\r\t\x01\x7f", "\xff", "é菊",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "\x00") {
			return // No shell can carry it, so scripts refuse it before they are sent.
		}
		word := Quote(text)
		command := exec.Command("bash", "-r", "-s")
		command.Dir, command.Env = t.TempDir(), []string{"PATH=/nonexistent", "HOME=/home", "LC_ALL=C"}
		command.Stdin = strings.NewReader("value=" + word + "\nlist=(" + word + ")\n" + `printf '%s\0' ` + word + ` "$value" "${list[@]}"`)
		output, err := command.CombinedOutput()
		require.NoError(t, err, "%s", output)
		require.Equal(t, strings.Repeat(text+"\x00", 3), string(output))
	})
}
