package report

import (
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/keelson/keelson/internal/summary"
	"github.com/keelson/keelson/stacks/config"
)

// readDiagnostic sorts one of the engine's messages. Of the informational ones it keeps only the program's summary.
func (s *Stack) readDiagnostic(d diagnostic) {
	message := strings.TrimSpace(d.Message)
	caution, isCaution := strings.CutPrefix(message, "warning: "+summary.Caution)
	switch {
	case d.Severity == "error":
		s.errors = append(s.errors, message)
	case d.Severity == "warning" && isCaution:
		s.addCaution(caution)
	case d.Severity == "warning":
		s.warnings = append(s.warnings, message)
	case strings.HasPrefix(message, summary.Settings), strings.HasPrefix(message, summary.NewStack):
		s.settings = message
	case strings.HasPrefix(message, summary.NodeOrder):
		s.nodeOrder = message
	}
}

// addCaution takes plain text in the program's format. It ignores an empty caution, and one that it has already.
func (s *Stack) addCaution(text string) {
	if text == "" {
		return
	}
	line := cautionAsMarkdown(text)
	if !slices.Contains(s.cautions, line) {
		s.cautions = append(s.cautions, line)
	}
}

var (
	quoted = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)
	// prose has nothing that GitHub turns into formatting, a link or a mention.
	prose    = regexp.MustCompile(`^[\w ,.;:()'/+-]*$`)
	linkLike = regexp.MustCompile(`(?i)://|www\.|\b_`)
)

// cautionAsMarkdown puts each quoted name into a code span. A text with anything unusual around those becomes one code span.
func cautionAsMarkdown(text string) string {
	rest := quoted.ReplaceAllString(text, " ")
	if len(text) > maxMessage || !prose.MatchString(rest) || linkLike.MatchString(rest) {
		return code(text)
	}
	return quoted.ReplaceAllStringFunc(text, func(literal string) string {
		name, err := strconv.Unquote(literal)
		if err != nil {
			return code(literal)
		}
		return code(name)
	})
}

// addUnlessOrdered adds a line that the program's node order makes redundant, if the preview has none.
func (r reader) addUnlessOrdered(lines *[]string, format string, args ...any) {
	if r.nodeOrder == "" {
		add(lines, format, args...)
	}
}

// describeVersion is for the preview of an earlier release's program, which prints no summary.
func (r reader) describeVersion(values map[string]string) {
	if r.settings != "" || r.Failed() {
		return
	}
	var section struct{ Version config.Version }
	if err := json.Unmarshal([]byte(values[config.Namespace+":k3s"]), &section); err != nil {
		return // The whole section is a secret.
	}
	from, to := r.last.K3sVersion, string(section.Version)
	if from != "" && to != "" && from != to {
		add(&r.cluster, "K3s goes from %s to %s", code(from), code(to))
	}
}
