package libvirturi

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var supported = map[string]URI{
	"qemu:///system":                                           {},
	"qemu:///system/":                                          {},
	"qemu+unix:///system?socket=/tmp/a%20b":                    {Socket: "/tmp/a b"},
	"qemu+ssh://hv/system":                                     {Host: "hv"},
	"QEMU+SSH://ops@hv:2222/system":                            {Host: "hv", Port: "2222", User: "ops"},
	"qemu+ssh://[2001:db8::1]:22/system":                       {Host: "2001:db8::1", Port: "22"},
	"qemu+ssh://hv/system?keyfile=/k&known_hosts=/h&socket=/s": {Host: "hv", KeyFile: "/k", KnownHosts: "/h", Socket: "/s"},
}

func TestParse(t *testing.T) {
	for text, wanted := range supported {
		uri, err := Parse(text)
		require.NoError(t, err, text)
		assert.Equal(t, wanted, uri, text)
	}
}

func TestParseRefuses(t *testing.T) {
	const form = "is not supported; write qemu:///system or qemu+ssh://[user@]host[:port]/system"
	for text, message := range map[string]string{
		"":                                 form,
		"qemu:///session":                  form,
		"qemu://system":                    form,
		"qemu://hv/system":                 form,
		"qemu://ops@/system":               form,
		"qemu+tcp://hv/system":             form,
		"qemu+ssh:///system":               form,
		"qemu+ssh://-V/system":             form,
		"qemu+ssh://hv:ssh/system":         form,
		"qemu+ssh://ops:hunter2@hv/system": "holds a password; log in with a key",
		"qemu+ssh://hv/system?no_verify=1": `has the option "no_verify"; use only socket, keyfile and known_hosts, and put the rest in your SSH config`,
		"qemu:///system?keyfile=/k":        `has the option "keyfile", which only qemu+ssh uses; remove it`,
		"qemu:///system?socket=/s;a=b":     "has options that cannot be read; write them as ?name=value&name=value",
	} {
		_, err := Parse(text)
		assert.EqualError(t, err, message, text)
	}
}

func FuzzParse(f *testing.F) {
	for text := range supported {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		uri, err := Parse(text)
		if err != nil {
			return
		}
		require.False(t, strings.HasPrefix(uri.Host, "-"), "ssh would read the host as an option")
		require.Empty(t, strings.Trim(uri.Port, "0123456789"))
		if uri.Host == "" {
			require.Equal(t, URI{Socket: uri.Socket}, uri, "a local URI has SSH settings that nothing uses")
		}
	})
}

func TestSSHGetsOnlyWhatTheURISays(t *testing.T) {
	for text, tail := range map[string]string{
		"qemu+ssh://hv/system": "RemoteCommand=none -- hv true",
		"qemu+ssh://ops@hv:2222/system?keyfile=/k&known_hosts=/my%20hosts": `RemoteCommand=none -p 2222 -l ops -i /k -o UserKnownHostsFile="/my hosts" -- hv true`,
	} {
		uri, err := Parse(text)
		require.NoError(t, err)
		line := strings.Join(uri.SSH(t.Context(), nil, "true").Args, " ")
		assert.True(t, strings.HasSuffix(line, tail), line)
		assert.Contains(t, line, "BatchMode=yes")
		assert.NotContains(t, line, "StrictHostKeyChecking")
	}
}
