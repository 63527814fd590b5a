//go:build lab

package test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/components/libvirt"
	"github.com/keelson/keelson/components/machine"
)

// idleGuest is a boot sector that sleeps until the power button is pressed, and then powers off.
// It boots in a second and uses no CPU, and libvirt cannot tell it from Linux.
var idleGuest = []byte{
	0xba, 0x02, 0x06, // mov dx, 0x602   ACPI's enable register on q35
	0xb8, 0x00, 0x01, // mov ax, 0x100   the power button
	0xef,             // out dx, ax
	0xba, 0x00, 0x06, // mov dx, 0x600   the status register
	0xfb, 0xf4, //       wait: sti; hlt
	0xed,             // in ax, dx
	0xf6, 0xc4, 0x01, // test ah, 1
	0x74, 0xf8, //       jz wait
	0xba, 0x04, 0x06, // mov dx, 0x604   the control register
	0xb8, 0x00, 0x20, // mov ax, 0x2000  soft off
	0xef, //             out dx, ax
	0xf4, //             hlt

	510: 0x55, 511: 0xaa, 1<<20 - 1: 0,
}

// fleetLab is a lab whose program is ./libvirtfleet.
type fleetLab struct {
	*lab
	// args are the component's arguments for the next run.
	args *libvirt.Args
	key  *string
}

// newFleetLab boots the hypervisor that a libvirt section expects.
func newFleetLab(t *testing.T, uri string, network map[string]any) fleetLab {
	t.Helper()
	l := newLab(t, "Pulumi.dev.yaml")
	l.file.Set("argocd", nil)
	l.file.Set("libvirt.uri", uri)
	l.file.Set("libvirt.network", network)
	l.boot()

	program, image := filepath.Join(l.dir, "fleet"), filepath.Join(l.dir, "idle.raw")
	output, err := exec.Command("go", "build", "-ldflags=-s -w", "-o", program, "./libvirtfleet").CombinedOutput()
	require.NoError(t, err, "%s", output)
	l.exec("ln", "-sf", program, "program")
	require.NoError(t, os.WriteFile(image, idleGuest, 0o600))
	return fleetLab{l, &libvirt.Args{URI: uri, Prefix: "p", Image: libvirt.Image{Source: image}}, new("first key")}
}

func idle(name, lastOfMAC string) libvirt.Guest {
	return libvirt.Guest{Name: name, Login: machine.Login{User: "ops"}, MAC: "52:54:00:00:00:" + lastOfMAC, CPUs: 1, MemoryBytes: 64 << 20, DiskBytes: 8 << 20}
}

func (f fleetLab) step(name string, body func(t *testing.T, f fleetLab)) {
	f.t.Helper()
	f.lab.step(name, func(t *testing.T, l *lab) { body(t, fleetLab{l, f.args, f.key}) })
}

func (f fleetLab) pulumi(args ...string) (string, error) {
	f.t.Helper()
	encoded, err := json.Marshal(f.args)
	require.NoError(f.t, err)
	return f.tryExec(slices.Concat([]string{"env", "FLEET=" + string(encoded), "FLEET_KEY=" + *f.key, "pulumi"}, args, []string{"--yes", "--skip-preview"})...)
}

// apply returns what `pulumi up` printed.
func (f fleetLab) apply(flags ...string) string {
	f.t.Helper()
	output, err := f.pulumi(append([]string{"up"}, flags...)...)
	require.NoError(f.t, err)
	return output
}

func (f fleetLab) refuses(message string, args ...string) {
	f.t.Helper()
	_, err := f.pulumi(args...)
	require.ErrorContains(f.t, err, message)
}

func (f fleetLab) destroy() {
	f.t.Helper()
	_, err := f.pulumi("destroy")
	require.NoError(f.t, err)
}

// virsh runs commands, between semicolons, on the lab's hypervisor. Each must succeed.
func (l *lab) virsh(commands string) string {
	l.t.Helper()
	var outputs []string
	for command := range strings.SplitSeq(commands, ";") {
		outputs = append(outputs, l.exec("virsh", "-q", command))
	}
	return strings.TrimSpace(strings.Join(outputs, "\n"))
}

func (l *lab) poolFolder() string {
	return l.path("hypervisor", "root", "var", "lib", "libvirt", "images")
}

var randomSuffix = regexp.MustCompile(`-[a-z2-7]{8}(\.\w+|-cloud-init\.iso)$`)

// inventory lists the hypervisor's domains and networks, and the files in its pool without their random suffixes.
func (l *lab) inventory() []string {
	l.t.Helper()
	names := strings.Fields(l.virsh("list --all --name; net-list --all --name") + " " + l.exec("ls", l.poolFolder()))
	for i, name := range names {
		names[i] = randomSuffix.ReplaceAllString(name, "$1")
	}
	slices.Sort(names)
	return slices.DeleteFunc(names, func(name string) bool { return name == "default" }) // Debian's own network.
}

// diskOf returns the path of a domain's disk, given as vda or the like.
func (l *lab) diskOf(domain, device string) string {
	l.t.Helper()
	words := strings.Fields(l.virsh("domblklist " + domain))
	require.Contains(l.t, words, device)
	return words[slices.Index(words, device)+1]
}
