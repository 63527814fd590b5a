package report

// describeRecovery skips a step that runs no command and only records its triggers.
func (r reader) describeRecovery(s step, is role) {
	switch {
	case !s.runs():
	case is == snapshot:
		add(&r.cluster, "A snapshot is taken before the servers change")
	default:
		add(&r.cluster, "The server and agent tokens are rotated, so the present ones stop working and later snapshots need the new one")
	}
}
