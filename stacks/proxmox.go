package stacks

import (
	"errors"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

func proxmoxSite(*pulumi.Context, order) (site, error) {
	return site{}, errors.New("this release cannot create Proxmox machines; use libvirt or existing ones")
}
