package decode

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/encoding"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"
	"gopkg.in/yaml.v3"
)

// StackFile is a stack file as Pulumi reads it.
type StackFile struct {
	// Values are those that a program would get, with EncryptedPlaceholder for each secret.
	Values map[string]string
	// EncryptedSizes holds, for each key of Values, a lower bound on the bytes of its secrets.
	EncryptedSizes map[string]int

	positions map[Path]position
	// misread holds what Pulumi drops or misreads without an error.
	misread []error
	// duplicates holds the keys of which Pulumi keeps one or the other by chance.
	duplicates []error
}

const ignoredDocument = `Pulumi ignores all that follows a "---" or "..." line, or that is indented less than the first; make the file one document`

// ParseStackFile reads a stack file with Pulumi's own loader. sections are the top-level keys, without their namespace.
func ParseStackFile(content []byte, sections []string) (StackFile, error) {
	var document yaml.Node
	parser := yaml.NewDecoder(bytes.NewReader(content))
	err := parser.Decode(&document)
	if errors.Is(err, io.EOF) {
		return StackFile{}, nil
	}
	if err != nil {
		return StackFile{}, syntaxError(err)
	}
	if err := checkLimits(&document, stackFileLimits); err != nil {
		return StackFile{}, err
	}

	stack, err := workspace.LoadProjectStackBytes(nil, &workspace.Project{Name: Namespace}, content, "", encoding.YAML)
	if err != nil {
		return StackFile{}, masked(err)
	}
	values, err := stack.Config.Decrypt(placeholderDecrypter{})
	if err != nil {
		return StackFile{}, masked(err)
	}
	top := document.Content[0]
	file := StackFile{
		Values:         make(map[string]string, len(values)),
		EncryptedSizes: encryptedSizes(stack.Config),
		positions:      indexPositions(configNode(top)),
		misread:        slices.Concat(ignoredKeys(top, sections), misreadPunctuation(top)),
		duplicates:     duplicateKeys(configNode(top), sectionAsRead),
	}
	for key, value := range values {
		file.Values[key.String()] = value
	}
	if line, found := laterDocument(parser); found {
		file.misread = append(file.misread, ErrorAt(line, ignoredDocument))
	}
	return file, nil
}

// placeholderDecrypter is a Pulumi decrypter that needs no key.
type placeholderDecrypter struct{}

func (placeholderDecrypter) DecryptValue(context.Context, string) (string, error) {
	return EncryptedPlaceholder, nil
}

func (placeholderDecrypter) BatchDecrypt(_ context.Context, ciphertexts []string) ([]string, error) {
	return slices.Repeat([]string{EncryptedPlaceholder}, len(ciphertexts)), nil
}

func encryptedSizes(values config.Map) map[string]int {
	// A ciphertext is a version, a nonce and a tag, around as many bytes as the value has, all in base64.
	// Pulumi Cloud adds somewhat more than a passphrase does.
	const overhead = 64
	sizes := map[string]int{}
	for key, value := range values {
		ciphertexts, _ := value.SecureValues(config.NopDecrypter) // The loader has read the same values.
		for _, ciphertext := range ciphertexts {
			sizes[key.String()] += max(len(ciphertext)*3/4-overhead, 0)
		}
	}
	return sizes
}
