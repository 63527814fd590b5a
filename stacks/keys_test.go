package stacks

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/netip"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"
	"gopkg.in/yaml.v3"

	"github.com/keelson/keelson/internal/ocikey"
	"github.com/keelson/keelson/internal/sorted"
	"github.com/keelson/keelson/stacks/config"
)

func TestEachKeyOfAMachineHasAnEdit(t *testing.T) {
	keys := keyPatterns(`nodes\.\w+`, reflect.TypeFor[config.NodeSpec]())
	for field := range reflect.TypeFor[config.Config]().Fields() {
		// Pools add only counting to a node's keys, and the other sections reach no machine.
		if name := field.Tag.Get("json"); !slices.Contains([]string{"", "-", "nodes", "host", "k3s", "addons", "argocd"}, name) {
			keys = append(keys, keyPatterns(name, field.Type)...)
		}
	}
	for _, key := range keys {
		assert.True(t, slices.ContainsFunc(keyEdits, regexp.MustCompile("^"+key+"=").MatchString), "keyEdits has no edit of %s", key)
	}
	for _, provider := range config.Providers() {
		assert.True(t, slices.ContainsFunc(sorted.Keys(editedStacks), func(name string) bool { return strings.HasPrefix(name, string(provider)) }),
			"editedStacks has no stack file for %s", provider)
	}
}

// keyPatterns returns a regular expression for the path of each key in a config type.
func keyPatterns(at string, of reflect.Type) (patterns []string) {
	switch {
	// No provider is handed a node's host section, so one edit stands for all of it.
	case of == reflect.TypeFor[config.Host]():
		return []string{at}
	case of.Kind() == reflect.Pointer:
		return keyPatterns(at, of.Elem())
	case of.Kind() == reflect.Map && of.Elem().Kind() == reflect.Struct:
		return keyPatterns(at+`\.\w+`, of.Elem())
	case of.Kind() != reflect.Struct || reflect.PointerTo(of).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		return []string{at}
	}
	for field := range of.Fields() {
		switch name := field.Tag.Get("json"); {
		case field.Anonymous:
			patterns = append(patterns, keyPatterns(at, field.Type)...)
		case field.IsExported() && name != "-":
			patterns = append(patterns, keyPatterns(at+`\.`+name, field.Type)...)
		}
	}
	return patterns
}

func TestKeysAgreeWithThePlan(t *testing.T) {
	values := editValues(t)
	for _, edit := range keyEdits {
		t.Run(edit, func(t *testing.T) {
			var faults []error
			for name, text := range editedStacks {
				before, report := loadEdited(t, text, "")
				require.NoError(t, report.Err(), name)
				after, report := loadEdited(t, text, values.Replace(edit))
				if report.Err() != nil {
					faults = append(faults, report.Err())
					continue
				}
				checkKeys(t, name, before, after)
				checkKeys(t, name+", undone", after, before)
			}
			require.Less(t, len(faults), len(editedStacks), "the edit is valid in no stack file: %v", faults)
		})
	}
}

func checkKeys(t *testing.T, name string, before, after *config.Config) {
	t.Helper()
	planned := planMachines(t, after, planMachines(t, before, nil))
	lastMachines, nextMachines := plannedMachines(before), plannedMachines(after)
	for i, node := range after.Nodes {
		where, was := fmt.Sprintf("%s: node %s", name, node.Name), before.Nodes[i]
		last, next := lastMachines[i].Keys, nextMachines[i]
		lastAddress := allocatedAddress
		if was.Address.IP.IsValid() {
			lastAddress = was.Address.IP.String()
		}
		wantRestart, wantReplace := planned.effectOn(node.Name)
		if node.Provider == config.ProviderExisting {
			// It has no resource. The bootstrap knows it by its ID.
			wantReplace = was.Provider != node.Provider || existingHost(node).Machine().ID != pulumi.String(lastAddress)
		}

		edit := next.EditSince(last, lastAddress)
		assert.Equal(t, wantReplace, edit.Replaces, "%s: is replaced", where)
		if !wantReplace {
			assert.Equal(t, wantRestart, edit.Restarts, "%s: restarts", where)
			assert.Equal(t, last.Network, next.Keys.Network, "%s: only a new machine is in a new network", where)
		}
	}
}

// loadEdited makes an edit to one of editedStacks.
func loadEdited(t *testing.T, text, edit string) (*config.Config, config.Report) {
	t.Helper()
	tree := map[string]any{"k3s": map[string]any{"version": "v1.36.5+k3s1"}}
	require.NoError(t, yaml.Unmarshal([]byte(text), &tree))
	for assignment := range strings.SplitSeq(edit, "; ") {
		if path, value, found := strings.Cut(assignment, "="); found {
			setInTree(t, tree, strings.Split(path, "."), value)
		}
	}
	source := config.Source{Stack: "test", Values: map[string]string{}}
	for key, value := range tree {
		encoded, err := json.Marshal(value)
		require.NoError(t, err)
		source.Values[config.Namespace+":"+key] = strings.Trim(string(encoded), `"`)
	}
	cfg, report := config.Load(source)
	if cfg != nil {
		cfg.SetAddress("z", netip.MustParseAddr(allocatedAddress))
	}
	return cfg, report
}

func setInTree(t *testing.T, tree map[string]any, path []string, text string) {
	t.Helper()
	key := path[0]
	if len(path) > 1 {
		if tree[key] == nil {
			tree[key] = map[string]any{}
		}
		setInTree(t, tree[key].(map[string]any), path[1:], text)
		return
	}
	var value any
	require.NoError(t, yaml.Unmarshal([]byte(text), &value))
	tree[key] = value
	if value == nil {
		delete(tree, key)
	}
}

// editValues fills in the values that are too long for keyEdits.
func editValues(t *testing.T) *strings.Replacer {
	t.Helper()
	sshKey, err := ssh.MarshalPrivateKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)), "")
	require.NoError(t, err)
	signer, err := ssh.ParsePrivateKey(pem.EncodeToMemory(sshKey))
	require.NoError(t, err)
	rsaKey, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	apiKey := string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(rsaKey)}))
	fingerprint, _ := ocikey.Fingerprint(apiKey)
	certificate, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, rsaKey.Public(), rsaKey)
	require.NoError(t, err)
	return strings.NewReplacer(
		"$SSH_KEY", strconv.Quote(string(pem.EncodeToMemory(sshKey))),
		"$PUBLIC_KEY", strconv.Quote(strings.TrimSpace(string(ssh.MarshalAuthorizedKey(signer.PublicKey())))),
		"$API_KEY", strconv.Quote(apiKey),
		"$FINGERPRINT", strconv.Quote(fingerprint),
		"$CERTIFICATE", strconv.Quote(string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}))),
		"$CHECKSUM", strings.Repeat("ab", 32))
}
