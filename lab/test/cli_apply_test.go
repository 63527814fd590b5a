//go:build lab

package test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// runner runs the workflows' scripts with the real gh and keelson. Stubs in its folder come first on PATH.
type runner struct {
	t *testing.T
	*repository
}

func (r runner) write(name, text string) {
	require.NoError(r.t, os.WriteFile(filepath.Join(r.dir, name), []byte(text), 0o700))
}

func (r runner) run(script string, variables ...string) (string, error) {
	bin, err := filepath.Abs("../../bin")
	require.NoError(r.t, err)
	words := r.job(r.t, script, variables...)
	command := exec.CommandContext(r.t.Context(), words[0], words[1:]...)
	command.Dir, command.Env = r.dir, []string{"PATH=" + r.dir + ":" + bin + ":" + os.Getenv("PATH"), "HOME=" + r.dir}
	printed, err := command.Output()
	assert.NotContains(r.t, string(printed), "canary")
	return string(printed), err
}

func (r runner) must(script string, variables ...string) string {
	r.t.Helper()
	printed, err := r.run(script, variables...)
	require.NoError(r.t, err, printed)
	return printed
}

func (r runner) refuses(why, script string, variables ...string) {
	r.t.Helper()
	printed, err := r.run(script, variables...)
	require.Error(r.t, err, printed)
	require.Regexp(r.t, "(?m)^::error::.*"+why, printed)
	require.Empty(r.t, r.read(r.t, "outputs"))
}

// stubPulumi prints a stack's file as its preview. An update logs its call, and prints a line that looks like a workflow command.
const stubPulumi = `#!/bin/bash
stack=${*: -1}
[[ $1 == up ]] || exec cat "${stack##*[=/]}.json"
echo "${stack#*=} ${GH_TOKEN:-} $(ssh-add -l 2>/dev/null | grep -c ED25519)" >>updates
echo '::add-mask::from a host'
`

func oneStep(op, kind string) string {
	return fmt.Sprintf(`{"changeSummary": {}, "steps": [{"op": %q, "urn": "urn:pulumi:prod::keelson::keelson:oci:Fleet$%s::oci-0214.web"}]}`, op, kind)
}

