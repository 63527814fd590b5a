package livecheck

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/cmd/keelson/internal/checklist"
	"github.com/keelson/keelson/stacks/config"
)

type object = map[string]any

// fakeProxmox answers as Proxmox VE's API does, for two hosts of which pve1 is the endpoint.
type fakeProxmox struct {
	grants   map[string][]string
	template object
	// answers holds the data of each other path.
	answers object
}

const leastRole = `VM.Allocate VM.Audit VM.Clone VM.PowerMgmt VM.Config.CDROM VM.Config.CPU VM.Config.Cloudinit VM.Config.Disk
	VM.Config.HWType VM.Config.Memory VM.Config.Network VM.Config.Options Datastore.AllocateSpace Datastore.Audit SDN.Use`

func newFakeProxmox() *fakeProxmox {
	storages := []object{
		{"storage": "local", "type": "dir", "content": "iso,images", "shared": 0},
		{"storage": "tank", "type": "zfspool", "content": "images,rootdir", "shared": 0},
		{"storage": "thin", "type": "lvmthin", "content": "images,rootdir", "shared": 0},
		{"storage": "nas", "type": "nfs", "content": "images,snippets", "shared": 1},
	}
	role := strings.Fields(leastRole)
	return &fakeProxmox{
		grants: map[string][]string{"/vms": role, "/storage/tank": role, "/sdn/zones/inner/vnet1": role, "/sdn/zones/localnetwork/vmbr0": role},
		template: object{
			"template": 1, "scsi0": "tank:base-9000-disk-0,size=2252M", "ide2": "tank:vm-9000-cloudinit,media=cdrom", "ide0": "none,media=cdrom",
			"net0": "virtio=BC:24:11:00:00:01,bridge=vmbr0", "ipconfig0": "ip=dhcp",
		},
		answers: object{
			"/version": object{"version": "9.0.3"}, "/nodes": []object{{"node": "pve1"}, {"node": "pve2"}}, "/cluster/resources": []object{},
			"/cluster/status":     []object{{"name": "home", "type": "cluster"}, {"name": "pve1", "local": 1}, {"name": "pve2", "local": 0}},
			"/nodes/pve1/storage": storages, "/nodes/pve2/storage": storages, "/nodes/pve1/qemu/9000/firewall/rules": []object{},
		},
	}
}

// privileges takes the nearest path that has an entry, as an entry there replaces what is inherited.
func (f *fakeProxmox) privileges(at string) object {
	above := at
	for f.grants[above] == nil && above != "/" {
		above = path.Dir(above)
	}
	privileges := object{}
	for _, privilege := range f.grants[above] {
		privileges[privilege] = map[bool]int{true: 0, false: 1}[above == at]
	}
	return privileges
}

func (f *fakeProxmox) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	route := strings.TrimPrefix(r.URL.Path, "/api2/json")
	data, status := f.answers[route], http.StatusOK
	switch {
	case route == "/access/ticket" && r.PostFormValue("password") == "a&b":
		data = object{"ticket": "PVE:whole"}
	case route == "/access/ticket" && r.PostFormValue("password") == "first-factor":
		data = object{"ticket": "PVE:!tfa!half", "NeedTFA": 1}
	case r.Header.Get("Authorization") != "PVEAPIToken=me@pve!iac=right" && r.Header.Get("Cookie") != "PVEAuthCookie=PVE:whole":
		status = http.StatusUnauthorized
	case route == "/access/permissions" && r.FormValue("path") != "":
		data = object{r.FormValue("path"): f.privileges(r.FormValue("path"))}
	case route == "/access/permissions":
		all := object{}
		for at, granted := range f.grants {
			if len(granted) > 0 {
				all[at] = f.privileges(at)
			}
		}
		data = all
	case route == "/cluster/status" && f.privileges("/")["Sys.Audit"] == nil,
		route == "/nodes/pve1/qemu/9000/config" && f.privileges("/vms/9000")["VM.Audit"] == nil:
		status = http.StatusForbidden
	case route == "/nodes/pve1/qemu/9000/config":
		data = f.template
	case data == nil:
		status = http.StatusInternalServerError
	}
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(object{"data": data})
}

