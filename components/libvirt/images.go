package libvirt

import (
	"cmp"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/providers/libvirt"
)

func (a Args) imageOf(guest Guest) Image { return cmp.Or(guest.Image, a.Image) }

// distinctImages lists each image once, starting with the fleet's image if it has one.
func (a Args) distinctImages() []Image {
	var images []Image
	if a.Image != (Image{}) || len(a.Guests) == 0 {
		images = []Image{a.Image}
	}
	for _, guest := range a.Guests {
		if image := a.imageOf(guest); !slices.Contains(images, image) {
			images = append(images, image)
		}
	}
	return images
}

// addImages uploads each image once, however many guests use it.
func (b *builder) addImages() error {
	images := b.args.distinctImages()
	first, others := images[0], images[1:]
	args := libvirt.ImageArgs{
		Name:     pulumi.String(b.args.Prefix + "-image"),
		Pool:     pulumi.String(b.args.Pool),
		Source:   pulumi.String(first.Source),
		Checksum: pulumi.String(first.Checksum),
		Volume:   pulumi.String(first.Volume),
		URI:      pulumi.String(b.args.URI),
	}
	var origins []map[string]string
	for _, image := range others {
		origins = append(origins, map[string]string{"source": image.Source, "checksum": image.Checksum, "volume": image.Volume})
	}
	if origins != nil {
		args.Others = pulumi.ToStringMapArray(origins)
	}
	volumes, err := libvirt.NewImage(b.ctx, b.name, args, b.options)
	if err != nil {
		return err
	}
	b.images = map[Image]pulumi.StringOutput{first: volumes.Path}
	for i, image := range others {
		b.images[image] = volumes.OtherPaths.Index(pulumi.Int(i))
	}
	return nil
}
