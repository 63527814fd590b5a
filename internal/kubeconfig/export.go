package kubeconfig

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

const (
	publicFile  = "k3s-public.yaml"
	privateFile = "k3s-private.yaml"
)

// Export writes both kubeconfigs into a folder, and returns the path of the link "config" to one of them.
func Export(dir string, public, private Admin, linkPrivate bool) (string, error) {
	link := filepath.Join(dir, "config")
	if _, err := os.Lstat(link); err == nil {
		if target, _ := os.Readlink(link); target != publicFile && target != privateFile {
			return "", fmt.Errorf("%s is not a link that keelson made, so it stays; choose another --dir, or add the cluster to it with --merge", link)
		}
	}
	if err := errors.Join(write(filepath.Join(dir, publicFile), public.file()), write(filepath.Join(dir, privateFile), private.file())); err != nil {
		return "", err
	}
	target := publicFile
	if linkPrivate {
		target = privateFile
	}
	os.Remove(link)
	return link, os.Symlink(target, link)
}