func TestWorkflowAppliesOnlyWhatHasPassedTheGate(t *testing.T) {
	takeLane(t)
	const address, both = "oci:Core/publicIp:PublicIp", "STACKS=dev\n acme/prod"
	r := runner{t, newRepository(t, "prod")}
	r.write("pulumi", stubPulumi)
	r.write("updates", "")
	r.write("dev.json", oneStep("same", address))
	r.write("prod.json", oneStep("update", address))

	r.refuses("has an invalid name", "plan.sh", `STACKS=prod "},{`)
	r.refuses("dev needs an environment called dev with required reviewers", "plan.sh", both)
	r.answer("environments/dev", `{"protection_rules": []}`) // GitHub's default for an environment that it creates by itself.
	r.refuses("dev needs an environment", "plan.sh", both)
	r.must("plan.sh", both, "UNATTENDED_STACKS=dev")
	planned := r.planned(t)
	require.Len(t, planned, 1, "a stack without changes needs no approval")
	assert.Equal(t, []string{"acme/prod", "prod"}, []string{planned[0].Stack, planned[0].Environment})
	assert.Contains(t, r.read(t, "summary"), "The reserved IP of the balancer `web` changes")

	r.write("prod.json", oneStep("delete", address))
	r.refuses("has a different preview than the one that was approved", "apply.sh", planned[0].variables()...)
	r.refuses("loses data or a public address", "plan.sh", "STACKS=prod")
	const labelled = `[{"number": 7, "merged_at": "2030-01-01T00:00:00Z", "merge_commit_sha": %q, "labels": [{"name": "allow-data-loss"}]}]`
	r.answer("commits/merged/pulls", fmt.Sprintf(labelled, "another"))
	r.refuses("loses data or a public address", "plan.sh", "STACKS=prod")
	r.must("plan.sh", "STACKS=prod", "ALLOW_LOSS=true")
	r.answer("commits/merged/pulls", fmt.Sprintf(labelled, "merged"))
	r.must("plan.sh", "STACKS=prod")
	approved := r.planned(t)[0].variables()

	r.refuses("the branch has a newer commit", "plan.sh", "STACKS=prod", "GITHUB_SHA=older")
	r.refuses("the branch has a newer commit", "apply.sh", append(approved, "GITHUB_SHA=older")...)
	r.answer("actions/runs/2/jobs", `{"jobs": [{"id": 1, "conclusion": "failure"}]}`)
	r.refuses("another stack's update has failed", "apply.sh", append(approved, "GITHUB_RUN_ID=2")...)
	r.refuses("is no private key", "apply.sh", append(approved, "SSH_PRIVATE_KEY=canary")...)
	require.Empty(t, r.read(t, "updates"))
	printed := r.must("apply.sh", append(approved, "SSH_PRIVATE_KEY="+freshPrivateKey(t))...)
	assert.Equal(t, "prod  1\n", r.read(t, "updates"), "one update, with the key in an agent and without GitHub's token")
	assert.Regexp(t, `::stop-commands::keelson-\d+\n::add-mask::from a host\n+::keelson-\d+::\n$`, printed)

	r.write("prod.json", "")
	r.refuses("A preview failed", "plan.sh", "STACKS=prod", "ALLOW_LOSS=true")
	r.refuses("The preview failed", "apply.sh", "STACK=prod", "FINGERPRINT=none")
	assert.Equal(t, 1, strings.Count(r.read(t, "updates"), "\n"))
}

func TestWorkflowKeepsOneIssueForEachStack(t *testing.T) {
	takeLane(t)
	r := runner{t, newRepository(t)}
	r.open("visitor", "", "<!-- keelson-drift prod -->")
	r.open(actionsBot, "", "<!-- keelson-drift prod-2 -->")
	finds := func(status int, report string) {
		r.write("keelson", fmt.Sprintf("#!/bin/sh\nprintf '%s'\nexit %d", report, status))
	}
	states := func() (all []string) {
		for _, i := range r.issues[2:] {
			all = append(all, fmt.Sprint(i.State, " ", len(i.comments)))
		}
		return all
	}
	finds(0, "Nothing")
	r.must("drift.sh", "STACKS=prod")
	require.Empty(t, states())

	for _, age := range []string{"a day", "two days $(id) @file"} {
		finds(3, `<!-- one -->\n`+age)
		r.must("drift.sh", "STACKS=prod")
		require.Equal(t, []string{"open 0"}, states())
		assert.Contains(t, r.issues[2].Body, age)
		assert.Contains(t, r.read(t, "summary"), age)
	}
	assert.Equal(t, "The stack prod has drifted", r.issues[2].Title)

	r.open(actionsBot, "", r.issues[2].Body)
	finds(1, "")
	r.refuses("could not be checked", "drift.sh", "STACKS=prod")
	require.Equal(t, []string{"open 1", "closed 1"}, states(), "a check that has failed is news, and the duplicate goes")
	assert.Contains(t, r.issues[2].Body, "ended without a report")

	finds(0, "Nothing")
	r.answer("actions/workflows/apply.yml/runs", `{"total_count": 1}`)
	assert.Contains(t, r.must("drift.sh", "STACKS=prod"), "An update is running")
	require.Equal(t, []string{"open 1", "closed 1"}, states())
	r.answer("actions/workflows/apply.yml/runs", "")
	r.must("drift.sh", "STACKS=prod")
	require.Equal(t, []string{"closed 2", "closed 1"}, states())
	assert.Equal(t, []string{"open", "open"}, []string{r.issues[0].State, r.issues[1].State})
}
