package kubeconfigfile

import (
	"fmt"
	"os"
	"path/filepath"
)

const (
	publicFile  = "k3s-public.yaml"
	privateFile = "k3s-private.yaml"
)

// Export writes both kubeconfigs into a folder, and returns the path of the symlink "config" to one of them.
func Export(dir string, public, private Admin, linkPrivate bool) (string, error) {
	link := filepath.Join(dir, "config")
	if _, err := os.Lstat(link); err == nil {
		target, _ := os.Readlink(link) // A regular file has no target.
		if target != publicFile && target != privateFile {
			return "", fmt.Errorf("%s is not a link that keelson made, so nothing was written; choose another --dir, or add the cluster to that file with --merge", link)
		}
	}
	if err := write(filepath.Join(dir, publicFile), public.Config()); err != nil {
		return "", err
	}
	if err := write(filepath.Join(dir, privateFile), private.Config()); err != nil {
		return "", err
	}
	target := publicFile
	if linkPrivate {
		target = privateFile
	}
	os.Remove(link)
	return link, os.Symlink(target, link)
}
