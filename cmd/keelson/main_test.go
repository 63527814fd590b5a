package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func keelson(t *testing.T, stdin string, args ...string) (status int, stdout, stderr string) {
	t.Helper()
	var out, errs strings.Builder
	status = run(t.Context(), args, strings.NewReader(stdin), &out, &errs)
	return status, out.String(), errs.String()
}

func TestEveryCommandsHelpHasAnExampleOfIt(t *testing.T) {
	for _, cmd := range newRootCommand().Commands() {
		status, help, _ := keelson(t, "", cmd.Name(), "--help")
		require.Zero(t, status)
		require.Regexp(t, `(?s)Examples:\n.*keelson `+cmd.Name()+`.*Flags:`, help)
	}
}

func TestVersion(t *testing.T) {
	t.Cleanup(func() { version = "" })
	for linked, wanted := range map[string]string{"v1.2.3": "keelson version v1.2.3\n", "": "keelson version (devel)\n"} {
		version = linked
		for _, arg := range []string{"version", "--version"} {
			status, printed, _ := keelson(t, "", arg)
			require.Zero(t, status)
			require.Equal(t, wanted, printed)
		}
	}
}

func TestCompletion(t *testing.T) {
	for _, shell := range []string{"bash", "zsh", "fish"} {
		_, printed, _ := keelson(t, "", "completion", shell)
		require.Contains(t, printed, "__complete", shell)
	}
	_, printed, _ := keelson(t, "", "__complete", "verify", "--cwd", "../..", "--stack", "")
	require.Contains(t, strings.Fields(printed), "dev")
}

func TestOnlyAMisuseLeadsToTheHelp(t *testing.T) {
	for line, message := range map[string]string{
		"check":                     "give one stack file, as in: keelson check Pulumi.prod.yaml",
		"graph a b":                 "give one stack file, as in: keelson graph Pulumi.prod.yaml",
		"inventory --list --host=a": "[host list] were all set",
		"verify --jsn":              "unknown flag: --jsn",
		"verify prod":               `verify takes no argument, but got "prod"; to choose a stack, use --stack`,
		"ssh":                       "give the name of a node; `keelson inventory` lists them",
	} {
		args := strings.Fields(line)
		status, _, stderr := keelson(t, "", args...)
		require.Equal(t, 1, status)
		require.Contains(t, stderr, message+"\nSee `keelson "+args[0]+" --help`.")
	}
	status, _, stderr := keelson(t, "", "graph", "missing.yaml")
	require.Equal(t, 1, status)
	require.Contains(t, stderr, "missing.yaml")
	require.NotContains(t, stderr, "--help")
}

func TestAMissingPulumiIsNamed(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	status, _, stderr := keelson(t, "", "kubeconfig")
	require.Equal(t, 1, status)
	require.Contains(t, stderr, "pulumi is not on PATH")
}

func TestCheckListsTheNodes(t *testing.T) {
	status, stdout, _ := keelson(t, "", "check", "../../examples/existing-ha.yaml")
	require.Zero(t, status)
	require.Regexp(t, `server-3 +server +existing +192.168.50.13`, stdout)
}

func TestReportsExitStatus(t *testing.T) {
	const loss = `"steps": [{"op": "delete", "urn": "urn:pulumi:prod::keelson::oci:Core/volume:Volume::a.data"}]`
	for preview, wanted := range map[string]int{
		`{"changeSummary": {"same": 1}}`:                 0,
		`{"changeSummary": {"delete": 1}, ` + loss + `}`: 3,
		`{` + loss + `}`:                                 1,
		``:                                               1,
	} {
		status, stdout, _ := keelson(t, preview, "report")
		require.Equal(t, wanted, status, preview)
		require.Contains(t, stdout, "### Stack")
	}
}

func TestSettingsThatPulumiCannotPassOnAreRefused(t *testing.T) {
	text, err := os.ReadFile("../../examples/existing-ha.yaml")
	require.NoError(t, err)
	file := filepath.Join(t.TempDir(), "Pulumi.test.yaml")
	require.NoError(t, os.WriteFile(file, fmt.Appendf(text, "    values: {a: %s}\n", strings.Repeat("x", 138_000)), 0o600))
	status, _, stderr := keelson(t, "", "check", file)
	require.Equal(t, 1, status)
	require.Contains(t, stderr, "argocd.valuesFile")
}

func TestCheckRefusesNoPodsUnlessArgoCDRuns(t *testing.T) {
	for _, name := range []string{"no-cni.yaml", "all-tainted.yaml"} {
		for outputs, wanted := range map[string]int{"exit 1": 1, `echo '{"schemaVersion": 1}'`: 1, `echo '{"schemaVersion": 1, "argocd": {}}'`: 0} {
			dir := t.TempDir()
			require.NoError(t, os.WriteFile(filepath.Join(dir, "pulumi"), []byte("#!/bin/sh\n"+outputs), 0o700))
			t.Setenv("PATH", dir)
			status, _, stderr := keelson(t, "", "check", "../../stacks/config/testdata/"+name)
			require.Equal(t, wanted, status, stderr)
			require.Contains(t, stderr, "would get no pod")
		}
	}
}
