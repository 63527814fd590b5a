package report

import "strings"

const attachmentType = "oci:Core/volumeAttachment:VolumeAttachment"

// describeOwnership covers a data disk or reserved IP that the stack stops or starts owning, and reports whether the step is one.
func (r reader) describeOwnership(s step, is role, name string) bool {
	if is != dataDisk && is != reservedIP || s.Op != same && s.Op != update || s.OldState.RetainOnDelete == s.NewState.RetainOnDelete {
		return false
	}
	owner, part, _ := strings.Cut(name, ".")
	subject := "The reserved IP of the balancer " + code(part)
	if is == dataDisk {
		subject = "The data disk " + code(part) + " of " + code(owner)
	}
	if s.NewState.RetainOnDelete {
		add(&r.assets, "%s is handed over: the stack will never delete it", subject)
	} else {
		add(&r.assets, "%s is the stack's own again, and is deleted with it", subject)
	}
	return true
}

// describeSwap covers a volume or an address that is named by its ID, and so has no step of its own.
func (r reader) describeSwap(s step, is role) {
	swaps := func(input string) bool {
		return s.Op == replace && lookUp(s.OldState.Inputs, input) != lookUp(s.NewState.Inputs, input)
	}
	owner, part, _ := strings.Cut(s.name(), ".")
	switch {
	case s.URN.Type() == attachmentType && swaps("volumeId"):
		add(&r.assets, "The data disk %s of %s gets **another volume**", code(part), code(owner))
	case is == balancer && swaps("reservedIps[0].id"):
		add(&r.assets, "The balancer %s gets **another public address**", code(part))
	}
}
