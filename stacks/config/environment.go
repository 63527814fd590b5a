package config

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/keelson/keelson/internal/sorted"
	"github.com/keelson/keelson/stacks/config/internal/decode"
)

// Pulumi hands all settings to a program, and to each plugin, as JSON in one environment variable.
const (
	// linuxVariableSize is the kernel's MAX_ARG_STRLEN.
	linuxVariableSize = 128 << 10
	// MaxSettingsSize is the most bytes of that JSON. It leaves room for the variable's name, and for what Pulumi.yaml adds.
	MaxSettingsSize = linuxVariableSize - 256
)

// CheckSize refuses settings with which Pulumi could not start the program on Linux. The program cannot report that itself, as it never starts.
// An encrypted value that has not been decrypted counts with the smallest size that it can have.
func (s Source) CheckSize() Report {
	total, largest, largestSize := len("{"), "", 0
	for _, key := range sorted.Keys(s.Values) {
		size := len(`"":,`) + len(key) + jsonSize(s.Values[key])
		if secrets := strings.Count(s.Values[key], decode.EncryptedPlaceholder); secrets > 0 {
			size += s.encryptedSizes[key] - secrets*len(decode.EncryptedPlaceholder)
		}
		total += size
		if size > largestSize {
			largest, largestSize = key, size
		}
	}
	if total <= MaxSettingsSize {
		return Report{}
	}
	return Report{Faults: []Finding{{File: s.FileName, Key: largest, Message: fmt.Sprintf(
		"takes %d of the settings' %d bytes as JSON, and Pulumi cannot start a program with over %d; %s",
		largestSize, total, MaxSettingsSize, sizeRemedy(largest))}}}
}

func sizeRemedy(key string) string {
	switch key {
	case Namespace + ":argocd":
		return "move Helm values to a file that argocd.valuesFile names, and have Argo CD deploy large secrets and further apps from Git"
	case Namespace + ":nodes":
		return "use pools (count) for nodes that are alike, and give them fewer settings"
	}
	return "make this section smaller"
}

func jsonSize(text string) int {
	encoded, _ := json.Marshal(text) // Any string has a JSON form.
	return len(encoded)
}
