package metrics

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lbreg/lbreg/test/sandbox/check"
)

const (
	alertsFile    = "../../../deploy/monitoring/alerts.yaml"
	dashboardFile = "../../../deploy/monitoring/dashboard.json"
	runbookFile   = "../../../docs/runbook.md"
	alertTests    = "testdata/alerts_test.yaml"
)

// find returns what the pattern's group matches in a file, which must be something.
func find(t *testing.T, path, pattern string) sets.Set[string] {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	found := sets.New[string]()
	for _, match := range regexp.MustCompile(pattern).FindAllSubmatch(data, -1) {
		found.Insert(string(match[1]))
	}
	if found.Len() == 0 {
		t.Fatalf("%s has nothing like %s", path, pattern)
	}
	return found
}

func TestShippedFilesNameRealMetrics(t *testing.T) {
	registry := New("test", time.Minute)
	registry.MustRegister(Queues{}, NewHistory(), NewPeers(nil), Activators{})
	descriptions := make(chan *prometheus.Desc, 1000)
	registry.Describe(descriptions)
	close(descriptions)
	exported := sets.New[string]()
	for description := range descriptions {
		if name := regexp.MustCompile(`lbreg_\w+`).FindString(description.String()); name != "" {
			exported.Insert(name)
		}
	}

	const metric = `\b(lbreg_\w+?)(?:_bucket)?\b`
	for _, path := range []string{alertsFile, dashboardFile, runbookFile} {
		if unknown := find(t, path, metric).Difference(exported); unknown.Len() > 0 {
			t.Errorf("%s names metrics that do not exist: %v", path, sets.List(unknown))
		}
	}
	if missing := exported.Difference(find(t, runbookFile, metric)); missing.Len() > 0 {
		t.Errorf("the runbook does not list %v", sets.List(missing))
	}
}

func TestDashboardShowsOneCluster(t *testing.T) {
	for query := range find(t, dashboardFile, `"expr": "(.*)"`) {
		if strings.Count(query, "lbreg_") != strings.Count(query, `{cluster=\"$cluster\"`) {
			t.Errorf("this mixes clusters: %s", query)
		}
	}
}

func TestEachAlertHasATestAndARunbookEntry(t *testing.T) {
	alerts := find(t, alertsFile, `- alert: (\w+)`)
	if entries := find(t, runbookFile, `(?m)^### (Lbreg\w+)$`); !entries.Equal(alerts) {
		t.Errorf("the runbook and the alerts differ in %v", sets.List(entries.SymmetricDifference(alerts)))
	}
	if untested := alerts.Difference(find(t, alertTests, `- alertname: (\w+)`)); untested.Len() > 0 {
		t.Errorf("no test sees these fire: %v", sets.List(untested))
	}
	links := find(t, alertsFile, `runbook\.md#(\w+)`)
	for alert := range alerts {
		if !links.Has(strings.ToLower(alert)) {
			t.Errorf("%s does not link to its entry", alert)
		}
	}
}

func TestAlertsFireWhenTheyShould(t *testing.T) {
	promtool := check.Program(t, "promtool", "prometheus")
	find(t, alertsFile, `(groups):`) // so that go test's cache knows of the file
	for _, args := range [][]string{{"check", "rules", alertsFile}, {"test", "rules", alertTests}} {
		if output, err := exec.Command(promtool, args...).CombinedOutput(); err != nil {
			t.Errorf("promtool %s: %v\n%s", args[0], err, output)
		}
	}
}
