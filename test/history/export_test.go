package history_test

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/cli"
	"github.com/lbreg/lbreg/test/sandbox/check"
)

func readFirstExport(t testing.TB) string {
	content, err := os.ReadFile(firstExport)
	check.NoError(t, err)
	return string(content)
}

func TestAnExportIsCloudEventsWithEachInputOnce(t *testing.T) {
	t.Parallel()
	seen := map[string]bool{}
	for line := range strings.Lines(source("--file="+firstExport).expect(t, 0, "events -o json", bus.InputStored)) {
		e, err := bus.Decode([]byte(line))
		check.NoError(t, err)
		if seen[e.ID()] {
			t.Errorf("%s %s is there twice", e.Type(), e.ID())
		}
		seen[e.ID()] = true
	}
}

func TestAResavedExportReadsTheSame(t *testing.T) {
	t.Parallel()
	export := readFirstExport(t)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(export)
	check.NoError(t, err)
	for name, content := range map[string]string{
		"CRLF and a BOM":   "\uFEFF" + strings.ReplaceAll(export, "\n", "\r\n"),
		"blank lines":      "\n" + strings.ReplaceAll(export, "\n", " \n\n\t"),
		"notes":            "# The outage of Sunday\n" + strings.Replace(export, "\n", "\n// See below\n", 3),
		"no final newline": strings.TrimSpace(export),
		"PowerShell":       utf16,
	} {
		for _, command := range []string{"events", "replay", "why worker-2", "timeline -o -"} {
			got, want := exportOf(t, content).expect(t, 0, command), exportOf(t, export).expect(t, 0, command)
			if got != want {
				t.Errorf("%s: %s gives:\n%s\nwant:\n%s", name, command, got, want)
			}
		}
	}
}

func TestABadExportIsRefusedWithItsLine(t *testing.T) {
	t.Parallel()
	export := readFirstExport(t)
	lines := slices.Collect(strings.Lines(export))
	join := func(parts ...[]string) string { return strings.Join(slices.Concat(parts...), "") }
	edited := func(from, to string) string { return strings.Replace(export, from, to, 1) }
	const foreign = `{"specversion":"1.0","id":"1","source":"/x","type":"com.example.x"}`
	deep, many := strings.Repeat(`{"a":`, 20_000)+"1"+strings.Repeat("}", 20_000), strings.Repeat("{},", 200_000)
	for name, c := range map[string]struct{ content, says string }{
		"empty":              {"", "is empty"},
		"cut between lines":  {join(lines[:12]), "line 12: the file is cut off"},
		"cut within a line":  {join(lines[:4]) + lines[4][:230], "line 5: .*cut off"},
		"reordered":          {join(lines[:2], lines[3:4], lines[2:3], lines[4:]), "line 3: .*moved"},
		"a line deleted":     {join(lines[:6], lines[7:]), "line 7: .*deleted"},
		"the head cut":       {join(lines[3:]), "line 1: .*deleted"},
		"two exports":        {export + export, "line \\d+: the export has ended"},
		"a foreign event":    {foreign, "line 1: it is not a line of an lbreg export"},
		"a manifest":         {"\napiVersion: v1\nkind: Node\n", "line 2: it is not a line of an lbreg export"},
		"a later version":    {edited(`"version":1`, `"version":2`), "line 1: the export has version 2"},
		"a line without end": {lines[0] + strings.Repeat("x", 9<<20), "line 2: it is longer than 8 MiB"},
		"deep nesting":       {lines[0] + deep, "line 2: .*max depth"},
		"too many values":    {edited(`"changes":[`, `"changes":[`+many), "more than 100000 values"},
		"damaged data":       {edited(`"changes":[`, `"changes":[7,`), `line \d+: the write.decided event is damaged`},
	} {
		t.Run(name, func(t *testing.T) {
			file := exportOf(t, c.content)
			file.expect(t, 2, "replay", c.says)
			for _, command := range []string{"events", "why worker-1", "timeline -o -"} {
				file.expect(t, 1, command, c.says)
			}
		})
	}
}

func TestAnInputThatRepeatsAPartIsRefused(t *testing.T) {
	t.Parallel()
	export := readFirstExport(t)
	// Each shard gets a thousand more nodes, and each input names its shard a thousand times.
	const node = `{"name":"worker-`
	export = strings.ReplaceAll(export, `"data":[`+node, `"data":[`+strings.Repeat("{},", 1000)+node)
	export = regexp.MustCompile(`"nodes":\[("\w+")`).ReplaceAllString(export, `"nodes":[$1`+strings.Repeat(",$1", 1000))
	exportOf(t, export).expect(t, 2, "replay", "its input has more than 200000 items")
}

func TestReplayNoticesADecisionThatThePlannerWouldNotMake(t *testing.T) {
	t.Parallel()
	edited := strings.Replace(readFirstExport(t), `"action":"Drain"`, `"action":"Remove"`, 1)
	exportOf(t, edited).expect(t, 1, "replay", "- would not remove worker-2", `\+ would drain worker-2`, " 1 different")
}

func TestJSONLinesEscapeHiddenCharacters(t *testing.T) {
	t.Parallel()
	const taint = "a\u009b\u202eb"
	w := newWorld(t, bus.Storage{}, 2)
	w.registrar.Spec.Drain.Taints = []string{taint}
	w.sync()
	w.edit("worker-0", func(n *event.Node) { n.Taints = []string{taint} })
	w.sync()

	export := w.expect(t, 0, "events -o json", `a\\u009b\\u202eb`)
	lacks(t, export+w.expect(t, 0, "replay -o json", `a\\u009b\\u202eb`), "\u009b", "\u202e")
	// The escapes change the bytes of an input, which must still be found by its hash and mean the same.
	again := exportOf(t, export).expect(t, 0, "events -o json")
	exportOf(t, again).expect(t, 0, "replay", "drain worker-0", "2 the same, 0 different, 0 unknown")
}

func FuzzExport(f *testing.F) {
	export := readFirstExport(f)
	first := strings.Index(export, event.WriteConfirmed)
	f.Add(export)
	f.Add(export[:first+strings.IndexByte(export[first:], '\n')+1])
	f.Fuzz(func(t *testing.T, content string) {
		for _, command := range []string{
			"events", "events -o json", "replay", "why worker-2", "why 10.0.0.9", "timeline -o -",
		} {
			var output strings.Builder
			cli.Main(t.Context(), strings.Fields(command+" --file -"), strings.NewReader(content), &output, &output)
			lacks(t, output.String(), "\x1b", "\x00")
		}
	})
}
