package kube

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/lbreg/lbreg/api/v1alpha1"
)

// oneLedger is an API server that has one ledger. Each update is stored, even if its answer is lost.
type oneLedger struct {
	Resource[*v1alpha1.LBLedger, *v1alpha1.LBLedgerList]
	version, gets int
	answer        error
}

func (o *oneLedger) current() *v1alpha1.LBLedger {
	return &v1alpha1.LBLedger{ObjectMeta: metav1.ObjectMeta{Name: "web", ResourceVersion: fmt.Sprint(o.version)}}
}

func (o *oneLedger) Get(context.Context, string, metav1.GetOptions) (*v1alpha1.LBLedger, error) {
	o.gets++
	return o.current(), nil
}

func (o *oneLedger) Update(context.Context, *v1alpha1.LBLedger, metav1.UpdateOptions) (*v1alpha1.LBLedger, error) {
	o.version++
	return o.current(), o.answer
}

// watched is a store whose watch has come to a version.
type watched struct {
	cache.Store
	version string
}

func (w *watched) LastStoreSyncResourceVersion() string { return w.version }

func TestARecentReadShowsEveryWriteOfTheProcess(t *testing.T) {
	api, store := &oneLedger{version: 1}, &watched{cache.NewStore(cache.MetaNamespaceKeyFunc), "1"}
	_ = store.Add(api.current())
	stores := &Stores{Ledgers: store}
	client := (&Client{Ledgers: api}).WithStores(func() *Stores { return stores }, time.Now)
	update := func() { _, _ = client.Ledgers.Update(t.Context(), api.current(), metav1.UpdateOptions{}) }

	for _, step := range []struct {
		name    string
		do      func()
		version string
		gets    int
	}{
		{"the store answers", func() {}, "1", 0},
		{"a write that it lacks", update, "2", 0},
		{"a write whose answer is lost", func() { api.answer = errors.New("timeout"); update() }, "3", 1},
		{"the live read has settled that", func() {}, "3", 1},
		{"another's write", func() { api.version, store.version = 4, "4"; _ = store.Update(api.current()) }, "4", 1},
		{"another's deletion", func() { store.version = "5"; _ = store.Delete(api.current()) }, "", 1},
		{"the bridge has stopped", func() { stores = nil }, "4", 2},
	} {
		step.do()
		var version string
		ledger, err := Find(t.Context(), client.Recent().Ledgers.Get, "web")
		if ledger != nil {
			version = ledger.ResourceVersion
		}
		if err != nil || version != step.version || api.gets != step.gets {
			t.Fatalf("%s: got the version %q after %d live reads (%v)", step.name, version, api.gets, err)
		}
	}
}
