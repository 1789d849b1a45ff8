package cli_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lbreg/lbreg/internal/cli"
	"github.com/lbreg/lbreg/test/sandbox/check"
)

// numbered repeats a format, which is given a number and the number before it.
func numbered(count int, format string) string {
	var out strings.Builder
	for i := range count {
		fmt.Fprintf(&out, format, i+1, i)
	}
	return out.String()
}

// expectRefusal runs a command whose last argument is a file, and requires one short line of output.
func expectRefusal(t *testing.T, command, content, says string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	check.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	var output strings.Builder
	code := cli.Main(t.Context(), append(strings.Fields(command), path), nil, &output, &output)
	got := output.String()
	if code == 0 || strings.Count(got, "\n") != 1 || len(got) > 1300 || !strings.Contains(got, says) {
		t.Errorf("lbreg %s: got exit code %d, want a short line with %q:\n%.2000s", command, code, says, got)
	}
}

func TestAFilePastALimitIsRefusedInOneLine(t *testing.T) {
	t.Parallel()
	repeat := strings.Repeat
	long, uses := repeat("1", 100_000), "\nb: ["+repeat("*a,", 3000)+"]"
	for name, c := range map[string]struct{ content, says string }{
		"an aliased string":  {"a: &a x" + long + uses, "aliases expand"},
		"an aliased number":  {"a: &a " + long + uses, "aliases expand"},
		"aliased binary":     {"a: &a !!binary " + long + uses, "aliases expand"},
		"an aliased key":     {"a: &a x" + long + "\nb: [" + repeat("{*a : 1},", 3000) + "]", "aliases expand"},
		"aliases of aliases": {"a0: &a0 []\n" + numbered(60, "a%[1]d: &a%[1]d [*a%[2]d, *a%[2]d]\n"), "values"},
		"merges of merges":   {"a0: &a0 {}\n" + numbered(40, "a%[1]d: &a%[1]d {<<: [*a%[2]d, *a%[2]d]}\n"), "values"},
		"a chain of aliases": {"a0: &a0 []\n" + numbered(200, "a%[1]d: &a%[1]d [*a%[2]d]\n"), "nested"},
		"an alias in itself": {"a: &a [*a]", "nested"},
		"a long tag prefix":  {"%TAG !e! " + long + "\n---\n[" + repeat("!e!a b,", 3000) + "]", "%TAG"},
		"deep flow":          {repeat("{a: ", 9000) + repeat("}", 9000), "nested"},
		"deep block":         {repeat("- ", 9000) + "a", "nested"},
		"deep JSON":          {repeat(`{"a":`, 9000) + "1" + repeat("}", 9000), "nested"},
		"many documents":     {repeat("---\n", 20_000), "documents"},
		"a long value":       {repeat("1", 3<<20), "a value is larger"},
		"too large":          {repeat("a", 9<<20), "larger than 8 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			for _, command := range []string{"plan -f", "replay --with", "wait pod/a --rules", "status --kubeconfig"} {
				expectRefusal(t, command, c.content, c.says)
			}
		})
	}
	expectRefusal(t, "plan -f", "["+repeat("a,", 4<<20-2)+"]", "separators")
}

func TestAListOfErrorsIsCutShort(t *testing.T) {
	t.Parallel()
	const registrar = "apiVersion: nodes.peppy-ratio.dev/v1alpha1\nkind: LBRegistrar\nmetadata: {name: web}\nspec:\n"
	long, unknown := strings.Repeat("x", 100_000), numbered(3000, "  f%d: %d\n")
	for content, says := range map[string]string{
		registrar + unknown: "and more",
		registrar + "  hooks:\n" + numbered(3000, "  - {name: h%d, type: t%d}\n"): "and more",
		registrar + strings.Repeat("  port: 80\n", 3000):                          `line 6: key "port" already set`,
		registrar + "  ownership: " + long:                                        "give Shared or Exclusive",
		registrar + "  drain: {timeout: " + long + "}":                            "give a duration",
		"a: *" + long: "unknown anchor",
	} {
		expectRefusal(t, "plan -f", content, says)
	}
	const rule = "rules:\n- kind: Pod\n"
	for content, says := range map[string]string{
		rule + unknown:                                       "and more",
		rule + "  jsonPath: '{." + long + "}'":               "longer than",
		rule + "  ready: [" + long + ", 1]":                  "put each in quotes",
		rule + "  ready:\n" + numbered(3000, "  - v%d-%d\n"): "more than 100 values",
	} {
		expectRefusal(t, "wait pod/a --rules", content, says)
	}
}

func TestANumberForADurationFlagGetsAHint(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"wait pod/a --timeout", "drain a --timeout", "wait pod/a --no-activity-timeout"} {
		var output strings.Builder
		cli.Main(t.Context(), append(strings.Fields(command), "90"), nil, &output, &output)
		if !strings.Contains(output.String(), `timeout is "90": give a duration with a unit, such as 90s`) {
			t.Errorf("lbreg %s 90: %s", command, &output)
		}
	}
}
