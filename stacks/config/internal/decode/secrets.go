package decode

import (
	"reflect"
	"strings"
)

// EncryptedPlaceholder stands for a Pulumi secret in a file that is read offline, without the key.
const EncryptedPlaceholder = "\ue000encrypted"

// VerbatimTypes are the schema's two string types whose values are taken exactly as written, and never shown in a finding.
type VerbatimTypes struct {
	// Secret gets a warning if it is not encrypted. Text is free text, which may or may not be.
	Secret, Text reflect.Type
}

func (d *Decoder) decodeSecret(at Path, value any, target reflect.Value) {
	isDecoded := d.decodeVerbatim(at, value, target)
	if isDecoded && d.IsPlaintext(at) {
		d.Warn(at, "this credential is not encrypted; encrypt it with: pulumi config set --secret --path '%s'", at)
	}
}

func (d *Decoder) decodeText(at Path, value any, target reflect.Value) {
	isDecoded := d.decodeVerbatim(at, value, target)
	if !isDecoded {
		return
	}
	text := target.String()
	if strings.ContainsRune(text, 0) {
		d.Fault(at, "holds a NUL byte, which is not text; remove it, or name a file as source")
	}
	if text != "" && !d.IsPlaintext(at) {
		d.encryptedTexts[text] = true
	}
}

// decodeVerbatim neither trims a value nor shows it in a finding. It reports whether it has set the target.
func (d *Decoder) decodeVerbatim(at Path, value any, target reflect.Value) bool {
	if value == EncryptedPlaceholder {
		d.unknown[at] = true
		return false
	}
	text, ok := d.scalarText(at, value)
	if !ok {
		return false
	}
	if _, misread := d.misreading(at, value, text); misread {
		d.Fault(at, "YAML reads this as a number, date or boolean, which can change it; put it in quotes")
		return false
	}
	if isBinary(text) {
		d.Fault(at, binaryFault)
		return false
	}
	target.SetString(text)
	return true
}

// IsPlaintext reports whether a value is known not to be a Pulumi secret.
func (d *Decoder) IsPlaintext(at Path) bool {
	if position, inFile := d.positions[at]; inFile {
		return !position.encrypted
	}
	return d.plaintextSections[at.section()]
}

// EncryptedTexts returns each decoded value of the Text type that is a Pulumi secret, or may be one.
func (d *Decoder) EncryptedTexts() map[string]bool { return d.encryptedTexts }
