package traffic_test

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/test/rig"
	"github.com/lbreg/lbreg/test/sandbox/check"
	"github.com/lbreg/lbreg/test/traffic"
)

func (s *site) crash() {
	s.t.Helper()
	s.Proxy.Crash()
	check.NoError(s.t, s.Proxy.Restart(s.t.Context()))
}

// reloadUnderLoad reloads as the systemd unit does, saving the state first.
func (s *site) reloadUnderLoad(times int) {
	s.t.Helper()
	load := s.startLoad(s.nodes...)
	for range times {
		s.saveState()
		s.reload()
		awaitServing(s.t, load, s.nodes...)
	}
	expectNoFailure(s.t, load)
}

var requestCounts = regexp.MustCompile(
	`(?m)^apiserver_request_total\{.*resource="(lbregistrars|lbledgers|secrets|nodes)".*verb="(GET|LIST|PATCH|PUT)".*$`)

// awaitNoAPICalls waits for a quiet spell that is longer than any of lbreg's polls.
func awaitNoAPICalls(t *testing.T, r *rig.Rig) {
	t.Helper()
	var last []string
	var since time.Time
	ticker := time.NewTicker(500 * time.Millisecond)
	defer ticker.Stop()
	check.Eventually(t, "lbreg to stop calling the API server", func() error {
		<-ticker.C
		metrics, err := r.Client.Discovery().RESTClient().Get().AbsPath("/metrics").DoRaw(t.Context())
		check.NoError(t, err)
		if now := requestCounts.FindAllString(string(metrics), -1); len(now) == 0 || !slices.Equal(now, last) {
			last, since = now, time.Now()
		}
		if time.Since(since) < 3*time.Second {
			return errors.New("it called in the last 3 s")
		}
		return nil
	})
}

// The steps share a cluster, and take away more at each.
func TestReloadsWhilePartsAreAway(t *testing.T) {
	r, controller := startOwn(t)
	slots, dynamic := newSiteOn(t, r, traffic.Options{}), newSiteOn(t, r, traffic.Options{Lines: lines()})
	dynamic.join(2)

	t.Log("a state file goes stale")
	gone := slots.join(2)[0]
	slots.saveState()
	slots.join(2)
	check.NoError(t, slots.Retire(t.Context(), gone, true))
	slots.nodes = slots.nodes[1:]
	awaitNoAPICalls(t, r)

	t.Log("without the API server")
	r.StopAPIServer()
	slots.crash()
	slots.awaitStatuses(allUp(slots.nodes))
	dynamic.reload()
	dynamic.awaitStatuses(allUp(dynamic.nodes))
	dynamic.crash()
	dynamic.awaitStatuses(allUp(dynamic.nodes))

	t.Log("without lbreg")
	controller.Kill()
	slots.reloadUnderLoad(20)
}

func TestReloadsWithSlotsFailNoRequest(t *testing.T) {
	site := newSite(t, traffic.Options{})
	site.join(3)
	site.reloadUnderLoad(20)
}

func TestDrainOutlastsTheRequestsOfAnOldWorker(t *testing.T) {
	const timeout = 3 * time.Second
	site := newSite(t, traffic.Options{Spec: drainFor(timeout)})
	nodes := site.join(2)
	load := site.startLoad(nodes...)
	// From here on, only the old worker has requests.
	go load.Stop()

	site.saveState()
	reloaded := time.Now()
	site.reload()
	check.NoError(t, site.Retire(t.Context(), nodes[0], true))
	if took := time.Since(reloaded); took < timeout {
		t.Errorf("the node was clean %s after the reload", took)
	}
	expectNoFailure(t, load)
}

func TestInstanceThatWasOffIsFilledAndReadyAgain(t *testing.T) {
	site := newSite(t, traffic.Options{Lines: lines()})
	nodes := site.join(3)
	site.PowerOff(nodes[0])
	want := statuses{nodes[0]: "DOWN", nodes[1]: "UP", nodes[2]: "UP"}
	site.awaitStatuses(want)
	isReady := func(want bool) func(v1alpha1.LBRegistrarStatus) bool {
		return func(status v1alpha1.LBRegistrarStatus) bool {
			return meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ReadyCondition) == want
		}
	}

	site.Proxy.Crash()
	awaitRegistrar(t, site.rig, site.Name, "the registrar to notice", isReady(false))
	check.NoError(t, site.Proxy.Restart(t.Context()))
	site.awaitStatuses(want)
	awaitRegistrar(t, site.rig, site.Name, "the registrar to be ready", isReady(true))
}

func TestSuspendedRegistrarKeepsItsServersThroughAReload(t *testing.T) {
	site := newSite(t, traffic.Options{Lines: lines()})
	nodes := site.join(2)
	site.lbreg("suspend", site.Name)
	site.awaitOutput("Suspended", "status", site.Name)
	site.kubectl("delete", "node", nodes[0])

	site.reload()
	site.awaitStatuses(allUp(nodes))
}

func TestNothingIsRestoredForARegistrarThatMayNotWrite(t *testing.T) {
	for name, args := range map[string][]string{
		"deleted": {"delete"},
		"dry run": {"patch", "--type=merge", `--patch={"spec":{"dryRun":true}}`},
	} {
		t.Run(name, func(t *testing.T) {
			site := newSite(t, traffic.Options{Lines: lines()})
			site.join(1)
			site.kubectl(append(args, "lbregistrar", site.Name)...)

			site.awaitAReloadToLast()
		})
	}
}

func TestAFormerLeaderRestoresNothing(t *testing.T) {
	r, _ := startOwn(t)
	site := newSiteOn(t, r, traffic.Options{Lines: lines()})
	site.join(1)
	site.kubectl("-n", rig.Namespace, "patch", "lease", "lbreg",
		`--patch={"spec":{"holderIdentity":"other","leaseDurationSeconds":3600}}`)
	site.awaitAReloadToLast()
}

// awaitAReloadToLast reloads again for as long as lbreg undoes that.
func (s *site) awaitAReloadToLast() {
	s.t.Helper()
	var emptySince time.Time
	check.Eventually(s.t, "a reload to last", func() error {
		if state := s.command("show servers state web"); strings.Contains(state, "lbreg-") {
			s.reload()
			emptySince = time.Now()
		}
		if time.Since(emptySince) < 2*time.Second {
			return fmt.Errorf("it has been empty only since %s", emptySince)
		}
		return nil
	})
}
