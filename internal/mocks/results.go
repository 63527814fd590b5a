package mocks

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// This file limits a step's results to those that its script can print. It reads the script and never runs it:
// from the function that the step calls, it follows the calls to each `result NAME`.

var (
	packedCode     = regexp.MustCompile(`(?m)^code=\$\(base64 -d <<<(\S+)`)
	keptLibrary    = regexp.MustCompile(`(?m)^KEPT=(\S+)$`)
	carriedLibrary = regexp.MustCompile(`(?m)^LIBRARY=(\S+)$`)
	functionStart  = regexp.MustCompile(`(?m)^(\w+)\(\) *[{(]`)
	// quotedText matches a string in double quotes that runs no command, such as a message.
	quotedText = regexp.MustCompile(`(?m)(^|\s)"(?:[^"$\n]|\$[^("\n])*"`)
	shellWord  = regexp.MustCompile(`[\w-]+`)
	hooksCall  = regexp.MustCompile(`\bhooks (\w+)`)
	// In resultCall, the second group is set where a variable gives the end of the name, as in "probe-$1".
	resultCall = regexp.MustCompile(`\bresult (?:([a-z-]+) |"([a-z-]+)\$)`)
)

// firewallHookCall runs the program that a host with a firewall has, whose code a step does not carry.
const firewallHookCall = `| "$FIREWALL_HOOK"`

var firewallHookResults = []string{"keelson:closed=", "keelson:foreign-firewall=", "keelson:openings="}

// scripts caches each script by its packed code, and by its file name if a step leaves it on a host as a library.
var scripts sync.Map

// script maps the names of shell functions to their bodies.
type script map[string]string

// scriptOf returns the code that a step's standard input carries, or loads from a library on the host.
func scriptOf(stdin string) (script, error) {
	if library := keptLibrary.FindStringSubmatch(stdin); library != nil {
		code, ok := scripts.Load(library[1])
		if !ok {
			return nil, fmt.Errorf("it loads %s, which no step has left on a host", library[1])
		}
		return code.(script), nil
	}
	match := packedCode.FindStringSubmatch(stdin)
	if match == nil {
		return nil, errors.New("its standard input holds no code")
	}
	code, isCached := scripts.Load(match[1])
	if !isCached {
		text, err := unpack(match[1])
		if err != nil {
			return nil, fmt.Errorf("unpacking its code: %w", err)
		}
		code = splitFunctions(text)
		scripts.Store(match[1], code)
	}
	if library := carriedLibrary.FindStringSubmatch(stdin); library != nil {
		scripts.Store(library[1], code)
	}
	return code.(script), nil
}

func unpack(packed string) (string, error) {
	compressed, err := base64.StdEncoding.DecodeString(packed)
	if err != nil {
		return "", err
	}
	reader, err := gzip.NewReader(bytes.NewReader(compressed))
	if err != nil {
		return "", err
	}
	text, err := io.ReadAll(reader)
	return string(text), err
}

// splitFunctions takes each function's body to run up to the start of the next.
func splitFunctions(code string) script {
	functions := script{}
	starts := functionStart.FindAllStringSubmatchIndex(code, -1)
	for i, start := range starts {
		end := len(code)
		if i+1 < len(starts) {
			end = starts[i+1][0]
		}
		functions[code[start[2]:start[3]]] = code[start[1]:end]
	}
	return functions
}

// callees returns the functions that a function names or runs as hooks.
func (s script) callees(function string) (names []string) {
	commands := quotedText.ReplaceAllString(s[function], " ")
	for _, word := range shellWord.FindAllString(commands, -1) {
		if _, isFunction := s[word]; isFunction {
			names = append(names, word)
		}
	}
	for _, call := range hooksCall.FindAllStringSubmatch(commands, -1) {
		for name := range s {
			if strings.HasPrefix(name, "on_"+call[1]+"_") {
				names = append(names, name)
			}
		}
	}
	return names
}

// resultPrefixes returns how each line starts that a function, or one that it calls, can print as a result.
func (s script) resultPrefixes(function string) (prefixes []string) {
	seen := map[string]bool{}
	for queue := []string{function}; len(queue) > 0; queue = queue[1:] {
		name := queue[0]
		if seen[name] {
			continue
		}
		seen[name] = true
		queue = append(queue, s.callees(name)...)
		if strings.Contains(s[name], firewallHookCall) {
			prefixes = append(prefixes, firewallHookResults...)
		}
		for _, call := range resultCall.FindAllStringSubmatch(s[name], -1) {
			if call[1] != "" {
				prefixes = append(prefixes, "keelson:"+call[1]+"=")
			} else {
				prefixes = append(prefixes, "keelson:"+call[2])
			}
		}
	}
	return prefixes
}

// printable returns those lines of a text that the step with this command line and standard input can print.
func printable(text, command, stdin string) (string, error) {
	code, err := scriptOf(stdin)
	if err != nil {
		return "", err
	}
	_, arguments, _ := strings.Cut(command, " -- ")
	function, _, _ := strings.Cut(arguments, " ")
	if _, isDefined := code[function]; !isDefined {
		return "", fmt.Errorf("its script has no function %q", function)
	}
	prefixes := code.resultPrefixes(function)
	var printed strings.Builder
	for line := range strings.Lines(text) {
		if slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(line, prefix) }) {
			printed.WriteString(line)
		}
	}
	return printed.String(), nil
}
