package config

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/encoding"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"
	"gopkg.in/yaml.v3"
)

// MaxFileSize is the size of the largest stack file that is read.
const MaxFileSize = 4 * MiB

// sealed stands for a Pulumi secret that cannot be decrypted offline.
const sealed = "\ue000sealed"

// LoadFile gives, offline, the verdict that the program gives on a stack file.
// Encrypted values stay unchecked, and are empty in the config.
func LoadFile(name string) (*Config, Report) {
	source, report := ReadSource(name)
	if len(report.Faults) > 0 {
		return nil, report
	}
	return Load(source)
}

// ReadSource returns what Pulumi would make of a stack file, or why it could not read it.
func ReadSource(name string) (Source, Report) {
	content, err := ReadFile(name)
	if err != nil {
		return Source{}, Report{Faults: []Finding{{Message: err.Error()}}}
	}
	values, _, err := parseFile(content)
	if err != nil {
		return Source{}, Report{Faults: syntaxFaults(name, content, err)}
	}
	return Source{
		Stack:             StackName(name),
		Values:            values,
		File:              content,
		FileName:          name,
		LibvirtDefaultURI: os.Getenv("LIBVIRT_DEFAULT_URI"),
		Getenv:            os.Getenv,
	}, Report{}
}

// ReadFile reads a stack file of at most MaxFileSize.
func ReadFile(name string) ([]byte, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, int64(MaxFileSize)+1))
	if Size(len(content)) > MaxFileSize {
		return nil, fmt.Errorf("%s is larger than %s; use pools (count) for nodes that are alike", name, MaxFileSize)
	}
	return content, err
}

var notInStackName = regexp.MustCompile(`[^\w.-]+`)

// StackName returns the stack that a file is for: "dev" for Pulumi.dev.yaml and for dev.yaml.
func StackName(file string) string {
	name := strings.TrimSuffix(filepath.Base(file), filepath.Ext(file))
	return notInStackName.ReplaceAllString(strings.TrimPrefix(name, "Pulumi."), "-")
}

// parseFile reads a stack file with Pulumi's own loader, so that the values are those that a program would get.
func parseFile(content []byte) (map[string]string, map[path]spot, error) {
	content = bytes.TrimPrefix(content, []byte("\ufeff"))
	stack, err := workspace.LoadProjectStackBytes(nil, &workspace.Project{Name: Namespace}, content, "", encoding.YAML)
	if err != nil {
		return nil, nil, err
	}
	plain, err := stack.Config.Decrypt(sealer{})
	if err != nil {
		return nil, nil, err
	}
	values := make(map[string]string, len(plain))
	for key, value := range plain {
		values[key.String()] = value
	}

	var document yaml.Node
	if err := yaml.Unmarshal(content, &document); err != nil {
		return nil, nil, err
	}
	spots, err := indexSpots(&document)
	return values, spots, err
}

// sealer is a Pulumi decrypter that needs no key.
type sealer struct{}

func (sealer) DecryptValue(context.Context, string) (string, error) { return sealed, nil }

func (sealer) BatchDecrypt(_ context.Context, ciphertexts []string) ([]string, error) {
	return slices.Repeat([]string{sealed}, len(ciphertexts)), nil
}

var (
	lineInError = regexp.MustCompile(`line (\d+): (.*)`)
	// The parser quotes values that it cannot place, and any of them may be a credential.
	valueInError = regexp.MustCompile(" ?`[^`]*`| ?'[^']{2,}'")
	oddIndent    = regexp.MustCompile(`^ *[\t\x{a0}]+\s*[^#\s]`)
)

// syntaxFaults explains why a file is not a stack file at all.
func syntaxFaults(name string, content []byte, err error) []Finding {
	for i, line := range strings.Split(string(content), "\n") {
		if oddIndent.MatchString(line) {
			return []Finding{{File: name, Line: i + 1, Message: "this line is indented with a tab or a no-break space; YAML takes only spaces"}}
		}
	}
	if misplaced := (*misplacedKeyError)(nil); errors.As(err, &misplaced) {
		return []Finding{{File: name, Line: misplaced.line, Message: err.Error()}}
	}
	explain := func(text string) string {
		return "Pulumi cannot read this as a stack file: " + valueInError.ReplaceAllString(text, "") +
			"; check the indentation, and quote values that hold ': ' or start with a symbol"
	}
	var faults []Finding
	for _, match := range lineInError.FindAllStringSubmatch(err.Error(), -1) {
		line, _ := strconv.Atoi(match[1])
		faults = append(faults, Finding{File: name, Line: line, Message: explain(match[2])})
	}
	if faults == nil {
		faults = []Finding{{File: name, Message: explain(err.Error())}}
	}
	return faults
}
