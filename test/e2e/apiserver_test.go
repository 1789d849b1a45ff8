package e2e

import (
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/lbreg/lbreg/internal/snapshot"
	. "github.com/lbreg/lbreg/test/e2e/scenario" //nolint:revive // these tests speak as the scenarios do
	"github.com/lbreg/lbreg/test/ocisim"
)

// kubeconfigFor returns the setting that points lbreg at a server with no authentication.
func kubeconfigFor(w *World, server string) string {
	path := filepath.Join(w.TempDir(), "kubeconfig")
	w.Must(clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"test": {Server: server}},
		Contexts:       map[string]*clientcmdapi.Context{"test": {Cluster: "test"}},
		CurrentContext: "test",
	}, path))
	return "KUBECONFIG=" + path
}

// proxyAPIServer puts a handler in front of the API server, and returns the setting that leads to it.
func proxyAPIServer(w *World, handle func(rw http.ResponseWriter, r *http.Request, apiServer http.Handler)) string {
	target, err := url.Parse(w.Rig.Config.Host)
	w.Must(err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	proxy.Transport, err = rest.TransportFor(w.Rig.Config)
	w.Must(err)
	server := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		handle(rw, r, proxy)
	}))
	w.Cleanup(server.Close)
	return kubeconfigFor(w, server.URL)
}

// stallable is an answer that stops flowing while the lock is held.
type stallable struct {
	http.ResponseWriter
	stall *sync.RWMutex
}

func (s stallable) Unwrap() http.ResponseWriter { return s.ResponseWriter }

func (s stallable) Write(p []byte) (int, error) {
	s.stall.RLock()
	defer s.stall.RUnlock()
	return s.ResponseWriter.Write(p)
}

var snapshotAge = regexp.MustCompile(`(?m)^lbreg_snapshot_age_seconds (\S+)$`)

func awaitSnapshotAge(w *World, what string, holds func(time.Duration) bool) {
	w.Helper()
	w.Eventually("the snapshot to be "+what, func() error {
		response, err := http.Get(w.Rig.OpsURL() + "/metrics")
		w.Must(err)
		defer response.Body.Close()
		page, err := io.ReadAll(response.Body)
		w.Must(err)
		match := snapshotAge.FindSubmatch(page)
		if match == nil {
			return errors.New("there is no metric of its age")
		}
		age, err := time.ParseDuration(string(match[1]) + "s")
		if err == nil && !holds(age) {
			return fmt.Errorf("it is %s old", age)
		}
		return err
	})
}

func TestStalledWatchRemovesNothingAndShowsInAMetric(t *testing.T) {
	w := suite.World(t)
	var stall sync.RWMutex
	proxied := proxyAPIServer(w, func(rw http.ResponseWriter, r *http.Request, apiServer http.Handler) {
		if !strings.HasSuffix(r.URL.Path, "/nodes") || !r.URL.Query().Has("watch") {
			apiServer.ServeHTTP(rw, r)
			return
		}
		stalled := stallable{rw, &stall}
		apiServer.ServeHTTP(stalled, r)
		_, _ = stalled.Write(nil) // not even its end gets through
	})
	w.AddNode(1)
	w.AddNode(2)
	w.Register(Web)
	w.Start(proxied)
	w.AwaitSynced(Web)

	stall.Lock()
	resume := sync.OnceFunc(stall.Unlock)
	defer resume()
	// With watches that work, it never gets this old.
	const stale = 46 * time.Second
	w.NoWrite(Web, func() {
		w.DeleteNode(2)
		w.AddNode(3)
		awaitSnapshotAge(w, "stale", func(age time.Duration) bool { return age > stale })
	})
	resume()
	w.AwaitNodes(1, 3)
	awaitSnapshotAge(w, "current", func(age time.Duration) bool { return age < stale })
}

