package changes

import (
	"encoding/json"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/keelson/keelson/stacks/config"
)

// This file decides which values a preview may show. In doubt it hides: the key still says what changes.

// isEncrypted is false only where the value is known to be written in the clear.
func (in input) isEncrypted() bool {
	return in.mayBeEncrypted && !reflect.DeepEqual(in.value, in.inFile)
}

func (in input) itemSchema() reflect.Type {
	if in.schema.Kind() == reflect.Slice {
		return in.schema.Elem()
	}
	return in.schema
}

var (
	credentialWord = regexp.MustCompile(`(?i)secret|token|pass|pwd|key|cred|auth|cert|private|licen[cs]e|salt|seed|dsn|webhook|bearer|session|\bpin\b`)
	// A user without a password is usual in an SSH URL. In any other it may be a token, as a query may be a signature.
	urlWithLogin = regexp.MustCompile(`(?i)://\S*\?|\S*:\S*@|(http|socks\w*|oci)s?://\S*@`)
	sshURL       = regexp.MustCompile(`^(\w+\+)?ssh://[\w.-]+@[^@?\s]+$`)
	// randomText is longer than the words that names are made of.
	randomText = regexp.MustCompile(`[A-Za-z0-9+_]{20,}`)
	// plainHelmKey matches the Helm values that charts commonly use for names and quantities.
	plainHelmKey = regexp.MustCompile(`^(tag|version|image|repository|registry|pullPolicy|type|mode|cpu|memory|size|storage|` +
		`storageClass(Name)?|(ingressC|c)lassName|domain|host(name)?s?|(logL|l)evel|namespace|replicas|replicaCount|port|enabled)$`)
)

// mayBeCredential looks at a value, or an item of a list, that is written in the clear and whose type is not config.Secret.
func (in input) mayBeCredential(item any) bool {
	text := textOf(item)
	if urlWithLogin.MatchString(text) && !sshURL.MatchString(text) {
		return true
	}
	isPassThrough := in.schema.Kind() == reflect.Interface
	switch {
	case isPassThrough && (in.path[0] == "addons" || in.path[0] == "argocd"):
		return helmValueMayBeCredential(in.helmPath(), item)
	case isPassThrough:
		return namedValueMayBeCredential(in.path[len(in.path)-1], item)
	case in.itemSchema() != reflect.TypeFor[config.Text]():
		return false
	case in.path[len(in.path)-2] == "annotations":
		return namedValueMayBeCredential(in.path[len(in.path)-1], item)
	}
	// Any other text is a file, a command or a manifest.
	return true
}

// helmPath returns the keys below "values". Those above are left out, as an add-on may well be called cert-manager.
func (in input) helmPath() []string {
	return in.path[slices.Index(in.path, "values")+1:]
}

// helmValueMayBeCredential shows text only under known keys, as a chart can take a credential under any name.
func helmValueMayBeCredential(path []string, item any) bool {
	switch item := item.(type) {
	case bool:
		return false
	case json.Number:
		const longestQuantity = 5
		return slices.ContainsFunc(path, credentialWord.MatchString) || len(item) > longestQuantity
	case string:
		key := path[len(path)-1]
		return slices.ContainsFunc(path, credentialWord.MatchString) || !plainHelmKey.MatchString(key) || namedValueMayBeCredential(key, item)
	}
	return true
}

// namedValueMayBeCredential is for K3s's flags and for annotations. It searches the value too, which may be another program's flag.
func namedValueMayBeCredential(key string, item any) bool {
	if _, isBool := item.(bool); isBool {
		return false
	}
	text := textOf(item)
	return credentialWord.MatchString(key) || credentialWord.MatchString(text) || randomText.MatchString(text)
}

// hideCopiesOfSecrets hides each value that contains a secret from elsewhere in the file.
// The engine masks those in a message too, but not once they are cut short or have left the file.
func (r *treeReader) hideCopiesOfSecrets() {
	const shortestSecret = 8
	secrets := slices.DeleteFunc(r.secrets, func(secret string) bool { return len(secret) < shortestSecret })
	for _, s := range r.shown {
		text := strings.Join(s.Values, "\n")
		if slices.ContainsFunc(secrets, func(secret string) bool { return strings.Contains(text, secret) }) {
			*s = setting{Hash: s.valueHash()}
		}
	}
}
