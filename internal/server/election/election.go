// Package election lets one bridge at a time run for a cluster, by a Lease.
package election

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"os"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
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
		if err := c.campaign(ctx, identity, refused).Stand(ctx, func(term context.Context) error { return c.serve(ctx, term, lead) }); err != nil {
			return err
		}
	}
	return nil
}

func (c *Candidate) campaign(ctx context.Context, identity string, refused chan error) Campaign {
	return Campaign{
		Lease: &lock{log: c.Log, refused: refused, LeaseLock: resourcelock.LeaseLock{
			LeaseMeta: metav1.ObjectMeta{Namespace: c.Namespace, Name: LeaseName},
			Client:    c.Client.CoordinationV1(), LockConfig: resourcelock.ResourceLockConfig{Identity: identity},
		}},
		refused: refused,
		onNewLeader: func(leader string) {
			if leader != identity && leader != "" {
				c.Log.InfoContext(ctx, "standing by: another bridge holds the Lease", "holder", leader)
				c.Standby()
			}
		},
	}
}

// serve calls lead, and notes for how long it outlasts its term.
func (c *Candidate) serve(ctx, term context.Context, lead func(context.Context) error) (err error) {
	done := make(chan error)
	go func() { done <- lead(term) }()
	select {
	case err = <-done:
	case <-term.Done():
		c.deposed.Store(new(time.Now()))
		err = <-done
		c.deposed.Store(nil)
	}
	if term.Err() != nil && ctx.Err() == nil {
		c.Log.WarnContext(ctx, "could not renew the Lease, so the bridge has stopped and balancers stay as they are; standing again")
	}
	return err
}

// Check fails if a leader runs on long after its term.
func (c *Candidate) Check(context.Context) error {
	if since := c.deposed.Load(); since != nil && time.Since(*since) > time.Minute {
		return errors.New("the bridge lost the Lease over a minute ago, and has not stopped")
	}
	return nil
}