const proxmoxStack = `config:
  keelson:k3s: {version: v1.36.5+k3s1}
  keelson:proxmox:
    endpoint: ENDPOINT
    insecure: true
    apiToken: me@pve!iac=right
    node: pve1
    datastore: tank
    template: {vmId: 9000}
    network: {bridge: vnet1, cidr: 10.0.0.0/24, gateway: 10.0.0.1}
  keelson:nodes:
    a: {role: server, address: 10.0.0.10, cpus: 2, disk: 20GiB, proxmox: {vmId: 200}}
`

// check returns a line for each result that is not OK. Each odd text of edits is replaced by the next in the stack file.
func (f *fakeProxmox) check(t *testing.T, edits ...string) (lines []string) {
	t.Helper()
	api := httptest.NewTLSServer(f)
	defer api.Close()
	file := filepath.Join(t.TempDir(), "Pulumi.test.yaml")
	require.NoError(t, os.WriteFile(file, []byte(strings.NewReplacer(append(edits, "ENDPOINT", api.URL)...).Replace(proxmoxStack)), 0o600))
	source, _ := config.ReadSource(file)
	cfg, report := config.Load(source)
	require.NoError(t, report.Err())
	results := checkProxmox(t.Context(), cfg)
	require.NotEmpty(t, results)
	for _, r := range results {
		if r.Status != checklist.OK {
			require.NotEmpty(t, r.Remedy)
			lines = append(lines, strings.Join([]string{string(r.Status), r.Check, r.Subject, r.Detail, r.Remedy}, " | "))
		}
	}
	return lines
}

func assertLines(t *testing.T, lines []string, patterns ...string) {
	t.Helper()
	if assert.Len(t, lines, len(patterns), strings.Join(lines, "\n")) {
		for i, pattern := range patterns {
			assert.Regexp(t, pattern, lines[i])
		}
	}
}

const byToken = "apiToken: me@pve!iac=right"

func TestProxmoxLogin(t *testing.T) {
	f := newFakeProxmox()
	assertLines(t, f.check(t))
	assertLines(t, f.check(t, byToken, "username: root@pam\n    password: a&b"))
	assertLines(t, f.check(t, "=right", "=wrong"), `^fault \| credentials .*401 Unauthorized`)
	assertLines(t, f.check(t, "insecure: true", "insecure: false"), `^fault \| credentials .*certificate`)
	assertLines(t, f.check(t, byToken, "username: root@pam\n    password: first-factor"), `^fault \| credentials .*awaits a second factor.*API token`)
}

var (
	onPVE2       = []string{"{vmId: 200}", "{vmId: 200, node: pve2}"}
	withDHCP     = []string{"address: 10.0.0.10", "address: dhcp", "    node: pve1", "    node: pve1\n    ssh: {user: root}"}
	withDataDisk = []string{"cpus: 2", "cpus: 2, dataDisks: {data: {size: 1GiB, mount: /mnt/data}}"}
)

func inTemplate(keys string) []string { return []string{"{vmId: 9000}", "{vmId: 9000, " + keys + "}"} }

