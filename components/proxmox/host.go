package proxmox

import (
	_ "embed"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/pulumi/pulumi-command/sdk/go/command"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/bootstrap/remote"
	"github.com/keelson/keelson/components/machine"
)

var (
	//go:embed host.sh
	hostSource string
	//go:embed unconfine.sh
	unconfineSource string
)

// containerHost is a Proxmox host that is ready for containers that run a kubelet.
type containerHost struct {
	ssh remote.Host
	// template is the ID of the volume that containers are made from.
	template      pulumi.StringInput
	prerequisites []pulumi.Resource
}

var archiveExtension = regexp.MustCompile(`\.tar\.\w+$`)

// containerHost returns the guest's host. It is prepared only for a guest that runs a kubelet.
func (b *builder) containerHost(guest Guest) (_ *containerHost, err error) {
	var host containerHost
	if !guest.Plain {
		if b.containerHosts[guest.Node] == nil {
			b.containerHosts[guest.Node], err = b.prepareHost(guest.Node)
			if err != nil {
				return nil, err
			}
		}
		host = *b.containerHosts[guest.Node]
	}
	template := b.args.ContainerTemplate
	if !template.isURL() {
		host.template = pulumi.String(template.Source)
		return &host, nil
	}
	file := b.containerTemplates[guest.Node]
	if file == nil {
		fileName := "template" + archiveExtension.FindString(template.fileName())
		file, err = b.download(b.name+".container-template-"+guest.Node, guest.Node, "vztmpl", template, fileName)
		if err != nil {
			return nil, err
		}
		b.containerTemplates[guest.Node] = file
	}
	host.template = file.ID().ToStringOutput()
	host.prerequisites = append(slices.Clone(host.prerequisites), file)
	return &host, nil
}

// prepareHost sets up the host's kernel over SSH, because the API cannot. That is never undone: other guests may have come to rely on it.
func (b *builder) prepareHost(node string) (_ *containerHost, err error) {
	login := b.args.SSH
	given, ok := login.Hosts[node]
	if !ok {
		return nil, fmt.Errorf("a container needs SSH to its host %s", node)
	}
	if b.sshProvider == nil {
		b.sshProvider, err = command.NewProvider(b.ctx, b.name, nil, b.child)
		if err != nil {
			return nil, err
		}
	}
	endpoint := machine.Endpoint{
		Host: pulumi.String(given.Address), Port: pulumi.Int(login.Port), User: pulumi.String(login.User),
		Password: login.Password, PrivateKey: login.PrivateKey,
	}
	if given.HostKey != "" {
		endpoint.HostKey = pulumi.String(given.HostKey)
	}
	args := remote.StepArgs{
		Host:     remote.Host{Endpoint: endpoint},
		Script:   remote.Script{Sources: []string{hostSource}},
		Subject:  node,
		Create:   "check_host",
		Triggers: pulumi.Array{endpoint.Host, endpoint.Port},
		Timeout:  login.Timeout,
	}
	contact, pinned, err := remote.PinHostKey(b.ctx, b.name+".contact-"+node, args, b.child, pulumi.Provider(b.sshProvider))
	if err != nil {
		return nil, err
	}
	args.Host, args.Create, args.Triggers = pinned, "prepare_kernel", pulumi.Array{contact.InstanceID()}
	kernel, err := remote.NewStep(b.ctx, b.name+".kernel-"+node, args, b.child, pulumi.Provider(b.sshProvider))
	if err != nil {
		return nil, err
	}
	return &containerHost{ssh: pinned, prerequisites: []pulumi.Resource{kernel.Command}}, nil
}

// unconfine lifts a privileged container's limits, and returns its address once it has restarted without them.
func (b *builder) unconfine(guest Guest, host *containerHost, machineID pulumi.StringInput) (pulumi.StringInput, error) {
	step, err := remote.NewStep(b.ctx, b.childName(guest), remote.StepArgs{
		Host:     host.ssh,
		Script:   remote.Script{Sources: []string{unconfineSource}, Values: pulumi.StringMap{"VMID": pulumi.String(strconv.Itoa(guest.VMID))}},
		Subject:  guest.Name,
		Create:   "unconfine",
		Triggers: pulumi.Array{machineID},
		Timeout:  b.args.SSH.Timeout,
	}, b.child, pulumi.Provider(b.sshProvider))
	if err != nil {
		return nil, err
	}
	// Unlike its ID, a step's URN is known in a preview.
	return step.URN().ApplyT(func(pulumi.URN) pulumi.StringOutput {
		return guest.unknownIfPending(guest.Address.String()).ToStringOutput()
	}).(pulumi.StringOutput), nil
}
