// Package changes compares a stack file with the one that was last applied, and says what differs and what is dangerous about that.
// It only informs: no resource depends on what it finds.
package changes

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"strings"

	"github.com/keelson/keelson/stacks/config"
	"github.com/keelson/keelson/stacks/outputs"
)

// recordFormat changes when a release could misread another's record. Such a record counts as none.
const recordFormat = 1

// Record is what an update keeps of its stack file, for the next one to compare with.
// It holds unsalted hashes of secrets, so it must be stored encrypted.
type Record struct {
	Format   int      `json:"format"`
	Settings *setting `json:"settings"`
	// Files holds a hash of each file that a setting names, by that setting's key.
	Files map[string]string `json:"files,omitempty"`
	Facts facts             `json:"facts"`
	// TracksFirstUpdate is false for a stack that an earlier release has set up, whose operator needs no first steps.
	TracksFirstUpdate bool `json:"tracksFirstUpdate,omitempty"`
}

// NewRecord describes a config and the source that it was loaded from.
// fileValues are the stack file's own values as config.ReadSource returns them, and nil for a stack without a file.
func NewRecord(cfg *config.Config, source config.Source, fileValues map[string]string) *Record {
	return &Record{
		Format:   recordFormat,
		Settings: readSettings(source, fileValues),
		Files:    hashFiles(cfg.ProjectFiles),
		Facts:    factsOf(cfg),
	}
}

// ParseRecord returns nil unless the text is a record that this release can read.
func ParseRecord(text string) *Record {
	var record Record
	err := json.Unmarshal([]byte(text), &record)
	if err != nil || record.Format != recordFormat || record.Settings == nil {
		return nil
	}
	return &record
}

// TrackFirstUpdate sets TracksFirstUpdate for a new stack or a new cluster, and otherwise keeps the last record's value.
func (r *Record) TrackFirstUpdate(cfg *config.Config, last outputs.Outputs) {
	old := ParseRecord(last.AppliedSettings)
	isNew := last.SchemaVersion == 0 || cfg.HasCluster() && last.K3sVersion == ""
	r.TracksFirstUpdate = isNew || old != nil && old.TracksFirstUpdate
}

// Encode returns the text that ParseRecord reads. The same settings give the same text.
func (r *Record) Encode() string {
	text, _ := json.Marshal(r) // It holds only strings, numbers and booleans.
	return string(text)
}

// hashFiles leaves out folders and large files, such as a chart or a snapshot.
func hashFiles(files []config.ProjectFile) map[string]string {
	hashes := map[string]string{}
	for _, file := range files {
		info, err := os.Stat(file.Path)
		if err != nil || !info.Mode().IsRegular() {
			continue
		}
		content, err := config.ReadFile(file.Path)
		if err != nil {
			continue
		}
		hashes[strings.TrimPrefix(file.Key, keyPrefix)] = hash(content)
	}
	return hashes
}

func hash(value any) string {
	text, _ := json.Marshal(value) // Each value has come from JSON, or is text.
	return fmt.Sprintf("%.8x", sha256.Sum256(text))
}
