package proxmox

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/url"
	"path"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/providers/proxmoxve"
	"github.com/keelson/keelson/providers/proxmoxve/download"
)

func (a *Args) templateOf(guest Guest) Template { return *cmp.Or(guest.Template, &a.Template) }

// addTemplates keeps the fleet's template for as long as there is any VM. A VM that now has its own template may still be a linked clone of the fleet's.
func (b *builder) addTemplates() error {
	for _, guest := range b.args.Guests {
		if guest.Container != nil {
			continue
		}
		for _, template := range []Template{b.args.Template, b.args.templateOf(guest)} {
			if err := b.addTemplate(template); err != nil {
				return fmt.Errorf("registering the template %d: %w", template.VMID, err)
			}
		}
	}
	return nil
}

// addTemplate builds a template from its image, through the API alone.
func (b *builder) addTemplate(template Template) error {
	if template.Image.Source == "" || b.templates[template.VMID] != nil {
		return nil
	}
	// Proxmox VE infers the format from the extension, and Ubuntu's qcow2 images end in .img.
	extension := ".qcow2"
	if given := path.Ext(template.Image.fileName()); given == ".raw" || given == ".vmdk" {
		extension = given
	}
	// The name includes the VM ID, so that a new template can exist alongside an old one that linked clones still use.
	name := fmt.Sprintf("%s.template-%d", b.name, template.VMID)
	image, err := b.download(name, template.Node, "import", template.Image, fmt.Sprintf("%d%s", template.VMID, extension))
	if err != nil {
		return err
	}
	args := b.baseVMArgs(template.Node, template.VMID, hostName(b.args.Prefix, "template"), template.Datastore)
	args.Template, args.BootOrders = pulumi.Bool(true), pulumi.ToStringArray([]string{systemDisk})
	args.Disks = []proxmoxve.VmLegacyDiskArgs{bootDisk(template.Datastore, template.DiskGiB)}
	args.Disks[0].ImportFrom = image.ID().ToStringOutput()
	b.templates[template.VMID], err = b.registerVM(name, args, dependencyList(nil, image), b.onProxmox, pulumi.DeleteBeforeReplace(true),
		// The plugin imports only at creation, and a template's disk can neither grow nor move.
		pulumi.ReplacementTrigger(pulumi.String(fmt.Sprint(template.Image, template.Datastore, template.DiskGiB))),
		// This is the engine's name for a creation that has failed halfway, which may have left a VM that is no template.
		pulumi.ReplaceOnChanges([]string{"#initerror"}),
		pulumi.IgnoreChanges([]string{"description", "tags", "disks[0].importFrom"}))
	return err
}

func (i Image) isURL() bool { return strings.Contains(i.Source, "://") }

func (i Image) fileName() string {
	if parsed, err := url.Parse(i.Source); err == nil && i.isURL() {
		return path.Base(parsed.Path)
	}
	return path.Base(i.Source)
}

// download names the file after its source, so that a replacement never collides with the file that it replaces.
func (b *builder) download(name, node, content string, image Image, suffix string) (*download.File, error) {
	fingerprint := sha256.Sum256(fmt.Append(nil, image, node))
	args := &download.FileArgs{
		NodeName:    pulumi.String(node),
		DatastoreId: pulumi.String(b.args.FileDatastore),
		ContentType: pulumi.String(content),
		Url:         pulumi.String(image.Source),
		FileName:    pulumi.String(fmt.Sprintf("%s-%.4x-%s", b.args.Prefix, fingerprint, suffix)),
		// Overwrite would download the file again whenever its size changes, as that of a "latest" URL does with each release.
		Overwrite: pulumi.Bool(false),
		// A file with this name can only be left over from an interrupted update.
		OverwriteUnmanaged: pulumi.Bool(true),
	}
	if image.Checksum != "" {
		const bitsPerDigit = 4
		args.Checksum = pulumi.String(image.Checksum)
		args.ChecksumAlgorithm = pulumi.String(fmt.Sprint("sha", bitsPerDigit*len(image.Checksum)))
	}
	return download.NewFile(b.ctx, name, args, b.onProxmox)
}

// hostName joins words into a DNS label, because Proxmox VE accepts nothing else as a guest's name.
func hostName(words ...string) string {
	const longest = 63
	name := strings.NewReplacer("_", "-", ".", "-").Replace(strings.ToLower(strings.Join(words, "-")))
	return strings.Trim(name[max(0, len(name)-longest):], "-")
}
