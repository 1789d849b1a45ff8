package e2e

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/internal/ledger"
	. "github.com/lbreg/lbreg/test/e2e/scenario" //nolint:revive // these tests speak as the scenarios do
	"github.com/lbreg/lbreg/test/haproxytest"
	"github.com/lbreg/lbreg/test/ocisim"
	"github.com/lbreg/lbreg/test/sandbox"
)

// release is testdata/released-ledgers.json: registrars as the last release with status.ledger left them.
//
// In "web", n2 is draining and a write that adds n4 is in flight. "moving" has left
// one balancer for another, whose backends fail their checks, so it has two records.
type release struct {
	Cluster    types.UID              `json:"cluster"`
	Nodes      map[string]types.UID   `json:"nodes"`
	Registrars []v1alpha1.LBRegistrar `json:"registrars"`
}

// forYears keeps the fixture's drain running, whenever the test runs.
var forYears = DrainFor(99999 * time.Hour)

// asReleased sets up the cluster and the balancers as the fixture has them, and returns its ledgers.
func asReleased(w *World) map[string]*v1alpha1.Ledger {
	former, next := w.AddBalancer(ocisim.LoadBalancerID("former"), Web),
		w.AddBalancer(ocisim.LoadBalancerID("next"), Web)
	next.SetPortHealth(Port, ocisim.Critical)
	w.Register(Web, forYears)
	w.Register("moving", forYears, Deregister, On(former, Web), onlyNode(1))
	w.Edit("moving", On(next, Web))
	former.Add(Web, ocisim.Backend{Address: IP(1), Port: Port})
	next.Add(Web, ocisim.Backend{Address: IP(1), Port: Port})

	data, err := os.ReadFile("testdata/released-ledgers.json")
	w.Must(err)
	var fixture release
	w.Must(json.Unmarshal(data, &fixture))
	cluster, err := w.Kube.ClusterID(w.Context())
	w.Must(err)
	uids := []string{string(fixture.Cluster), string(cluster)}
	for n := 1; n <= 4; n++ {
		uids = append(uids, string(fixture.Nodes[Name(n)]), string(w.AddNode(n, named(n)).UID))
		w.LB.Add(Web, ocisim.Backend{Address: IP(n), Port: Port, Drain: n == 2})
	}
	w.EditNode(2, ScaleDown)
	w.Must(json.Unmarshal([]byte(strings.NewReplacer(uids...).Replace(string(data))), &fixture))

	ledgers := map[string]*v1alpha1.Ledger{}
	for _, old := range fixture.Registrars {
		_, err := kube.Edit(w.Context(), w.Kube.Registrars, old.Name, func(r *v1alpha1.LBRegistrar) {
			r.Annotations, r.Finalizers = old.Annotations, old.Finalizers
		})
		w.Must(err)
		_, err = kube.Edit(w.Context(), w.Kube.Registrars, old.Name,
			func(r *v1alpha1.LBRegistrar) { r.Status = old.Status }, "status")
		w.Must(err)
		ledgers[old.Name] = old.Status.LegacyLedger
	}
	return ledgers
}

func named(n int) sandbox.NodeOption { return sandbox.WithLabel("name", Name(n)) }

func onlyNode(n int) func(*Spec) {
	return func(s *Spec) { s.NodeSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"name": Name(n)}} }
}

func awaitLedgerObjects(w *World, want int) {
	w.Helper()
	w.Eventually(fmt.Sprint(want, " LBLedgers"), func() error {
		objects, _, err := w.Kube.ListLedgers(w.Context(), "")
		if err == nil && len(objects) != want {
			return fmt.Errorf("there are %d", len(objects))
		}
		return err
	})
}

func awaitMigrated(w *World, name string) {
	w.Helper()
	w.Eventually("the ledger of "+name+" to leave its status", func() error {
		if legacy := w.Registrar(name).Status.LegacyLedger; legacy != nil {
			return fmt.Errorf("it has %d records there", len(legacy.Balancers))
		}
		return nil
	})
}