// An older API server does not stream lists, and a proxy may answer only in JSON.
func TestNodesAreReadFromAPlainListAndFromJSON(t *testing.T) {
	for _, encoding := range []string{"application/vnd.kubernetes.protobuf", "application/json"} {
		t.Run(encoding, func(t *testing.T) {
			w := suite.World(t)
			var listed atomic.Bool
			proxied := proxyAPIServer(w, func(rw http.ResponseWriter, r *http.Request, apiServer http.Handler) {
				if strings.HasSuffix(r.URL.Path, "/nodes") {
					r.Header.Set("Accept", encoding)
					listed.CompareAndSwap(false, !r.URL.Query().Has("watch"))
				}
				apiServer.ServeHTTP(rw, r)
			})
			w.AddNode(1)
			w.Register(Web)
			w.Start(proxied, "KUBE_FEATURE_WatchListClient=false")
			w.AwaitNodes(1)
			w.AddNode(2)
			w.AwaitNodes(1, 2)
			if !listed.Load() {
				t.Error("the nodes were never listed")
			}
		})
	}
}

func TestAbsentAPIServerRemovesNothing(t *testing.T) {
	w := suite.World(t)
	w.AddNode(1)
	w.Register(Web)
	w.Start("LBREG_RESYNC=1s")
	w.AwaitSynced(Web)
	w.NoWrite(Web, func() {
		w.Rig.StopAPIServer()
		awaitLog(w, "will retry")
		w.Must(w.Rig.StartAPIServer(w.Context()))
		w.Must(w.Rig.AwaitCRDs(w.Context()))
	})
	w.AddNode(2)
	w.AwaitNodes(1, 2)
}

func TestSnapshotThatIsBehindAddsNoDeletedNode(t *testing.T) {
	w := suite.World(t)
	f := serveByHand(w)
	w.AddNode(2)
	f.awaitSnapshot(1, 2)
	f.stopBridge()
	w.DeleteNode(2)
	w.Must(f.sync(0))
	if n := w.LB.Count(ocisim.PutSet); n != 1 {
		t.Errorf("%d writes, want only the first", n)
	}
}

func TestStaleSnapshotIsUnknown(t *testing.T) {
	w := suite.World(t)
	f := serveByHand(w)
	w.AddNode(2)
	w.DeleteNode(1)
	f.awaitSnapshot(2)
	f.stopBridge()
	w.Must(f.sync(snapshot.MaxAge + time.Second))
	w.AwaitCondition(Web, "Ready=False ClusterUnknown", "last heard from the API server")
	if n := w.LB.Count(ocisim.PutSet); n != 1 {
		t.Errorf("%d writes, want only the first", n)
	}

	// The failure's backoff lies minutes ahead, and must not outlast its cause.
	f.startBridge()
	f.settle(0, 2)
}

func TestPodsThatCannotBeSeenAreUnknown(t *testing.T) {
	w := suite.World(t)
	var allowed atomic.Bool
	proxied := proxyAPIServer(w, func(rw http.ResponseWriter, r *http.Request, apiServer http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/pods") && !allowed.Load() {
			http.Error(rw, "pods is forbidden", http.StatusForbidden)
			return
		}
		apiServer.ServeHTTP(rw, r)
	})
	w.LB.Add(Web, ocisim.Backend{Address: IP(1), Port: Port}, ocisim.Backend{Address: IP(2), Port: Port})
	for n := 1; n <= 3; n++ {
		w.AddNode(n)
	}
	w.PutIngressPod(2, corev1.ConditionTrue)
	w.PutIngressPod(3, corev1.ConditionTrue)
	w.Register(Web, IngressGate, func(s *Spec) { s.Drain.OnNotReady = true })
	w.NoWrite(Web, func() {
		w.Start(proxied)
		w.AwaitNodeCondition(3, "Ready=False GateUnknown", "default/app=ingress", "may list and watch")
	})
	allowed.Store(true)
	w.AwaitNodes(2, 3)
}
