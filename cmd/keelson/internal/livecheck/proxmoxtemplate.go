package livecheck

import (
	"context"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/keelson/keelson/cmd/keelson/internal/checklist"
	"github.com/keelson/keelson/internal/sorted"
	"github.com/keelson/keelson/stacks/config"
)

// templateConfig is a VM's configuration, whose values are numbers or text.
type templateConfig map[string]any

const driveKey = `(ide|sata|scsi|virtio)\d+`

func (t templateConfig) text(key string) string {
	if t[key] == nil {
		return ""
	}
	return fmt.Sprint(t[key])
}

func (t templateConfig) keys(pattern string) []string {
	wanted := regexp.MustCompile(`^(` + pattern + `)$`)
	return slices.DeleteFunc(sorted.Keys(t), func(key string) bool { return !wanted.MatchString(key) })
}

func (t templateConfig) fields(key string) map[string]string { return splitFields(t.text(key)) }

// splitFields reads a value such as "virtio=MAC,bridge=vmbr0".
func splitFields(text string) map[string]string {
	fields := map[string]string{}
	for field := range strings.SplitSeq(text, ",") {
		name, value, _ := strings.Cut(field, "=")
		fields[name] = value
	}
	return fields
}

func (t templateConfig) volume(key string) string {
	volume, _, _ := strings.Cut(t.text(key), ",")
	return volume
}

func (t templateConfig) isCloudInit(key string) bool {
	return strings.Contains(t.volume(key), "cloudinit")
}

// size reads a drive's size, which is in bytes unless it ends in K, M, G or T.
func (t templateConfig) size(key string) config.Size {
	text := t.fields(key)["size"]
	number := strings.TrimRight(text, "KMGT")
	count, _ := strconv.ParseFloat(number, 64)
	powers := map[string]float64{"K": 1, "M": 2, "G": 3, "T": 4}
	return config.Size(count * math.Pow(1024, powers[text[len(number):]]))
}

func (p *proxmoxCheck) checkTemplate(ctx context.Context) checklist.List {
	result := checklist.Of("template", strconv.Itoa(*p.Template.VMID))
	if p.buildsTemplate() {
		return p.checkCrossHostClones(ctx, result)
	}
	path := fmt.Sprintf("/nodes/%s/qemu/%d", p.Template.Node, *p.Template.VMID)
	err := p.api.get(ctx, path+"/config", &p.template)
	switch {
	case errors.Is(err, errForbidden):
		return checklist.List{result.Warn("the login may not read it", "Grant VM.Audit on "+guestPath(*p.Template.VMID)+".")}
	case err != nil:
		return checklist.List{result.Fail(err.Error(), "Check template.vmId and template.node, or give template.image to have it built.")}
	}

	results := slices.Concat(p.checkDrives(result), p.checkObstacles(result), p.checkInherited(result), p.checkFirmware(result), p.checkCrossHostClones(ctx, result))
	if p.Network.FirewallGroup != "" {
		var rules []struct{}
		err := p.api.get(ctx, path+"/firewall/rules", &rules)
		if err == nil && len(rules) > 0 {
			results = append(results, result.Fail("it has firewall rules, so the plugin would add none to a clone", "Move them into the security group."))
		}
	}
	if len(results) == 0 {
		return checklist.List{result.OK("it can be cloned, and clones inherit no setting that interferes")}
	}
	return results
}

func (p *proxmoxCheck) checkDrives(result checklist.Result) (results checklist.List) {
	t := p.template
	if t.text("scsi0") == "" || t.fields("scsi0")["media"] == "cdrom" {
		results = append(results, result.Fail("it has no disk on scsi0, which clones boot from", "Attach its system disk as scsi0."))
	}
	if i := slices.IndexFunc(p.vms, func(vm config.Node) bool { return *vm.Disk < t.size("scsi0") }); i >= 0 {
		results = append(results, result.Fail(fmt.Sprintf("its disk has %s, and cannot shrink to the %s of %s", t.fields("scsi0")["size"], *p.vms[i].Disk, p.vms[i].Name),
			"Give each node a disk of at least that size."))
	}
	drives := t.keys(driveKey)
	if !slices.ContainsFunc(drives, t.isCloudInit) {
		results = append(results, result.Warn("it has no cloud-init drive; clones get one, but a login only if the system runs cloud-init",
			"Make the template from a cloud image."))
	}
	for _, key := range drives {
		if key == "scsi0" || t.isCloudInit(key) || t.fields(key)["media"] == "cdrom" {
			continue
		}
		const remedy = "Remove that disk from the template, and use dataDisks."
		slot, err := strconv.Atoi(strings.TrimPrefix(key, "virtio"))
		if err == nil && slices.ContainsFunc(p.vms, func(vm config.Node) bool { return slot < len(vm.DataDisks) }) {
			results = append(results, result.Fail("its disk on "+key+" would take the place of a data disk", remedy))
		} else {
			results = append(results, result.Warn("clones get its disk on "+key+", and lose it at their next edit of a disk", remedy))
		}
	}
	return results
}

