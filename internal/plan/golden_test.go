package plan_test

import (
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/plan"
	"github.com/lbreg/lbreg/internal/snapshot"
)

var (
	update       = flag.Bool("update", false, "rewrite the golden plans")
	goldenFolder = flag.String("golden", "testdata", "the folder of the golden inputs and plans")
)

// goldenInput is one call of the planner, recorded from a test in this package.
type goldenInput struct {
	Name  string
	Input plan.Input
	Head  snapshot.Head
	Nodes []*event.Node
}

// TestGoldenPlans shows every decision that a change to the planner alters.
// After an intended change, run it with -update and review the diff.
func TestGoldenPlans(t *testing.T) {
	var got []string
	for _, c := range readGoldenInputs(t) {
		c.Input.Cluster = &snapshot.Snapshot{Head: c.Head, Nodes: c.Nodes}
		got = append(got, c.Name+": "+describePlan(t, plan.Make(&c.Input)))
	}
	path := *goldenFolder + "/plans.txt"
	if *update {
		if err := os.WriteFile(path, []byte(strings.Join(got, "\n")+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	file, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	want := strings.Split(strings.TrimSpace(string(file)), "\n")
	if len(got) != len(want) {
		t.Fatalf("there are %d inputs and %d plans", len(got), len(want))
	}
	for i := range got {
		equal(t, "plan", got[i], want[i])
	}
}

func readGoldenInputs(t *testing.T) []goldenInput {
	file, err := os.Open(*goldenFolder + "/inputs.jsonl.gz")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		t.Fatal(err)
	}
	var inputs []goldenInput
	for decoder := json.NewDecoder(unzipped); decoder.More(); {
		var c goldenInput
		if err := decoder.Decode(&c); err != nil {
			t.Fatal(err)
		}
		inputs = append(inputs, c)
	}
	return inputs
}

// describePlan leaves out messages, so that rewording one changes nothing.
// The hash covers the rest of the plan, the next ledger record included.
func describePlan(t *testing.T, p plan.Plan) string {
	var words []string
	for _, set := range p.Sets {
		for i, c := range set.Changes {
			words = append(words, fmt.Sprintf("%s:%s:%s", c.Action, cmp.Or(c.Node, c.Address), c.Reason))
			set.Changes[i].Message, set.Changes[i].Taint = "", ""
		}
		for _, note := range set.Held {
			words = append(words, fmt.Sprintf("Hold:%s:%s", cmp.Or(note.Node, note.Address), note.Reason))
		}
		for _, notes := range [][]plan.Note{set.Kept, set.Held, set.Skipped} {
			for i := range notes {
				notes[i].Message = ""
			}
		}
	}
	for i, notice := range p.Record.Notices {
		words = append(words, fmt.Sprintf("%s/%s", notice.Severity, notice.Reason))
		p.Record.Notices[i].Message = ""
	}
	hash := sha256.New()
	encoder := json.NewEncoder(hash)
	if err := cmp.Or(encoder.Encode(p.Sets), encoder.Encode(p.Record), encoder.Encode(p.HookRequest)); err != nil {
		t.Fatal(err)
	}
	return fmt.Sprintf("%s recheck=%s #%.4x", strings.Join(words, " "), p.RecheckIn, hash.Sum(nil))
}
