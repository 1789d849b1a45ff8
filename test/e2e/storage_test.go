package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/bus"
	. "github.com/lbreg/lbreg/test/e2e/scenario" //nolint:revive // these tests speak as the scenarios do
	"github.com/lbreg/lbreg/test/install"
	"github.com/lbreg/lbreg/test/natstest"
	"github.com/lbreg/lbreg/test/sandbox"
	"github.com/lbreg/lbreg/test/sandbox/volume"
)

func awaitHistoryWritable(w *World, value string) {
	w.Helper()
	w.Eventually("lbreg_history_writable to be "+value, func() error {
		page, err := install.Get(w.Rig.OpsURL() + "/metrics")
		if err == nil && !strings.Contains(page, "\nlbreg_history_writable "+value+"\n") {
			return errors.New("it is not")
		}
		return err
	})
}

// awaitGap waits for a gap whose reason has the text, and for an event about the node after it.
func awaitGap(w *World, reason string, node int) (found event.Gap) {
	w.Helper()
	b := natstest.Bus(w.T, w.Rig.NATSURL())
	w.Eventually("the gap "+reason, func() error {
		found = event.Gap{}
		missing := errors.New("the log lacks it, or the node")
		err := b.ReadLog(w.Context(), time.Time{}, false, func(stored bus.Stored) error {
			e, err := bus.Decode(stored.Data)
			if gap, _ := event.DataOf[event.Gap](e); e.Type() == event.LogGap && strings.Contains(gap.Reason, reason) {
				found = gap
			} else if found.Reason != "" && e.Subject() == Name(node) {
				missing = nil
			}
			return err
		})
		return errors.Join(err, missing)
	})
	return found
}

func expectWithin(w *World, at time.Time, gap event.Gap) {
	w.Helper()
	if gap.From.IsZero() || at.Before(gap.From) || at.After(gap.To) {
		w.Errorf("the gap %+v does not cover %s", gap, at)
	}
}

func TestBalancersFollowWhateverHappensToTheDataVolume(t *testing.T) {
	w := suite.World(t)
	disk := volume.New(t, 64<<20)
	dir := filepath.Join(disk, "data")
	w.AddNode(1)
	w.Register(Web)
	w.Start("LBREG_DATA_DIR=" + dir)
	w.AwaitNodes(1)
	awaitLog(w, "the history is limited to fit the free space")

	t.Log("the volume fills")
	free := volume.Fill(t, disk)
	// A file's last page may have room for a few events.
	for n := 100; n < 120; n++ {
		_, err := w.Rig.CreateNode(w.Context(), Name(n), "")
		w.Must(err)
	}
	awaitHistoryWritable(w, "0")
	w.AddNode(2)
	w.AwaitNodes(1, 2)
	w.DeleteNode(1)
	w.AwaitNodes(2)
	_, err := install.Get(w.Rig.OpsURL() + "/healthz")
	w.Must(err)
	whileFull := time.Now()
	free()
	awaitHistoryWritable(w, "1")
	expectWithin(w, whileFull, awaitGap(w, "could not be written", 2))

	t.Log("the folder is deleted")
	w.Eventually("the deletion", func() error { return os.RemoveAll(dir) })
	awaitLog(w, "NATS has lost the event log")
	w.AddNode(3)
	w.AwaitNodes(2, 3)
	awaitGap(w, "lost the event log", 3)
	w.Contains(w.Lbreg("events"), Name(3))
	w.Contains(w.Lbreg("credentials", "--embedded=reader"), "LBREG_NATS_USER=reader LBREG_NATS_PASSWORD=")
}

func TestDowntimeIsAGapWithItsTimes(t *testing.T) {
	w := suite.World(t)
	w.Serve(2)
	w.Stop()
	down := time.Now()
	w.DeleteNode(2)
	w.Start()
	w.AwaitNodes(1)
	expectWithin(w, down, awaitGap(w, "was not running", 2))
}

func TestOversizedObjectsStopNoBalancer(t *testing.T) {
	w := suite.World(t)
	w.Serve(2)
	node, err := w.Kube.CoreV1().Nodes().Get(w.Context(), Name(2), metav1.GetOptions{})
	w.Must(err)
	for i := range 12_000 {
		address := fmt.Sprintf("172.16.%d.%d", i/250, i%250+1)
		sandbox.WithAddress(corev1.NodeInternalIP, address)(node)
	}
	node.ResourceVersion = "" // lbreg may have annotated it meanwhile
	_, err = w.Kube.CoreV1().Nodes().UpdateStatus(w.Context(), node, metav1.UpdateOptions{})
	w.Must(err)
	awaitLog(w, "a Node has many addresses")

	// JSON needs six bytes for each of these characters.
	annotations := map[string]string{v1alpha1.SyncAnnotation: strings.Repeat("<", 200_000)}
	patch, err := json.Marshal(metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Annotations: annotations}})
	w.Must(err)
	_, err = w.Kube.Registrars.Patch(w.Context(), Web, types.MergePatchType, patch, metav1.PatchOptions{})
	w.Must(err)

	w.AddNode(3)
	w.AwaitNodes(1, 2, 3)
	w.DeleteNode(2)
	w.AwaitNodes(1, 3)
	w.AwaitNoRecord(2)
	if log := w.Lbreg("events"); !strings.Contains(log, "sync requested") || strings.Contains(log, "max_payload") {
		t.Errorf("the log is not whole:\n%.2000s", log)
	}
}
