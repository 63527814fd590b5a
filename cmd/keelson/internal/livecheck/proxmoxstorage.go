package livecheck

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/keelson/keelson/cmd/keelson/internal/checklist"
)

type proxmoxStorage struct {
	Name          string `json:"storage"`
	Type, Content string
	Shared        perlBool
}

// storageOn finds only the storages on which the login has a privilege.
func (p *proxmoxCheck) storageOn(ctx context.Context, host, name string) (_ proxmoxStorage, isFound bool, _ error) {
	if _, isKnown := p.storages[host]; !isKnown {
		var list []proxmoxStorage
		if err := p.api.get(ctx, "/nodes/"+host+"/storage?enabled=1", &list); err != nil {
			return proxmoxStorage{}, false, err
		}
		p.storages[host] = list
	}
	storage, isFound := p.knownStorage(host, name)
	return storage, isFound, nil
}

func (p *proxmoxCheck) knownStorage(host, name string) (proxmoxStorage, bool) {
	i := slices.IndexFunc(p.storages[host], func(s proxmoxStorage) bool { return s.Name == name })
	if i < 0 {
		return proxmoxStorage{}, false
	}
	return p.storages[host][i], true
}

// storageUse is a storage on a host, and the content types that it must allow there.
type storageUse struct {
	host, name string
	contents   []string
}

func (p *proxmoxCheck) storageUses() (uses []storageUse) {
	add := func(host, name, content string) {
		i := slices.IndexFunc(uses, func(u storageUse) bool { return u.host == host && u.name == name })
		if i < 0 {
			uses = append(uses, storageUse{host, name, []string{content}})
		} else if !slices.Contains(uses[i].contents, content) {
			uses[i].contents = append(uses[i].contents, content)
		}
	}
	for _, node := range p.nodes {
		host, datastore := node.Proxmox.Node, node.Proxmox.Datastore
		if isContainer(node) {
			add(host, datastore, "rootdir")
			if strings.Contains(p.ContainerTemplate, "://") {
				add(host, p.FileDatastore, "vztmpl")
			}
			continue
		}
		add(host, datastore, "images")
		if template := p.TemplateOf(node); !template.Shared && !template.Linked {
			// The clone is made beside the template.
			add(template.Node, datastore, "images")
		}
		if p.needsSnippet(node) {
			add(host, p.FileDatastore, "snippets")
		}
	}
	for _, group := range p.groups {
		if group.buildsTemplate() {
			add(group.Template.Node, group.Datastore, "images")
			add(group.Template.Node, p.FileDatastore, "import")
		}
	}
	return uses
}

func (p *proxmoxCheck) checkStorages(ctx context.Context) (results checklist.List) {
	for _, use := range p.storageUses() {
		result := checklist.Of("storage", use.host+"/"+use.name)
		storage, isFound, err := p.storageOn(ctx, use.host, use.name)
		allowed := strings.Split(storage.Content, ",")
		missing := strings.Join(slices.DeleteFunc(slices.Clone(use.contents), func(c string) bool { return slices.Contains(allowed, c) }), ",")
		switch {
		case err != nil:
			result = result.Fail(err.Error(), "Check that the cluster has a host of that name, and that it runs.")
		case !isFound:
			result = result.Fail("the host has no such storage, or the login may not see it", "Name one that `pvesm status` lists there, and grant Datastore.Audit on it.")
		case missing != "":
			result = result.Fail("it does not allow the content type "+missing,
				fmt.Sprintf("Choose another storage, or run `pvesm set %s --content %s,%s`.", use.name, storage.Content, missing))
		default:
			result = result.OK("it allows " + strings.Join(use.contents, ", "))
		}
		results = append(results, result)
	}
	return results
}

// templateStorages returns none for a template that could not be read.
func (p *proxmoxCheck) templateStorages() (names []string) {
	if p.buildsTemplate() {
		return []string{p.Datastore}
	}
	for _, key := range p.template.keys(driveKey + `|efidisk0|tpmstate0`) {
		if name, _, isVolume := strings.Cut(p.template.volume(key), ":"); isVolume && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// isTemplateShared decides as the plugin does, for which even a CD on local storage counts.
func (p *proxmoxCheck) isTemplateShared() bool {
	names := p.templateStorages()
	return len(names) > 0 && !slices.ContainsFunc(names, func(name string) bool {
		storage, _ := p.knownStorage(p.Template.Node, name)
		return !bool(storage.Shared)
	})
}

// checkCrossHostClones finds the clones that Proxmox VE would refuse to make on, or move to, another host than the template's.
func (p *proxmoxCheck) checkCrossHostClones(ctx context.Context, result checklist.Result) (results checklist.List) {
	var storages []proxmoxStorage
	for _, name := range p.templateStorages() {
		storage, isFound, _ := p.storageOn(ctx, p.Template.Node, name)
		if !isFound {
			return nil // The check of the privileges says why.
		}
		storages = append(storages, storage)
	}
	// Thin LVM copies a linked disk like any other.
	unmovable := slices.IndexFunc(storages, func(s proxmoxStorage) bool {
		return !bool(s.Shared) && s.Type != "lvmthin" && s.Name == p.systemStorage()
	})
	for _, vm := range p.vms {
		datastore, isFound, _ := p.storageOn(ctx, vm.Proxmox.Node, vm.Proxmox.Datastore)
		switch isShared := p.isTemplateShared(); {
		case !p.isOnOtherHost(vm) || storages == nil:
		case p.Template.Linked && unmovable >= 0:
			results = append(results, result.Fail(fmt.Sprintf("%s would be a linked clone on %s, which is not shared, and could not move to %s",
				vm.Name, storages[unmovable].Name, vm.Proxmox.Node), "Remove template.linked, or put the template on shared storage."))
		case p.Template.Shared && !isShared:
			return checklist.List{result.Fail("not all of its drives are on shared storage: "+strings.Join(p.templateStorages(), ", "),
				"Remove template.shared, or move those drives.")}
		case isShared && !p.Template.Shared && !p.Template.Linked && isFound && !bool(datastore.Shared):
			results = append(results, result.Fail(fmt.Sprintf("it is on shared storage, from which %s cannot be cloned straight to %s on %s",
				vm.Name, datastore.Name, vm.Proxmox.Node), "Set template.shared: true."))
		}
	}
	return results
}

func (p *proxmoxCheck) systemStorage() string {
	if p.buildsTemplate() {
		return p.Datastore
	}
	name, _, _ := strings.Cut(p.template.volume("scsi0"), ":")
	return name
}
