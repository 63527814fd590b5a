package config

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"

	"github.com/keelson/keelson/stacks/config/internal/decode"
)

// MaxFileSize is the size of the largest stack file that is read.
const MaxFileSize = Size(decode.MaxFileBytes)

// LoadFile reads and checks a stack file offline, as the program does.
// Encrypted values stay unchecked, and are empty in the config.
func LoadFile(name string) (*Config, Report) {
	source, report := ReadSource(name)
	if len(report.Faults) > 0 {
		return nil, report
	}
	return Load(source)
}

// ReadSource returns the values that Pulumi would read from a stack file, or why it could not.
func ReadSource(name string) (Source, Report) {
	content, err := ReadFile(name)
	if err != nil {
		return Source{}, Report{Faults: []Finding{{Message: err.Error()}}}
	}
	file, err := decode.ParseStackFile(content, sectionNames())
	if err != nil {
		return Source{}, Report{Faults: []Finding{Finding(decode.FindingOf(err, name))}}
	}
	return Source{Stack: StackName(name), Values: file.Values, File: content, FileName: name, Getenv: os.Getenv, encryptedSizes: file.EncryptedSizes}, Report{}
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

// FileOf returns the path of a stack's file from the folder of its project.
func FileOf(projectDir, stack string) string {
	folder := ""
	if project, err := workspace.LoadProject(filepath.Join(projectDir, "Pulumi.yaml")); err == nil {
		folder = project.StackConfigDir
	}
	return filepath.Join(folder, "Pulumi."+stack+".yaml")
}