func TestProxmoxPrivileges(t *testing.T) {
	for name, test := range map[string]struct {
		grants map[string][]string
		edits  []string
		want   []string
	}{
		"the template's bridge": {grants: map[string][]string{"/sdn/zones/localnetwork/vmbr0": nil},
			want: []string{`^fault \| privileges \| /sdn/zones/localnetwork/vmbr0 \| the login lacks SDN.Use \| .*pveum acl modify`}},
		"a VNet":                  {grants: map[string][]string{"/sdn/zones/inner/vnet1": nil}, want: []string{`/sdn/zones/ZONE/vnet1 .*ZONE is`}},
		"a whole zone will do":    {grants: map[string][]string{"/sdn/zones/inner/vnet1": nil, "/sdn/zones/inner": {"SDN.Use"}}},
		"one VLAN will do":        {grants: map[string][]string{"/sdn/zones/localnetwork/vmbr1/7": {"SDN.Use"}}, edits: []string{"bridge: vnet1", "bridge: vmbr1, vlan: 7"}},
		"NoAccess on one guest":   {grants: map[string][]string{"/vms/200": {}}, want: []string{`/vms/200 \| the login lacks VM.Allocate, VM.Audit, .*VM.PowerMgmt`}},
		"the holders":             {grants: map[string][]string{"/vms/900000000": {}}, edits: withDataDisk, want: []string{`/vms/900000000 .*VM.Allocate`}},
		"another host":            {edits: onPVE2, want: []string{`/vms/200 \| the login lacks VM.Migrate \|`}},
		"a template it can't see": {grants: map[string][]string{"/vms/9000": {"VM.Clone"}}, want: []string{`^warning \| template .*Grant VM.Audit on /vms/9000`}},
		"discovery": {edits: append([]string{"datastore: tank", "datastore: tank\n    fileDatastore: nas"}, withDHCP...),
			want: []string{`/storage/nas .* Datastore.Allocate, Datastore.Audit \|`, `/vms/200 .* VM.GuestAgent.Audit \|`}},
		"a template to build": {edits: inTemplate("image: https://example.com/a.qcow2"), want: []string{
			`\| / \| the login lacks Sys.Audit, Sys.Modify`, `/storage/local .*Datastore.AllocateTemplate`,
			"^fault . storage . pve1/local .*`pvesm set local --content iso,images,import`",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFakeProxmox()
			maps.Copy(f.grants, test.grants)
			assertLines(t, f.check(t, test.edits...), test.want...)
		})
	}
}

func newFakeProxmoxForAnAdministrator() *fakeProxmox {
	f := newFakeProxmox()
	f.grants = map[string][]string{"/": strings.Fields(leastRole + " VM.Migrate VM.GuestAgent.Audit Datastore.Allocate Sys.Audit")}
	return f
}

func TestProxmoxTemplate(t *testing.T) {
	onNAS := object{"scsi0": "nas:9000/base-9000-disk-0.qcow2,size=2G", "ide2": "nas:9000/vm-9000-cloudinit.qcow2,media=cdrom"}
	for name, test := range map[string]struct {
		settings object
		edits    []string
		want     string
	}{
		"missing":                {edits: []string{"9000", "9001"}, want: `^fault .*9001/config answers 500`},
		"search domain":          {settings: object{"searchdomain": "lan"}, want: "^warning .*searchdomain.*`qm set 9000 --delete searchdomain` on pve1"},
		"further address":        {settings: object{"ipconfig1": "ip=dhcp"}, want: `^warning .*ipconfig1`},
		"name server":            {settings: object{"nameserver": "10.9.9.9"}, want: `^warning .*ask 10.9.9.9`},
		"name server overridden": {settings: object{"nameserver": "10.9.9.9"}, edits: []string{"bridge:", "dns: [10.0.0.1], bridge:"}},
		"password":               {settings: object{"cipassword": "**********"}, want: `^warning .*cipassword`},
		"user data":              {settings: object{"cicustom": "vendor=nas:snippets/v.yaml,user=nas:snippets/u.yaml"}, want: `^warning .*u.yaml replaces Keelson's login`},
		"vendor data":            {settings: object{"cicustom": "vendor=nas:snippets/v.yaml"}},
		"CPU limit":              {settings: object{"cpulimit": "1.5"}, want: `^warning .*cpulimit`},
		"protection":             {settings: object{"protection": 1}, want: `^fault .*--delete protection`},
		"hook script":            {settings: object{"hookscript": "nas:snippets/hook.pl"}, want: `^fault .*only root@pam`},
		"no scsi0":               {settings: object{"scsi0": nil}, want: `^fault .*no disk on scsi0`},
		"larger disk":            {settings: object{"scsi0": "tank:base-9000-disk-0,size=20992M"}, want: `^fault .*20992M.*20GiB of a`},
		"equal disk":             {settings: object{"scsi0": "tank:base-9000-disk-0,size=20G"}},
		"no cloud-init drive":    {settings: object{"ide2": "none,media=cdrom"}, want: `^warning .*no cloud-init drive`},
		"second disk":            {settings: object{"virtio0": "tank:base-9000-disk-1,size=1G"}, want: `^warning .*virtio0`},
		"in a data disk's slot":  {settings: object{"virtio0": "tank:base-9000-disk-1,size=1G"}, edits: withDataDisk, want: `^fault .*place of a data disk`},
		"plain VM":               {settings: object{"template": nil}, edits: inTemplate("linked: true"), want: `^fault .*plain VM`},

		"local, to another host": {edits: onPVE2},
		"linked on ZFS":          {edits: slices.Concat(onPVE2, inTemplate("linked: true")), want: `^fault .*linked clone on tank.*pve2`},
		"linked on thin LVM":     {settings: object{"scsi0": "thin:base-9000-disk-0,size=2G"}, edits: slices.Concat(onPVE2, inTemplate("linked: true"))},
		"linked on NFS":          {settings: onNAS, edits: slices.Concat(onPVE2, inTemplate("linked: true"))},
		"shared, unsaid":         {settings: onNAS, edits: onPVE2, want: `^fault .*Set template.shared: true`},
		"shared, and said":       {settings: onNAS, edits: slices.Concat(onPVE2, inTemplate("shared: true"))},
		"shared to shared":       {settings: onNAS, edits: slices.Concat(onPVE2, []string{"datastore: tank", "datastore: nas"})},
		"said, and not shared":   {edits: slices.Concat(onPVE2, inTemplate("shared: true")), want: `^fault .*Remove template.shared`},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFakeProxmoxForAnAdministrator()
			maps.Copy(f.template, test.settings)
			assertLines(t, f.check(t, test.edits...), slices.DeleteFunc([]string{test.want}, func(want string) bool { return want == "" })...)
		})
	}

	f := newFakeProxmoxForAnAdministrator()
	f.template["vcpus"] = 4
	f.answers["/nodes/pve1/qemu/9000/firewall/rules"] = []object{{"pos": 0}}
	assertLines(t, f.check(t, "bridge:", "firewallGroup: k3s, bridge:"), `^fault .*vcpus.*would not start`, `^warning .*vcpus`, `^fault .*firewall rules`)
}