// rollBack runs the script that docs/install.md gives for going back to status.ledger.
func rollBack(w *World) {
	w.Helper()
	page, err := os.ReadFile("../../docs/install.md")
	w.Must(err)
	script := regexp.MustCompile("(?s)```sh\n(cluster=.*?)```").FindSubmatch(page)
	if script == nil {
		w.Fatal("docs/install.md has no script for going back")
	}
	cmd := exec.CommandContext(w.Context(), "sh", "-c", string(script[1]))
	kubectl := w.Rig.KubectlCommand(w.Context()).Path
	cmd.Env = []string{"KUBECONFIG=" + w.Rig.Kubeconfig, "HOME=" + w.TempDir(), "PATH=" + filepath.Dir(kubectl)}
	if result := w.Exec(cmd); result.Code != 0 {
		w.Fatalf("the script failed: %+v", result)
	}
	awaitLedgerObjects(w, 0)
}

func TestReleasedLedgersMigrateAndGoBackWithNoWrite(t *testing.T) {
	w := suite.World(t)
	released := asReleased(w)
	// A ledger from before an earlier rollback must not win over the status.
	cluster, stale := released[Web].Cluster, v1alpha1.BalancerRecord{ID: w.LB.ID, Generation: 1}
	_, err := w.Kube.SaveLedger(w.Context(), nil, ledger.NewObject(w.Registrar(Web), cluster, stale))
	w.Must(err)

	// The first run dies after it has copied the records, and before it has removed any.
	var removals atomic.Int32
	w.Start(proxyAPIServer(w, func(rw http.ResponseWriter, r *http.Request, apiServer http.Handler) {
		body, _ := io.ReadAll(r.Body)
		if r.Body = io.NopCloser(bytes.NewReader(body)); bytes.Contains(body, []byte(`"ledger":`)) {
			removals.Add(1)
			http.Error(rw, "not now", http.StatusServiceUnavailable)
			return
		}
		apiServer.ServeHTTP(rw, r)
	}))
	awaitLedgerObjects(w, 3)
	w.Eventually("a removal", func() error {
		if removals.Load() == 0 {
			return errors.New("none was tried")
		}
		return nil
	})
	w.Crash()

	w.Start()
	awaitMigrated(w, Web)
	awaitMigrated(w, "moving")
	w.AwaitCondition(Web, "Synced=False Draining", Name(2))
	w.AwaitCondition("moving", "Synced=False AwaitingReplacement")
	before := ledger.FindBackend(released[Web].Balancers[0].Sets[0].Backends, At(Port, 2)[0])
	if start := w.AwaitDrainStart(); !start.Equal(before.DrainStart.Time) {
		t.Errorf("the drain began at %s, and now at %s", before.DrainStart, start)
	}
	w.AwaitPhase(4, v1alpha1.PhaseHealthy)
	w.Barrier(Web, w.LB)
	w.Stop()

	migrated := []*v1alpha1.LBRegistrar{w.Registrar(Web), w.Registrar("moving")}
	rollBack(w)
	for _, r := range migrated {
		if diff := cmp.Diff(r.Ledger, w.Registrar(r.Name).Ledger); diff != "" {
			t.Errorf("going back changed the ledger of %s:\n%s", r.Name, diff)
		}
	}
	if writes := w.Rig.Sim.Count(ocisim.PutSet); writes > 0 {
		t.Errorf("%d writes, want none", writes)
	}

	// The drain flag is still known to be lbreg's own.
	w.Start()
	w.EditNode(2, Untainted)
	w.AwaitNodes(1, 2, 3, 4)
}

func TestLedgerThatCannotBeSavedStopsWritesAndShows(t *testing.T) {
	w := suite.World(t)
	var refused atomic.Bool
	w.AddNode(1)
	w.Register(Web)
	w.Start(proxyAPIServer(w, func(rw http.ResponseWriter, r *http.Request, apiServer http.Handler) {
		if refused.Load() && r.Method == http.MethodPut && strings.Contains(r.URL.Path, "/lbledgers/") {
			http.Error(rw, "lbledgers is forbidden", http.StatusForbidden)
			return
		}
		apiServer.ServeHTTP(rw, r)
	}))
	w.AwaitSynced(Web)

	refused.Store(true)
	w.NoWrite(Web, func() {
		w.AddNode(2)
		w.AwaitCondition(Web, "Ready=False LedgerNotSaved", "grant update on lbledgers", "deploy/base")
	})
	refused.Store(false)
	w.AwaitNodes(1, 2)
	w.AwaitSynced(Web)
}

