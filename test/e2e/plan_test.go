package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/cli/preview"
	. "github.com/lbreg/lbreg/test/e2e/scenario" //nolint:revive // these tests speak as the scenarios do
	"github.com/lbreg/lbreg/test/ocisim"
	"github.com/lbreg/lbreg/test/sandbox"
)

// draft writes a registrar to a file, and returns its path.
func draft(w *World, edits ...func(*Spec)) string {
	content, err := yaml.Marshal(w.NewRegistrar(Web, edits...))
	w.Must(err)
	path := filepath.Join(w.TempDir(), "registrar.yaml")
	w.Must(os.WriteFile(path, content, 0o600))
	return path
}

func TestPlanExplainsEveryBackendAndChangesNothing(t *testing.T) {
	w := suite.World(t)
	w.LB.Add(Web, ocisim.Backend{Address: IP(1), Port: Port}, ocisim.Backend{Address: IP(100), Port: 80})
	w.AddNode(1)
	w.AddNode(2)
	w.AddNode(3, sandbox.NotReady())
	file := draft(w)

	w.Contains(w.Lbreg("plan", "-f", file),
		"keep 10.0.0.1:30080 n1", "add 10.0.0.2:30080 n2 NodeJoined", "skip - n3 NodeNotReady",
		"ignore 10.0.0.100:80 - NotOurs", "1 to add")
	w.Contains(w.Lbreg("plan", "-f", draft(w, func(s *Spec) { s.Ownership = v1alpha1.Exclusive })),
		"hold 10.0.0.100:80", "1 held")

	for format, unmarshal := range map[string]func([]byte, any) error{
		"json": json.Unmarshal,
		"yaml": func(data []byte, into any) error { return yaml.UnmarshalStrict(data, into) },
	} {
		var reports []preview.Report
		w.Must(unmarshal([]byte(w.Lbreg("plan", "-f", file, "-o", format)), &reports))
		if changes := reports[0].Sets[0].Changes; len(changes) != 1 ||
			changes[0].String() != "add n2 (10.0.0.2:30080): NodeJoined" {
			t.Errorf("-o %s gave the changes %v", format, changes)
		}
	}
	if objects := w.Kubectl("get", "lbregistrars,nodecleans", "--output=name"); objects != "" ||
		w.LB.Count(ocisim.PutSet) > 0 {
		t.Errorf("it made %q and %d writes", objects, w.LB.Count(ocisim.PutSet))
	}
}

func TestPlanExitCodes(t *testing.T) {
	w := suite.World(t)
	w.Contains(fails(w, 1, "plan"), "no registrars", "-f FILE")
	w.Serve(2)
	w.Stop()
	w.Contains(w.Lbreg("plan", "--exit-code", "-f", draft(w)), "0 to add")

	w.DeleteNode(2)
	w.Contains(fails(w, 1, "plan", "--exit-code"), "remove 10.0.0.2:30080 n2 NodeGone")
	w.Contains(fails(w, 2, "plan", "--exit-code", "-f", draft(w, On(w.LB, "wbe"))), `no backend set "wbe"`)
	w.Contains(fails(w, 2, "plan", "--exit-code", "-f", "missing.yaml"), "missing.yaml: no such file")
	w.LB.Delete()
	w.Contains(fails(w, 2, "plan", "--exit-code"), "404")
}

func TestPlanReadsAFileAsWindowsSavesItFromStdin(t *testing.T) {
	w := suite.World(t)
	w.AddNode(1)
	file := draft(w)
	clean, err := os.ReadFile(file)
	w.Must(err)
	saved := strings.ReplaceAll("# für den Shop\n---\nkind: Namespace\napiVersion: v1\n---\n"+string(clean)+"---\n",
		"\n", "\r\n")
	saved, err = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(saved)
	w.Must(err)

	cmd := w.Rig.Command(w.Context(), "plan", "-f", "-")
	cmd.Stdin = strings.NewReader(saved)
	if got, want := w.Exec(cmd), (Result{Stdout: w.Lbreg("plan", "-f", file)}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
