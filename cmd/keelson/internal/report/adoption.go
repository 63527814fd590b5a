package report

// keepsK3s reports whether a node's host keeps its K3s although the node's steps are deleted: none of them has a delete command.
func keepsK3s(steps map[role]step) bool {
	prepared := steps[prepare]
	return prepared.Op == remove && steps[machine].Op == "" && prepared.OldState.Inputs["create"] != nil && prepared.OldState.Inputs["delete"] == nil &&
		steps[install].Op == remove && steps[install].OldState.Inputs["delete"] == nil
}

// describeAdoption covers an adopted node that joins or leaves, and reports whether its machine needs no further line.
func (r reader) describeAdoption(node string, steps map[role]step) bool {
	prepared := steps[prepare]
	switch {
	case steps[install].Op == create && steps[adoption].Op != "" && steps[adoption].Op != remove:
		add(&r.machines, "%s is **adopted**, if `pulumi up` finds that it runs what the stack file says", node)
		r.addUnlessOrdered(&r.restarts, "K3s restarts on %s; its pods keep running", node)
		return true
	case keepsK3s(steps):
		add(&r.machines, "%s is no longer managed; it keeps running, and stays in the cluster", node)
		return true
	case prepared.Op == update && prepared.OldState.Inputs["create"] != nil && prepared.OldState.Inputs["delete"] == nil && prepared.NewState.Inputs["delete"] != nil:
		add(&r.assets, "%s is no longer kept: K3s is uninstalled there when it leaves, or the stack is destroyed", node)
	}
	return false
}