func TestUpgradeWithoutTheLedgerCRDOrItsRoleWritesNothing(t *testing.T) {
	w := suite.OwnWorld(t, sandbox.Options{})
	w.AddNode(1)
	w.Register(Web)
	w.Start(proxyAPIServer(w, func(rw http.ResponseWriter, r *http.Request, apiServer http.Handler) {
		if strings.Contains(r.URL.Path, "/lbledgers") {
			http.Error(rw, "lbledgers is forbidden", http.StatusForbidden)
			return
		}
		apiServer.ServeHTTP(rw, r)
	}))
	awaitLog(w, "grant list on lbledgers")
	w.Stop()

	w.Kubectl("delete", "crd", kube.LedgerResource.GroupResource().String())
	w.Eventually("status to name the CRD", func() error {
		if result := w.Exec(w.Rig.Command(w.Context(), "status")); !strings.Contains(result.Stderr,
			"LBLedger CRD is not installed") {
			return fmt.Errorf("got %+v", result)
		}
		return nil
	})
	w.Contains(w.Lbreg("plan"), "1 to add")
	if calls := w.LB.Count(ocisim.PutSet); calls > 0 {
		t.Errorf("%d writes, want none", calls)
	}
}

func TestLedgerOutlivesDeletionButNotItsRegistrar(t *testing.T) {
	w := suite.World(t)
	w.Serve(2, Deregister)
	objects, _, err := w.Kube.ListLedgers(w.Context(), Web)
	if w.Must(err); len(objects) != 1 || len(objects[0].OwnerReferences) > 0 {
		t.Fatalf("want one ledger that no cascade deletes, got %+v", objects)
	}
	w.Stop()
	w.Kubectl("delete", "lbreg", "--all", "--wait=false")
	w.Start()
	w.AwaitGone(Web)
	w.AwaitNodes()
	awaitLedgerObjects(w, 0)

	// A new registrar of the same name does not own the old one's backends.
	w.Register(Web)
	w.AwaitNodes(1, 2)
	w.AwaitSynced(Web)
	w.Stop()
	w.Unregister(Web)
	w.DeleteNode(2)
	w.Register(Web)
	w.NoWrite(Web, func() {
		w.Start()
		if r := w.AwaitSynced(Web); r.Status.Backends.NotOurs != 1 {
			t.Errorf("it counts %+v", r.Status.Backends)
		}
	})
}

// The request that is held is the save, so each change comes after the plan and before the write.
func TestChangeBetweenPlanAndWriteStopsTheWrite(t *testing.T) {
	for name, change := range map[string]func(*World){
		"suspended":       func(w *World) { w.Lbreg("suspend", Web) },
		"edited":          func(w *World) { w.Edit(Web, onlyNode(1)) },
		"deleted":         func(w *World) { w.Unregister(Web) },
		"address changed": func(w *World) { w.EditNode(2, Addresses(IP(22))) },
	} {
		t.Run(name, func(t *testing.T) {
			w := suite.World(t)
			var armed atomic.Bool
			saving, changed := make(chan struct{}), make(chan struct{})
			w.AddNode(1, named(1))
			w.Register(Web)
			w.Start(proxyAPIServer(w, func(rw http.ResponseWriter, r *http.Request, apiServer http.Handler) {
				body, _ := io.ReadAll(r.Body)
				r.Body = io.NopCloser(bytes.NewReader(body))
				if bytes.Contains(body, []byte(`"pending":"Add"`)) && armed.CompareAndSwap(true, false) {
					close(saving)
					<-changed
				}
				apiServer.ServeHTTP(rw, r)
			}))
			w.AwaitSynced(Web)
			armed.Store(true)
			w.AddNode(2)
			<-saving
			change(w)
			close(changed)
			awaitLog(w, "withdrew a write")
			for _, write := range w.LB.Writes() {
				if slices.ContainsFunc(write.Wanted, func(b ocisim.Backend) bool { return b.Address == IP(2) }) {
					t.Errorf("the write was sent: %+v", write.Wanted)
				}
			}
		})
	}
}

