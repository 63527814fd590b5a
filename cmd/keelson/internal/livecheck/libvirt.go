package livecheck

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/keelson/keelson/cmd/keelson/internal/checklist"
	"github.com/keelson/keelson/internal/libvirturi"
	"github.com/keelson/keelson/stacks/config"
)

func checkLibvirt(ctx context.Context, cfg *config.Config) (results checklist.List) {
	if cfg.Libvirt == nil {
		return nil
	}
	uri, _ := libvirturi.Parse(cfg.Libvirt.URI) // The config has been validated.
	reach, remedy := dialLibvirt, "Start libvirt, and join the group libvirt."
	if uri.Host != "" {
		reach, remedy = logInToHypervisor, "Make `ssh "+uri.Host+"` log in without a prompt, which needs the host in known_hosts."
	}
	result := checklist.Of("credentials", "libvirt")
	if err := reach(ctx, uri); err != nil {
		results = append(results, result.Fail(err.Error(), remedy))
	} else {
		results = append(results, result.OK("the hypervisor accepts the connection"))
	}
	images := []string{cfg.Libvirt.Image}
	for _, node := range cfg.NodesOn(config.ProviderLibvirt) {
		if node.Libvirt != nil && !slices.Contains(images, node.Libvirt.Image) {
			images = append(images, node.Libvirt.Image)
		}
	}
	for _, image := range images {
		if image != "" && !strings.Contains(image, "://") {
			results = append(results, checkImageFile(image))
		}
	}
	return results
}

func checkImageFile(path string) checklist.Result {
	result := checklist.Of("image", "libvirt")
	if rest, inHome := strings.CutPrefix(path, "~/"); inHome {
		path = filepath.Join(os.Getenv("HOME"), rest)
	}
	file, err := os.Open(path)
	if err != nil {
		return result.Fail(err.Error(), "libvirt.image is a file on this machine; for one on the hypervisor, name an imageVolume.")
	}
	defer file.Close()
	return result.OK(path + " can be read")
}

func dialLibvirt(ctx context.Context, uri libvirturi.URI) error {
	connection, err := uri.DialLocal(ctx)
	if err != nil {
		return err
	}
	return connection.Close()
}

func logInToHypervisor(ctx context.Context, uri libvirturi.URI) error {
	ctx, cancel := context.WithTimeout(ctx, loginTimeout)
	defer cancel()
	if said, err := uri.SSH(ctx, nil, "true").CombinedOutput(); err != nil {
		return errors.New(cmp.Or(string(said), err.Error()))
	}
	return nil
}
