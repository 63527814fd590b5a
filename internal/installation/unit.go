package installation

import (
	"regexp"
	"slices"
	"strings"
	"time"
)

// Unit is a systemd service that runs K3s.
type Unit struct {
	// Name is without its suffix.
	Name     string
	IsActive bool
	// Started is when its main process started.
	Started time.Time
	// Files are the unit's own file, and then its drop-ins.
	Files, EnvironmentFiles []File
}

// Directive is an assignment in a unit's file.
type Directive struct{ File, Key, Value string }

// Directives returns the directives of all the unit's files, in order.
func (u Unit) Directives() (directives []Directive) {
	for _, file := range u.Files {
		for _, line := range logicalLines(file.Content) {
			if key, value, isAssignment := strings.Cut(line, "="); isAssignment {
				directives = append(directives, Directive{file.Path, strings.TrimSpace(key), strings.TrimSpace(value)})
			}
		}
	}
	return directives
}

// logicalLines drops comments, and joins a line that ends in a backslash to the next.
func logicalLines(text string) (lines []string) {
	var joined string
	for line := range strings.Lines(text + "\n\n") {
		line = strings.TrimSpace(line)
		if strings.HasPrefix(line, "#") || strings.HasPrefix(line, ";") {
			continue
		}
		if start, continues := strings.CutSuffix(line, `\`); continues {
			joined += start + " "
			continue
		}
		lines, joined = append(lines, joined+line), ""
	}
	return lines
}

// Variable is part of a unit's environment.
type Variable struct {
	Value string
	// File is the unit file or the environment file that sets it.
	File string
}

// Environment returns the unit's variables by name. Those of environment files win, as in systemd.
func (u Unit) Environment() map[string]Variable {
	variables := map[string]Variable{}
	for _, directive := range u.Directives() {
		if directive.Key != "Environment" {
			continue
		}
		if directive.Value == "" {
			clear(variables)
		}
		for _, assignment := range Words(directive.Value) {
			name, value, _ := strings.Cut(assignment, "=")
			variables[name] = Variable{value, directive.File}
		}
	}
	for _, file := range u.EnvironmentFiles {
		for _, line := range logicalLines(file.Content) {
			name, value, isAssignment := strings.Cut(line, "=")
			if value = strings.TrimSpace(value); strings.HasPrefix(value, `"`) || strings.HasPrefix(value, "'") {
				value = strings.Join(Words(value), "")
			}
			if isAssignment {
				variables[strings.TrimSpace(name)] = Variable{value, file.Path}
			}
		}
	}
	return variables
}

// execStart returns the directive that starts K3s: a drop-in may have replaced the unit's own.
func (u Unit) execStart() (last Directive) {
	for _, directive := range u.Directives() {
		if directive.Key == "ExecStart" {
			last = directive
		}
	}
	return last
}

var bracedVariable = regexp.MustCompile(`\$\$|\$\{\w+\}`)

// command returns K3s's subcommand, and its other arguments with the unit's variables filled in.
func (u Unit) command() (role string, arguments []string) {
	environment := u.Environment()
	for _, word := range Words(strings.ReplaceAll(u.execStart().Value, "%%", "%")) {
		if name, isVariable := strings.CutPrefix(word, "$"); isVariable && !bracedVariable.MatchString(word) {
			arguments = append(arguments, Words(environment[name].Value)...)
			continue
		}
		arguments = append(arguments, bracedVariable.ReplaceAllStringFunc(word, func(reference string) string {
			if reference == "$$" {
				return "$"
			}
			return environment[strings.Trim(reference, "${}")].Value
		}))
	}
	at := slices.IndexFunc(arguments, func(word string) bool { return word == "server" || word == "agent" })
	if at < 1 {
		return "", nil
	}
	return arguments[at], slices.Concat(arguments[1:at], arguments[at+1:])
}

// Words splits a directive's value as systemd does: at spaces, except within quotes and after a backslash.
func Words(text string) (words []string) {
	var word strings.Builder
	var quote rune
	var isEscaped, hasWord bool
	for _, r := range text + " " {
		switch {
		case isEscaped:
			word.WriteRune(r)
			isEscaped = false
		case r == '\\':
			isEscaped, hasWord = true, true
		case r == quote:
			quote = 0
		case quote == 0 && (r == '"' || r == '\''):
			quote, hasWord = r, true
		case quote != 0 || r != ' ' && r != '\t':
			word.WriteRune(r)
			hasWord = true
		case hasWord:
			words, hasWord = append(words, word.String()), false
			word.Reset()
		}
	}
	return words
}
