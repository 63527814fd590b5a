package config

import (
	"fmt"

	"github.com/keelson/keelson/stacks/config/internal/decode"
)

// Finding is one fault or warning about a stack file: its Key, Message, File and Line. It never holds a credential.
type Finding = decode.Finding

// Report is the result of checking a stack file. Its Faults stop an update, and Err lists them; its Warnings do not.
type Report = decode.Report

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
		Decoder:      decode.NewDecoder(source.FileName),
		projectDir:   source.projectDir,
		projectFiles: map[path]string{},
		contents:     map[string][]byte{},
	}
}

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
