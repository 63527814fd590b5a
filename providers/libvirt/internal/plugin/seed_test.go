package plugin

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/diskfs/go-diskfs/backend/file"
	"github.com/diskfs/go-diskfs/filesystem/iso9660"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSeedIsADiskThatCloudInitFinds(t *testing.T) {
	long := "#cloud-config\n" + strings.Repeat("# é\n", 2000)
	for given, wanted := range map[seed]map[string]string{
		{long, "instance-id: a\n", "version: 2\n"}: {"user-data": long, "meta-data": "instance-id: a\n", "network-config": "version: 2\n"},
		{MetaData: "instance-id: a\n"}:             {"user-data": "", "meta-data": "instance-id: a\n"},
	} {
		image, err := given.iso()
		require.NoError(t, err)
		const descriptor = 16 * 2048
		assert.Equal(t, "\x01CD001", string(image[descriptor:descriptor+6]))
		assert.Equal(t, "cidata", strings.TrimRight(string(image[descriptor+40:descriptor+72]), " \x00"))
		assert.Zero(t, len(image)%2048)

		path := filepath.Join(t.TempDir(), "seed.iso")
		require.NoError(t, os.WriteFile(path, image, 0o600))
		disk, err := file.OpenFromPath(path, true)
		require.NoError(t, err)
		filesystem, err := iso9660.Read(disk, int64(len(image)), 0, 2048)
		require.NoError(t, err)
		entries, err := fs.ReadDir(filesystem, ".")
		require.NoError(t, err)
		found := map[string]string{}
		for _, entry := range entries {
			content, err := fs.ReadFile(filesystem, entry.Name())
			require.NoError(t, err)
			found[entry.Name()] = string(content)
		}
		assert.Equal(t, wanted, found)
		require.NoError(t, disk.Close())
	}
}
