// Package checklist holds the results of checks against running systems, and prints them.
package checklist

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"unicode"
)

// Status is a check's outcome.
type Status string

// The outcomes.
const (
	OK      Status = "ok"
	Warning Status = "warning"
	Fault   Status = "fault"
	// Skipped marks a check that could not be made, usually because of another fault.
	Skipped Status = "skipped"
)

// Result is one check of one thing.
type Result struct {
	Check   string `json:"check"`
	Subject string `json:"subject"`
	Status  Status `json:"status"`
	Detail  string `json:"detail"`
	Remedy  string `json:"remedy,omitempty"`
}

// Of starts a result, which one of its methods completes.
func Of(check, subject string) Result { return Result{Check: check, Subject: subject} }

func (r Result) with(status Status, detail, remedy string) Result {
	// Details quote other programs, whose line ends and escape sequences must not reach a terminal.
	words := strings.FieldsFunc(detail, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
	r.Status, r.Detail, r.Remedy = status, strings.Join(words, " "), remedy
	return r
}

// OK says what was found to be right.
func (r Result) OK(detail string) Result { return r.with(OK, detail, "") }

// Warn says what needs attention, but not at once.
func (r Result) Warn(detail, remedy string) Result { return r.with(Warning, detail, remedy) }

// Fail says what is wrong and what to do.
func (r Result) Fail(detail, remedy string) Result { return r.with(Fault, detail, remedy) }

// Skip says why the check could not be made.
func (r Result) Skip(reason string) Result { return r.with(Skipped, reason, "") }

// List is a command's results.
type List []Result

// Count returns how many results have a status.
func (l List) Count(status Status) (n int) {
	for _, result := range l {
		if result.Status == status {
			n++
		}
	}
	return n
}

// Passes reports whether every check was made, and has found no fault. A warning passes.
func (l List) Passes() bool { return l.Count(Fault)+l.Count(Skipped) == 0 }

// WriteTable prints the findings, and then how many results have each status.
func (l List) WriteTable(out io.Writer) error {
	if err := l.WriteFindings(out); err != nil {
		return err
	}
	_, err := fmt.Fprintf(out, "\nFaults: %d, warnings: %d, skipped: %d, ok: %d.\n", l.Count(Fault), l.Count(Warning), l.Count(Skipped), l.Count(OK))
	return err
}

// WriteFindings prints the results, then each remedy once with the things that need it.
func (l List) WriteFindings(out io.Writer) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "STATUS\tCHECK\tSUBJECT\tDETAIL")
	var remedies []string
	subjects := map[string][]string{}
	for _, r := range l {
		status := string(r.Status)
		if r.Status == Fault {
			status = "FAULT"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", status, r.Check, r.Subject, r.Detail)
		if r.Remedy != "" && !slices.Contains(remedies, r.Remedy) {
			remedies = append(remedies, r.Remedy)
		}
		if subject := r.Check + " " + r.Subject; !slices.Contains(subjects[r.Remedy], subject) {
			subjects[r.Remedy] = append(subjects[r.Remedy], subject)
		}
	}
	for _, remedy := range remedies {
		fmt.Fprintf(table, "\n%s:\n  %s\n", strings.Join(subjects[remedy], ", "), remedy)
	}
	return table.Flush()
}

// WriteJSON prints the results for programs.
func (l List) WriteJSON(out io.Writer) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(struct {
		OK     bool `json:"ok"`
		Checks List `json:"checks"`
	}{l.Passes(), l})
}
