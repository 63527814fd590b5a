//go:build lab

package test

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	model "github.com/keelson/keelson/lab/internal/edits"
)

var updateLog = flag.String("edits.log", "", "append a line for each checked update to this file, which unlike the test's output is not buffered")

// updateResult is how a `pulumi up` has ended.
type updateResult struct {
	printed   string
	exit      int
	wasKilled bool
}

// run makes an update, and ends the test if that has broken a rule.
func (c *editedCluster) run(step model.Step) updateResult {
	c.t.Helper()
	for _, action := range step.Before {
		c.act(action, step.File)
	}
	c.use(step.File)
	if c.bootsNoHost {
		c.must("open", c.save())
	} else {
		c.boot()
	}
	c.authorizeOwnKeys(step.File)
	c.setUpUpkeep(step)
	c.tokens.mayDiffer = c.tokens.mayDiffer || step.File.TokenGeneration != c.healthy.TokenGeneration
	if slices.ContainsFunc(step.Before, func(a model.Action) bool { return a.Verb == model.WithholdRelease }) {
		c.exec("rm", "-r", c.path("mirror", "k3s", step.File.Version.String()))
	}
	if step.Untouched == nil {
		c.forgetDeletedDisks(step.File)
	}

	began := time.Now()
	result := c.pulumiUp(step.Flags, step.KillAt)
	c.logUpdate(fmt.Sprintf("%s killed=%t exit=%d seconds=%.0f", step, result.wasKilled, result.exit, time.Since(began).Seconds()))
	if err := errors.Join(checkOutcome(step, result), c.checkAfter(step, result)); err != nil {
		c.failUpdate(step, result, err)
	}
	if result.wasKilled {
		c.exec("pulumi", "cancel", "--yes")
		c.exec("pulumi", "refresh", "--yes", "--skip-preview", "--clear-pending-creates")
	}
	if result.exit != 0 {
		for _, next := range step.Fallback {
			c.run(next)
		}
	}
	return result
}

var k3sStepStarts = regexp.MustCompile(` k3s-\S+-(prepare|drain|etcd-membership|stop-k3s|stage-tokens|revoke-tokens|patch|reboot|apply) (creating|updating)[a-z ]* \(0s\)| k3s-(restore|rotate-tokens|reconcile) (creating|updating)[a-z ]* \(0s\)`)

// pulumiUp runs an update. Shortly after step number killAt starts, it kills Pulumi's process group, as a CI runner does.
func (c *editedCluster) pulumiUp(flags []string, killAt int) (result updateResult) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), commandTimeout)
	defer cancel()
	const script = `echo $$ >../pulumi.pid; exec pulumi up --yes --skip-preview "$@" 2>&1`
	command := c.command(ctx, append([]string{"exec", "--", "setsid", "-w", "sh", "-c", script, "sh"}, flags...)...)
	output, err := command.StdoutPipe()
	require.NoError(c.t, err)
	require.NoError(c.t, command.Start())
	var printed strings.Builder
	lines, started := bufio.NewScanner(output), 0
	lines.Buffer(nil, 16<<20)
	for lines.Scan() {
		fmt.Fprintln(&printed, lines.Text())
		if !k3sStepStarts.MatchString(lines.Text()) {
			continue
		}
		started++
		if started == killAt {
			time.Sleep(500 * time.Millisecond)
			_, err := c.tryExec("bash", "-c", `kill -KILL -- "-$(cat ../pulumi.pid)"`)
			result.wasKilled = err == nil
		}
	}
	// The exit code says how it has ended.
	_ = command.Wait()
	require.NoError(c.t, errors.Join(lines.Err(), ctx.Err()), printed.String())
	result.printed, result.exit = printed.String(), command.ProcessState.ExitCode()
	return result
}

func checkOutcome(step model.Step, result updateResult) error {
	mustSucceed := step.Expect == model.Succeeds || step.KillAt > 0 && !result.wasKilled
	isExcused := slices.ContainsFunc(step.Unless, func(word string) bool { return strings.Contains(result.errors(), word) })
	switch {
	case result.exit == 0 && step.Expect == model.Fails:
		return errors.New("the update has exited 0, and must fail")
	case result.exit != 0 && mustSucceed && !isExcused:
		return errors.New("the update has failed, and must succeed")
	}
	return nil
}

// errors returns Pulumi's diagnostics, without the list of steps, which names every node.
func (r updateResult) errors() string {
	_, diagnostics, _ := strings.Cut(r.printed, "\nDiagnostics:")
	diagnostics, _, _ = strings.Cut(diagnostics, "\nOutputs:")
	return diagnostics
}

func (c *editedCluster) checkAfter(step model.Step, result updateResult) error {
	switch {
	case result.exit == 0:
		hosts, err := c.checkEquals(step.File)
		if err != nil {
			return fmt.Errorf("after exit 0: %w", err)
		}
		recovery := errors.Join(c.checkTokens(step.File, hosts), c.checkSnapshotTaken(step, result))
		c.recordHealthy(step.File, hosts)
		return errors.Join(recovery, c.checkUpkeep(step.File), c.checkStack(step.File))
	case step.Untouched != nil:
		_, err := c.checkEquals(*step.Untouched)
		return err
	}
	// There is no quorum to keep until an update has made a cluster.
	return c.checkSurvival(step.MayLoseQuorum || len(c.objects) == 0)
}

func (c *editedCluster) logUpdate(description string) {
	c.t.Helper()
	line := fmt.Sprintf("%s step=%d %s", c.t.Name(), len(c.history)+1, description)
	c.history = append(c.history, line)
	c.t.Log(line)
	c.appendToLog(line)
}

func (c *editedCluster) appendToLog(line string) {
	c.t.Helper()
	if *updateLog == "" {
		return
	}
	file, err := os.OpenFile(*updateLog, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	require.NoError(c.t, err)
	_, err = fmt.Fprintln(file, line)
	require.NoError(c.t, errors.Join(err, file.Close()))
}

func (c *editedCluster) failUpdate(step model.Step, result updateResult, broken error) {
	c.t.Helper()
	const tailLines = 60
	beforeOutputs, _, _ := strings.Cut(result.printed, "\nOutputs:")
	lines := slices.Collect(strings.Lines(beforeOutputs))
	file, err := step.File.YAML()
	require.NoError(c.t, err)
	report := fmt.Sprintf("%s has broken a rule:\n%v\n\nIts updates:\n%s\n\nThe last file:\n%s\nThe end of Pulumi's output:\n%s",
		c.t.Name(), broken, strings.Join(c.history, "\n"), file, strings.Join(lines[max(0, len(lines)-tailLines):], ""))
	c.appendToLog(report)
	c.t.Fatal(report)
}
