// Package election lets one bridge at a time run for a cluster, by a Lease.
package election

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// LeaseName is the name of the Lease.
const LeaseName = "lbreg"

// The timings of kube-controller-manager.
const (
	leaseDuration = 15 * time.Second
	renewDeadline = 10 * time.Second
	retryPeriod   = 2 * time.Second
)

// NewIdentity names this process in an election, and no other ever.
func NewIdentity() string {
	host, _ := os.Hostname()
	return host + "_" + rand.Text()[:10]
}

// NewElector returns an elector with the timings of kube-controller-manager.
func NewElector(lock resourcelock.Interface, callbacks leaderelection.LeaderCallbacks) (*leaderelection.LeaderElector, error) {
	return leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: lock, LeaseDuration: leaseDuration, RenewDeadline: renewDeadline, RetryPeriod: retryPeriod, Callbacks: callbacks,
	})
}

// Candidate is one process's part in the election.
type Candidate struct {
	Client    kubernetes.Interface
	Namespace string
	Log       *slog.Logger
	// Standby is called whenever another process is seen to lead.
	Standby func()

	// deposed is when the term of a leader that is still running ended.
	deposed atomic.Pointer[time.Time]
}

// Run calls lead for each term that it wins, until ctx ends or lead fails. A
// lost term does not end the process: its metrics are what shows the outage.
//
// A Lease that is already held under identity is taken at once, so no two
// running processes may share one.
func (c *Candidate) Run(ctx context.Context, identity string, lead func(term context.Context) error) error {
	// Only at the start is a refusal final: an API server that is restarting refuses too.
	for refused := make(chan error, 1); ctx.Err() == nil; refused = nil {
		if err := c.stand(ctx, identity, refused, lead); err != nil {
			return err
		}
	}
	return nil
}

func (c *Candidate) stand(ctx context.Context, identity string, refused chan error, lead func(context.Context) error) error {
	won := make(chan context.Context, 1)
	lease := &lock{log: c.Log, refused: refused, LeaseLock: resourcelock.LeaseLock{
		LeaseMeta: metav1.ObjectMeta{Namespace: c.Namespace, Name: LeaseName},
		Client:    c.Client.CoordinationV1(), LockConfig: resourcelock.ResourceLockConfig{Identity: identity},
	}}
	elector, err := NewElector(lease, leaderelection.LeaderCallbacks{
		OnStartedLeading: func(term context.Context) { won <- term },
		OnStoppedLeading: func() {},
		OnNewLeader: func(leader string) {
			if leader != identity && leader != "" {
				c.Log.InfoContext(ctx, "standing by: another bridge holds the Lease", "holder", leader)
				c.Standby()
			}
		},
	})
	if err != nil {
		return err
	}

	// The Lease is renewed until lead has returned, and only then released.
	campaign, withdraw := context.WithCancel(context.WithoutCancel(ctx))
	ended := make(chan struct{})
	go func() { defer close(ended); elector.Run(campaign) }()
	defer func() {
		withdraw()
		<-ended
		if elector.IsLeader() {
			Release(ctx, &lease.LeaseLock)
		}
	}()

	select {
	case <-ctx.Done():
		return nil
	case err := <-refused:
		return fmt.Errorf("grant get, create and update on the Lease %s, or set LBREG_NAMESPACE to where that is allowed: %w", lease.Describe(), err)
	case term := <-won:
		return c.serve(ctx, term, lead)
	}
}

func (c *Candidate) serve(ctx, term context.Context, lead func(context.Context) error) error {
	term, resign := context.WithCancel(term)
	defer resign()
	defer context.AfterFunc(ctx, resign)()
	var err error
	done := make(chan struct{})
	go func() { defer close(done); err = lead(term) }()
	select {
	case <-done:
		if term.Err() == nil {
			return err
		}
	case <-term.Done():
		c.deposed.Store(new(time.Now()))
		<-done
		c.deposed.Store(nil)
	}
	if ctx.Err() == nil {
		c.Log.WarnContext(ctx, "could not renew the Lease, so the bridge has stopped and balancers stay as they are; standing again")
	}
	return nil
}

// Check fails if a leader runs on long after its term.
func (c *Candidate) Check(context.Context) error {
	if since := c.deposed.Load(); since != nil && time.Since(*since) > time.Minute {
		return errors.New("the bridge lost the Lease over a minute ago, and has not stopped")
	}
	return nil
}
