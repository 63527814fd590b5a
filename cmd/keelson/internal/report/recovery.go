package report

// describeRecovery leaves out the steps that only keep their records.
func (r reader) describeRecovery(s step, is role) {
	switch {
	case !s.runs():
	case is == snapshot:
		add(&r.cluster, "A snapshot is taken before the servers change")
	default:
		add(&r.cluster, "The server and agent tokens are rotated, so the present ones stop working and later snapshots need the new one")
	}
}
