package decode

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"gopkg.in/yaml.v3"
)

// lineError is a fault that belongs to a line and not to a key. The line is 0 if it is not known.
type lineError struct {
	line    int
	message string
}

// ErrorAt returns an error that names a line of a file.
func ErrorAt(line int, format string, args ...any) error {
	return &lineError{line, fmt.Sprintf(format, args...)}
}

func (e *lineError) Error() string {
	if e.line == 0 {
		return e.message
	}
	return fmt.Sprintf("line %d: %s", e.line, e.message)
}

// FindingOf returns an error of ParseStackFile as a finding about that file.
func FindingOf(err error, fileName string) Finding {
	if known, ok := errors.AsType[*lineError](err); ok {
		return Finding{File: fileName, Line: known.line, Message: known.message}
	}
	return Finding{File: fileName, Message: "Pulumi cannot read this as a stack file: " + err.Error()}
}

// quotedValue matches the ways in which the errors of the YAML parser and of Pulumi's loader quote a file's text.
var quotedValue = regexp.MustCompile("(?s)`.*`|(anchor |got )'.*'|(invalid map key: |unrepresentable number ).*")

// masked returns a parser's error on one line and without values, as any may be a credential.
func masked(err error) error {
	messages := []string{err.Error()}
	if several, ok := errors.AsType[*yaml.TypeError](err); ok {
		messages = several.Errors
	}
	for i, message := range messages {
		messages[i] = quotedValue.ReplaceAllString(strings.TrimPrefix(message, "yaml: "), "$1$2***")
	}
	return errors.New(strings.Join(messages, "; "))
}

const usualCauses = "the usual causes are a tab or a no-break space in place of a space, no space after a ':', " +
	"an unquoted value that holds ': ' or starts with a symbol, and pasted text that is not YAML, such as a code fence"

// syntaxError adds a fixed hint, since the parser says only where it has stopped.
func syntaxError(err error) error { return fmt.Errorf("%w; %s", masked(err), usualCauses) }
