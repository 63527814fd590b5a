package kubeconfigfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"gopkg.in/yaml.v3"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer/json"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/tools/clientcmd/api/latest"

	"github.com/keelson/keelson/cmd/keelson/internal/privatefile"
)

// Merge adds a cluster, its user and its context to a kubeconfig file, or updates them.
// Entries of the same name that belong to another cluster are refused, unless replace is set.
//
// The file is rewritten as kubectl would rewrite it, which drops comments. So a file that has any is copied first,
// and backup is the path of that copy.
func Merge(path string, admin Admin, replace bool) (backup string, _ error) {
	unlock, err := lock(path)
	if err != nil {
		return "", err
	}
	defer unlock()
	target, err := followLink(path)
	if err != nil {
		return "", err
	}
	text, err := os.ReadFile(target)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	config, err := loadForRewrite(text)
	if err != nil {
		return "", fmt.Errorf("%s %w. It is unchanged; fix it, or leave out --merge to write separate files", path, err)
	}
	if !replace && nameIsTaken(config, admin) {
		return "", fmt.Errorf("%s already uses the name %q for another cluster; choose another with --name, "+
			"or pass --force if that cluster is gone, as after a rebuild", path, admin.Name)
	}

	if bytes.ContainsRune(text, '#') {
		// The copy holds credentials, so it stays out of a link's folder, which may be a Git repository of dotfiles.
		backup, err = privatefile.Create(filepath.Dir(path), filepath.Base(path)+".backup-", text)
		if err != nil {
			return "", err
		}
	}
	admin.addTo(config)
	return backup, write(target, config)
}

// lock takes the same lock file as kubectl. clientcmd does not export that function.
func lock(path string) (unlock func(), _ error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path+".lock", os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil, fmt.Errorf("another program is writing %s; try again, or delete %[1]s.lock if none is", path)
	}
	if err != nil {
		return nil, err
	}
	return func() { os.Remove(file.Name()) }, file.Close()
}

// followLink returns the file to replace, so that a symlink stays a symlink.
func followLink(path string) (string, error) {
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return path, nil
	}
	return filepath.EvalSymlinks(path)
}

// loadForRewrite refuses a file of which clientcmd would silently drop a part: an unknown field, a repeated key or a second document.
// Its errors follow the file's name in a sentence.
func loadForRewrite(text []byte) (*api.Config, error) {
	// The parsers' own errors may quote the text, which holds credentials.
	errInvalid := errors.New("is not a valid kubeconfig (`kubectl config view` shows why)")
	documents, err := countDocuments(text)
	switch {
	case err != nil:
		return nil, errInvalid
	case documents == 0:
		return api.NewConfig(), nil
	case documents > 1:
		return nil, errors.New("has several YAML documents, and a merge would keep only the first")
	}

	strict := json.NewSerializerWithOptions(json.DefaultMetaFactory, latest.Scheme, latest.Scheme, json.SerializerOptions{Yaml: true, Strict: true})
	_, _, err = strict.Decode(text, &schema.GroupVersionKind{Version: latest.Version, Kind: "Config"}, nil)
	if dropped, ok := runtime.AsStrictDecodingError(err); ok {
		return nil, fmt.Errorf("has fields that a merge would drop (%w)", dropped)
	}
	config, err := clientcmd.Load(text)
	if err != nil {
		return nil, errInvalid
	}
	return config, nil
}

func countDocuments(text []byte) (int, error) {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for count := 0; ; count++ {
		err := decoder.Decode(&yaml.Node{})
		if errors.Is(err, io.EOF) {
			return count, nil
		}
		if err != nil {
			return 0, err
		}
	}
}

// nameIsTaken reports whether the administrator's entries would overwrite ones that another cluster uses.
// A cluster is recognised by its CA, because its address may change.
func nameIsTaken(config *api.Config, admin Admin) bool {
	cluster := config.Clusters[admin.Name]
	if cluster == nil {
		return config.AuthInfos[admin.Name] != nil || config.Contexts[admin.Name] != nil
	}
	if !bytes.Equal(cluster.CertificateAuthorityData, admin.Cluster.CertificateAuthorityData) {
		return true
	}
	for name, context := range config.Contexts {
		usesName := name == admin.Name || context.AuthInfo == admin.Name
		if usesName && context.Cluster != admin.Name {
			return true
		}
	}
	return false
}