func TestProxmoxStorages(t *testing.T) {
	f := newFakeProxmoxForAnAdministrator()
	assertLines(t, f.check(t, "datastore: tank", "datastore: pond"), `^fault \| storage \| pve1/pond \| the host has no such storage`)
	assertLines(t, f.check(t, "{vmId: 200}", "{vmId: 200, node: pve7}"), `^fault \| storage \| pve7/tank .*500`)
	assertLines(t, f.check(t, byToken, "username: root@pam\n    password: a&b", "{vmId: 200}", "{vmId: 200, kind: container, datastore: nas}",
		"template: {vmId: 9000}", "containerTemplate: local:vztmpl/debian.tar.zst"), `^fault \| storage \| pve1/nas .*content type rootdir`)
}

func TestProxmoxSnippetGoesToTheRightHost(t *testing.T) {
	f := newFakeProxmoxForAnAdministrator()
	f.answers["/nodes/pve1/storage"].([]object)[0]["content"] = "snippets"
	assertLines(t, f.check(t, withDHCP...))
	f.answers["/cluster/status"] = []object{{"name": "pve1", "local": 0}, {"name": "pve2", "local": 1}}
	assertLines(t, f.check(t, withDHCP...), `^fault \| ssh \| pve1 .*which is pve2.*proxmox.ssh.hosts.pve1.address`)
	f.grants["/"] = slices.DeleteFunc(f.grants["/"], func(privilege string) bool { return privilege == "Sys.Audit" })
	assertLines(t, f.check(t, withDHCP...), `^warning \| ssh \| pve1 .*may be another host`)
}

func TestProxmoxStackThatStandsIsNotRefused(t *testing.T) {
	f := newFakeProxmox()
	f.answers["/cluster/resources"] = []object{{"vmid": 200, "name": "a"}}
	assertLines(t, f.check(t, "9000", "9001"), `^warning \| template .*all guests exist`)
	f.answers["/cluster/resources"] = []object{{"vmid": 200, "name": "a-stranger"}}
	assertLines(t, f.check(t, "9000", "9001"), `^fault \| template`)
}
