package report

import (
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/keelson/keelson/cmd/keelson/internal/checklist"
)

const (
	emptyPreview = `{"changeSummary": {"same": 1}}`
	cleanRefresh = `{"resOutputsEvent": {"metadata": {"op": "same", "urn": "urn:pulumi:a::b::oci:Core/vcn:Vcn::net"}}}
{"summaryEvent": {"resourceChanges": {"same": 1}}}`
)

func driftOf(refresh, preview string, checks ...checklist.Result) *Drift {
	var d Drift
	d.AddRefresh([]byte(refresh), nil)
	d.AddPreview([]byte(preview), nil)
	d.AddChecks(checks, nil)
	return &d
}

func TestAStackThatHasNotDrifted(t *testing.T) {
	d := driftOf(cleanRefresh, `{"changeSummary": {}, "diagnostics": [{"severity": "warning", "message": "of the stack file"}]}`, checklist.Of("a", "b").OK(""))
	assert.False(t, d.Found())
	assert.Contains(t, d.Markdown(), "Nothing has drifted.")
}

func TestDriftNamesWhatDiffersAndShowsNoValue(t *testing.T) {
	text := driftOf(`{"resOutputsEvent": {"metadata": {"op": "update", "urn": "urn:pulumi:a::b::kubernetes:core/v1:Secret::@team", "detailedDiff": {"data.canary": {"diffKind": "update"}}, "new": {"inputs": {"data": "canary"}}}}}
{"resOutputsEvent": {"metadata": {"op": "delete", "urn": "urn:pulumi:a::b::oci:Core/vcn:Vcn::net"}}}
{"summaryEvent": {"resourceChanges": {"update": 2, "delete": 1}}}`,
		`{"changeSummary": {}, "steps": [{"op": "update", "urn": "urn:pulumi:a::b::pulumi:index:Stash::k3s-rollout"}]}`,
		checklist.Of("keys", "a").Warn("has ``` @team", "Delete it."), checklist.Of("files", "a").OK("fine")).Markdown()
	for _, line := range []string{
		"- The `Secret` `@team` differs in `data`\n", "- The `Vcn` `net` is gone\n", "- The engine counts 1 more\n", "would change resources: 1.",
		"````text\nSTATUS", "has ``` @team", "Delete it.\n````\n",
	} {
		assert.Contains(t, text, line)
	}
	assert.NotRegexp(t, "canary|fine|Nothing", text)
}

func TestWhatCouldNotBeCheckedIsNoPass(t *testing.T) {
	unverified := driftOf(cleanRefresh, emptyPreview)
	unverified.AddChecks(nil, errors.New("no outputs"))
	for wanted, d := range map[string]*Drift{
		"did not reach its end": driftOf("", emptyPreview),
		"failed:\nunreachable":  driftOf(`{"diagnosticEvent": {"severity": "error", "message": "unreachable"}}`+"\n"+cleanRefresh, emptyPreview),
		"The preview failed":    driftOf(cleanRefresh, ""),
		"no outputs":            unverified,
	} {
		assert.True(t, d.Failed() && d.Found(), wanted)
		assert.Contains(t, d.Markdown(), wanted)
	}
}

func TestTheFirstLineChangesOnlyWithTheFindings(t *testing.T) {
	firstLine := func(subject, detail string) string {
		line, _, _ := strings.Cut(driftOf(cleanRefresh, emptyPreview, checklist.Of("snapshot", subject).Fail(detail, "")).Markdown(), "\n")
		return line
	}
	assert.Equal(t, firstLine("a", "2 days"), firstLine("a", "3 days"))
	assert.NotEqual(t, firstLine("a", "2 days"), firstLine("b", "2 days"))
}

func TestFingerprints(t *testing.T) {
	of := func(steps string) string {
		return Fingerprint([]Stack{Read("", []byte(`{"changeSummary": {}, "steps": [`+steps+`]}`))})
	}
	const a, b = `"urn": "urn:pulumi:a::b::pulumi:index:Stash::a"`, `"urn": "urn:pulumi:a::b::pulumi:index:Stash::b"`
	assert.Equal(t, NoChange, of(`{"op": "same", `+a+`}, {"op": "read", `+b+`}`))
	assert.NotEqual(t, NoChange, of(`{"op": "same", `+a+`, "oldState": {"protect": true}}`))
	assert.Equal(t, of(`{"op": "update", `+a+`}, {"op": "create", `+b+`}`), of(`{"op": "create", `+b+`}, {"op": "update", `+a+`}`))
	assert.NotEqual(t, of(`{"op": "update", `+a+`}`), of(`{"op": "replace", `+a+`}`))
}
