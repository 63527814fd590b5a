package outputs

import (
	"encoding/json"
	"errors"
	"fmt"
)

// The errors of Parse that a caller may want to tell apart.
var (
	ErrNoSchema    = errors.New("the stack has no schemaVersion output: it is not a Keelson stack, or no `pulumi up` has finished there")
	ErrNewerSchema = errors.New("a newer Keelson has written the stack's outputs")
)

// hidden is what Pulumi prints for a secret without --show-secrets.
const hidden = "[secret]"

// Parse reads what `pulumi stack output --json` prints. Without --show-secrets, the secret fields are empty.
// Outputs that this release does not know are ignored.
func Parse(text []byte) (Outputs, error) {
	// A newer schema may have changed any other field's type.
	var head struct {
		SchemaVersion int `json:"schemaVersion"`
	}
	if err := json.Unmarshal(text, &head); err != nil {
		return Outputs{}, fmt.Errorf("this is not what `pulumi stack output --json` prints: %w", err)
	}
	switch {
	case head.SchemaVersion < 1:
		return Outputs{}, ErrNoSchema
	case head.SchemaVersion > SchemaVersion:
		return Outputs{}, fmt.Errorf("%w: their schema is version %d and this program reads version %d; update it",
			ErrNewerSchema, head.SchemaVersion, SchemaVersion)
	}

	var all struct {
		Outputs
		// Without --show-secrets, Pulumi prints a text in place of this list.
		FormerServerTokens secretList `json:"formerServerTokens"`
	}
	if err := json.Unmarshal(text, &all); err != nil {
		return Outputs{}, fmt.Errorf("the stack's outputs do not fit schema version %d: %w", SchemaVersion, err)
	}
	out := all.Outputs
	out.FormerServerTokens = all.FormerServerTokens
	for _, secret := range []*string{&out.Kubeconfig, &out.PrivateKubeconfig, &out.ServerToken, &out.AgentToken, &out.SSHPrivateKey, &out.AppliedSettings} {
		if *secret == hidden {
			*secret = ""
		}
	}
	return out, nil
}

// secretList is a list that stays nil where Pulumi hides it.
type secretList []string

func (l *secretList) UnmarshalJSON(text []byte) error {
	if string(text) == `"`+hidden+`"` {
		return nil
	}
	return json.Unmarshal(text, (*[]string)(l))
}