// checkObstacles finds the settings with which a clone cannot be made, set up or started.
func (p *proxmoxCheck) checkObstacles(result checklist.Result) (results checklist.List) {
	t := p.template
	refuse := func(key, why string) {
		results = append(results, result.Fail("it has "+key+", "+why, p.removal(key)))
	}
	if t.text("template") != "1" && p.Template.Linked {
		results = append(results, result.Fail("it is a plain VM, which has no linked clones", "Convert it to a template, or remove template.linked."))
	}
	if t.text("protection") == "1" {
		refuse("protection", "with which a clone can neither get its cloud-init drive nor be deleted")
	}
	vcpus, _ := strconv.Atoi(t.text("vcpus"))
	if i := slices.IndexFunc(p.vms, func(vm config.Node) bool { return *vm.CPUs < vcpus }); i >= 0 {
		refuse("vcpus", "more than the cpus of "+p.vms[i].Name+", which would not start")
	}
	if p.Username == "root@pam" {
		return results
	}
	if t.text("hookscript") != "" {
		refuse("hookscript", "which the plugin removes from a clone, as only root@pam may")
	}
	for _, key := range t.keys(`(hostpci|usb)\d+`) {
		if t.fields(key)["mapping"] == "" && !strings.Contains(t.text(key), "spice") {
			refuse(key, "a raw host device, which only root@pam may clone")
		}
	}
	return results
}

// checkInherited warns of what a clone keeps although the stack file does not say so.
func (p *proxmoxCheck) checkInherited(result checklist.Result) (results checklist.List) {
	t := p.template
	warn := func(key, effect string) {
		results = append(results, result.Warn("clones keep its "+key+": "+effect, p.removal(key)))
	}
	// The guest agent's snippet replaces the template's cicustom entirely.
	if slices.ContainsFunc(p.vms, func(vm config.Node) bool { return !p.needsSnippet(vm) }) {
		if file := t.fields("cicustom")["user"]; file != "" {
			warn("cicustom", file+" replaces Keelson's login, so SSH fails unless that file makes the same one")
		}
		if file := t.fields("cicustom")["network"]; file != "" {
			warn("cicustom", file+" replaces the address in the stack file")
		}
	}
	if t.text("nameserver") != "" && len(p.Network.DNS) == 0 {
		warn("nameserver", "they ask "+t.text("nameserver"))
	}
	if t.text("searchdomain") != "" && p.Network.SearchDomain == "" {
		warn("searchdomain", "pods search that domain too")
	}
	if t.text("cipassword") != "" && p.GuestPassword == "" {
		warn("cipassword", "Keelson's login gets that password")
	}
	for _, setting := range []struct{ keys, effect string }{
		{`ipconfig[1-9]\d*`, "it has no effect, as they get their interfaces and addresses from the stack file"},
		{"vcpus|cpulimit|affinity", "they may get less of the processor than their cpus"},
		{"hugepages", "they start only where the host has such pages free"},
		{"watchdog", "it may reset a node"},
		{`(hostpci|usb)\d+|ivshmem`, "they all claim that device"},
		{"arch|args", "they run with it"},
	} {
		for _, key := range t.keys(setting.keys) {
			warn(key, setting.effect)
		}
	}
	return results
}

func (p *proxmoxCheck) removal(key string) string {
	return fmt.Sprintf("To remove it, run `qm set %d --delete %s` on %s.", *p.Template.VMID, key, p.Template.Node)
}