func TestRetainClearsItsDrainFlagsBeforeItGoes(t *testing.T) {
	w := suite.World(t)
	w.Serve(2, DrainFor(time.Hour))
	awaitFinalizers := func(want int) {
		w.Helper()
		w.Eventually("the finalizer", func() error {
			if got := w.Registrar(Web).Finalizers; len(got) != want {
				return fmt.Errorf("it has %q", got)
			}
			return nil
		})
	}
	w.EditNode(2, ScaleDown)
	awaitFinalizers(1)
	w.EditNode(2, Untainted)
	awaitFinalizers(0)

	w.EditNode(2, ScaleDown)
	w.AwaitSet(w.LB, Web, At(Port, 1), Draining(At(Port, 2)))
	w.Unregister(Web)
	w.AwaitGone(Web)
	w.AwaitNodes(1, 2)
}

// haproxyRegistrar registers the nodes, which must have loopback addresses, with n new HAProxy instances.
func haproxyRegistrar(w *World, n int) (instances []*haproxytest.HAProxy) {
	spec := &v1alpha1.HAProxy{}
	for i := range n {
		slots := "server-template lbreg 8 unused.invalid:1 disabled init-addr last,127.0.0.9"
		h := haproxytest.New(w.T,
			haproxytest.Options{Backends: []haproxytest.Backend{{Name: Web, Lines: []string{slots}}}})
		instances = append(instances, h)
		spec.Instances = append(spec.Instances,
			v1alpha1.HAProxyInstance{Name: fmt.Sprint("edge-", i), Address: h.Address})
	}
	w.Register(Web, func(s *Spec) { s.LoadBalancerID, s.APIKey, s.HAProxy = "", nil, spec })
	return instances
}

func addLoopbackNodes(w *World, n int) {
	for i := 1; i <= n; i++ {
		w.AddNode(i, Addresses(fmt.Sprint("127.0.1.", i)))
	}
}

func awaitCounts(w *World, want v1alpha1.BackendCounts) {
	w.Helper()
	w.Eventually("the counts", func() error {
		if got := w.Registrar(Web).Status.Backends; got == nil || *got != want {
			return fmt.Errorf("got %+v, want %+v", got, want)
		}
		return nil
	})
}

// answerCode notes the status of an answer.
type answerCode struct {
	http.ResponseWriter
	code int
}

func (a *answerCode) Unwrap() http.ResponseWriter { return a.ResponseWriter }

func (a *answerCode) WriteHeader(code int) {
	a.code = code
	a.ResponseWriter.WriteHeader(code)
}

func TestInstancesSaveTheirLedgersWithoutConflict(t *testing.T) {
	w := suite.World(t)
	addLoopbackNodes(w, 3)
	instances := haproxyRegistrar(w, 4)
	var conflicts atomic.Int32
	w.Start(proxyAPIServer(w, func(rw http.ResponseWriter, r *http.Request, apiServer http.Handler) {
		answer := &answerCode{ResponseWriter: rw}
		if apiServer.ServeHTTP(answer, r); answer.code == http.StatusConflict &&
			strings.Contains(r.URL.Path, "/lbledgers") {
			conflicts.Add(1)
		}
	}))
	awaitCounts(w, v1alpha1.BackendCounts{Wanted: 12, Registered: 12, Healthy: 12})
	awaitLedgerObjects(w, len(instances))

	w.DeleteNode(3)
	w.AwaitNoRecord(3)
	for _, h := range instances {
		servers, err := h.Servers(w.Context(), Web)
		w.Must(err)
		if up := slices.DeleteFunc(servers, func(s haproxytest.Server) bool {
			return s.Status == "MAINT"
		}); len(up) != 2 {
			t.Errorf("an instance has %+v", up)
		}
	}
	if n := conflicts.Load(); n > 0 {
		t.Errorf("%d saves were in conflict", n)
	}
}
