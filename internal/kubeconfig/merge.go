package kubeconfig

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"gopkg.in/yaml.v3"
)

// Merge adds a cluster, its user and its context to a kubeconfig, or brings them up to date. It edits the YAML in place,
// so comments and fields that it does not know stay. The current context changes only where there is none.
//
// Entries of the same name that belong to another cluster are refused, unless replace is set.
func Merge(path string, admin Admin, replace bool) error {
	unlock, err := lock(path)
	if err != nil {
		return err
	}
	defer unlock()
	if path, err = followLink(path); err != nil {
		return err
	}
	document, present, err := load(path)
	if err != nil {
		return err
	}
	if !replace && present.isTakenFrom(admin) {
		return fmt.Errorf("%s already uses the name %q for another cluster; choose another with --name, "+
			"or pass --force if that cluster is gone, as after a rebuild", path, admin.Name)
	}

	var ours yaml.Node
	if err := ours.Encode(admin.file()); err != nil {
		return err
	}
	root := document.Content[0]
	root.Style &^= yaml.FlowStyle
	for i := 0; i < len(ours.Content); i += 2 {
		key, value := ours.Content[i], ours.Content[i+1]
		switch theirs := valueOf(root, key.Value); {
		case theirs == nil:
			root.Content = append(root.Content, key, value)
		case theirs.Kind == yaml.SequenceNode:
			upsert(theirs, value.Content[0])
		case theirs.ShortTag() == "!!null" || theirs.Value == "":
			*theirs = *value
		}
	}
	return write(path, document)
}

// lock takes the lock file that kubectl takes.
func lock(path string) (unlock func(), err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	held, err := os.OpenFile(path+".lock", os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil, fmt.Errorf("another program is writing %s; try again, or delete %[1]s.lock if none is", path)
	} else if err != nil {
		return nil, err
	}
	return func() { os.Remove(held.Name()) }, held.Close()
}

// followLink keeps a link, as into a folder of dotfiles, from being replaced by a file.
func followLink(path string) (string, error) {
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return path, nil
	}
	return filepath.EvalSymlinks(path)
}

// load returns a kubeconfig as a YAML tree whose root is a mapping, and as its entries.
func load(path string) (*yaml.Node, file, error) {
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, file{}, err
	}
	var document, second yaml.Node
	var present file
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	if err = decoder.Decode(&document); errors.Is(err, io.EOF) {
		root := &yaml.Node{Kind: yaml.MappingNode}
		return &yaml.Node{Kind: yaml.DocumentNode, HeadComment: string(bytes.TrimSpace(text)), Content: []*yaml.Node{root}}, present, nil
	}
	// The parser's own errors quote the text, which holds keys.
	if err != nil || document.Content[0].Kind != yaml.MappingNode || document.Decode(&present) != nil ||
		present.Kind != "" && present.Kind != "Config" || !errors.Is(decoder.Decode(&second), io.EOF) {
		return nil, present, fmt.Errorf("%s is not one kubeconfig, so it stays as it is; see what `kubectl config view` says of it", path)
	}
	if usesAliases(&document) {
		return nil, present, fmt.Errorf("%s uses YAML aliases, through which an edit could reach other entries; write to a folder with --dir", path)
	}
	return &document, present, nil
}

func usesAliases(node *yaml.Node) bool {
	return node.Kind == yaml.AliasNode || slices.ContainsFunc(node.Content, usesAliases)
}

// isTakenFrom reports whether writing the administrator's entries would change the way to any other cluster.
// A cluster is known by its CA, as its address may change.
func (f file) isTakenFrom(admin Admin) bool {
	isNamed := func(e entry) bool { return e.Name == admin.Name }
	at := slices.IndexFunc(f.Clusters, isNamed)
	if at < 0 {
		return slices.ContainsFunc(slices.Concat(f.Users, f.Contexts), isNamed)
	}
	return f.Clusters[at].Cluster.CA != admin.Cluster.CA || slices.ContainsFunc(f.Contexts, func(e entry) bool {
		return (isNamed(e) || e.Context.User == admin.Name) && e.Context.Cluster != admin.Name
	})
}

func valueOf(mapping *yaml.Node, key string) *yaml.Node {
	for i := 0; i+1 < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return mapping.Content[i+1]
		}
	}
	return nil
}

// upsert puts an entry in a list. A context that is there keeps its namespace.
func upsert(list, item *yaml.Node) {
	at := slices.IndexFunc(list.Content, func(other *yaml.Node) bool {
		name := valueOf(other, "name")
		return name != nil && name.Value == valueOf(item, "name").Value
	})
	if at < 0 {
		list.Style, list.Content = 0, append(list.Content, item)
		return
	}
	if old, context := valueOf(list.Content[at], "context"), valueOf(item, "context"); old != nil && context != nil {
		if namespace := valueOf(old, "namespace"); namespace != nil {
			context.Content = append(context.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: "namespace"}, namespace)
		}
	}
	list.Content[at].Content = item.Content
}
