package config

import (
	"fmt"
	"reflect"

	"github.com/keelson/keelson/stacks/config/internal/decode"
)

type path = decode.Path

func keyPath(names ...string) path { return path("").Key(names...) }

// checker adds the findings of validation to those of the decoder.
type checker struct {
	*decode.Decoder
	projectDir func() string
	// projectFiles holds the file that each key names, and contents what was read from each file.
	projectFiles map[path]string
	contents     map[string][]byte
}

func newChecker(source Source) *checker {
	return &checker{
		Decoder:      decode.NewDecoder(source.FileName, decode.VerbatimTypes{Secret: reflect.TypeFor[Secret](), Text: reflect.TypeFor[Text]()}),
		projectDir:   source.projectDir,
		projectFiles: map[path]string{},
		contents:     map[string][]byte{},
	}
}

func (c *checker) report() (report Report) {
	faults, warnings := c.Findings()
	for _, fault := range faults {
		report.Faults = append(report.Faults, Finding(fault))
	}
	for _, warning := range warnings {
		report.Warnings = append(report.Warnings, Finding(warning))
	}
	return report
}

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
