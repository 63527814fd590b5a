package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/urn"

	"github.com/keelson/keelson/cmd/keelson/internal/checklist"
	"github.com/keelson/keelson/internal/sorted"
)

// Drift is how a stack differs from its stack file, as a refresh, a preview and keelson verify see it.
type Drift struct {
	// resources have been changed or deleted behind Pulumi's back.
	resources []string
	edits     Stack
	checks    checklist.List
	// failures say why one of the three has failed.
	failures []string
}

// event is a line of the engine's streamed JSON.
type event struct {
	ResOutputsEvent struct {
		Metadata refreshed
	}
	DiagnosticEvent struct{ Message, Severity string }
	SummaryEvent    *struct{ ResourceChanges map[op]int }
}

// refreshed is what a refresh has made of a resource.
type refreshed struct {
	Op  op
	URN urn.URN
	// A provider gives either of these, or both.
	Diffs        []string
	DetailedDiff map[string]struct{}
}

// properties names the top-level properties that differ. A deeper path could hold a secret's key.
func (r refreshed) properties() []string {
	var names []string
	for _, path := range slices.Concat(r.Diffs, sorted.Keys(r.DetailedDiff)) {
		names = append(names, path[:strings.IndexAny(path+".", ".[")])
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// AddRefresh takes the events of a refresh's preview. Of a resource it shows the names of what has changed, and no value.
func (d *Drift) AddRefresh(events []byte, err error) {
	var summary map[op]int
	var errors []string
	changed := map[urn.URN]string{}
	for line := range bytes.Lines(events) {
		var e event
		if err := json.Unmarshal(line, &e); err != nil {
			continue // Pulumi prints other lines among the events.
		}
		step := e.ResOutputsEvent.Metadata
		switch {
		case e.SummaryEvent != nil:
			summary = e.SummaryEvent.ResourceChanges
		case e.DiagnosticEvent.Severity == "error":
			errors = append(errors, strings.TrimSpace(e.DiagnosticEvent.Message))
		case step.Op == remove:
			changed[step.URN] = "is gone"
		case step.Op == update && len(step.properties()) > 0:
			changed[step.URN] = "differs in " + code(strings.Join(step.properties(), ", "))
		case step.Op == update:
			changed[step.URN] = "has changed"
		}
	}
	for _, name := range sorted.Keys(changed) {
		if name.IsValid() {
			add(&d.resources, "The %s %s %s", code(name.Type().Name().String()), code(name.Name()), changed[name])
		}
	}
	if unnamed := summary[update] + summary[remove] - len(d.resources); unnamed > 0 {
		add(&d.resources, "The engine counts %d more", unnamed)
	}
	switch {
	case errors != nil:
		d.failures = append(d.failures, "The refresh failed:\n"+strings.Join(slices.Compact(slices.Sorted(slices.Values(errors))), "\n"))
	case err != nil:
		d.failures = append(d.failures, err.Error())
	case summary == nil:
		d.failures = append(d.failures, "The refresh did not reach its end.")
	}
}

// AddPreview takes what `pulumi preview --json` has printed.
func (d *Drift) AddPreview(text []byte, err error) {
	d.edits = Read("", text)
	switch {
	case d.edits.Failed() && (err == nil || json.Valid(text)):
		d.failures = append(d.failures, "The preview failed:\n"+strings.Join(d.edits.errors, "\n"))
	case err != nil:
		d.failures = append(d.failures, err.Error())
	}
	d.edits.errors, d.edits.warnings = nil, nil
}

// AddChecks takes the results of keelson verify.
func (d *Drift) AddChecks(checks checklist.List, err error) {
	if err != nil {
		d.failures = append(d.failures, "keelson verify failed:\n"+err.Error())
	}
	d.checks = slices.DeleteFunc(slices.Clone(checks), func(r checklist.Result) bool { return r.Status == checklist.OK })
}

// Failed reports whether something could not be checked.
func (d *Drift) Failed() bool { return len(d.failures) > 0 }

// Found reports whether there is anything to report, even if only a warning.
func (d *Drift) Found() bool { return len(d.findings()) > 0 }

// findings leaves out the checks' details, in which ages change from day to day.
func (d *Drift) findings() []string {
	findings := slices.Concat(d.resources, d.edits.plan)
	for _, r := range d.checks {
		findings = append(findings, fmt.Sprint(r.Status, " ", r.Check, " ", r.Subject))
	}
	if d.Failed() {
		findings = append(findings, "failed")
	}
	return findings
}

// Markdown returns the report. Its first line is a comment that changes only with what has been found.
func (d *Drift) Markdown() string {
	return fit(func(listed int) string {
		blocks := append([]string{"<!-- keelson-findings " + fingerprint(d.findings()) + " -->"}, d.blocks(listed)...)
		return strings.Join(blocks, "\n\n") + "\n"
	})
}

func (d *Drift) blocks(listed int) (blocks []string) {
	if !d.Found() {
		return []string{"Nothing has drifted."}
	}
	if d.Failed() {
		blocks = append(blocks, "### Not checked", fenced(strings.Join(d.failures, "\n\n"), maxMessage))
	}
	if len(d.resources) > 0 {
		blocks = append(blocks, "### Changed outside Pulumi", bullets("- ", d.resources, listed),
			"`pulumi refresh --preview-only --diff` shows the values, and `pulumi up --refresh` puts most of them back.")
	}
	if len(d.edits.plan) > 0 {
		blocks = append(blocks, "### Not applied yet", fmt.Sprintf("`pulumi up` would change resources: %d.", len(d.edits.plan)))
		if d.edits.Loses() {
			blocks = append(blocks, "**Losses**", bullets("- ", d.edits.losses, listed))
		}
		if len(d.edits.cautions) > 0 {
			blocks = append(blocks, "**Cautions**", bullets("- ", d.edits.cautions, listed))
		}
		// A change of the steps alone has no line of its own.
		blocks = append(blocks, slices.DeleteFunc(d.edits.blocks(listed), func(block string) bool { return block == nothingChanges })...)
	}
	if len(d.checks) > 0 {
		var table strings.Builder
		_ = d.checks.WriteFindings(&table) // A strings.Builder returns no error.
		blocks = append(blocks, "### Hosts and cluster", fenced(strings.TrimSpace(table.String()), maxComment/2*listed/maxListed))
	}
	return blocks
}
