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
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/utils/ptr"
)

// LeaseName is the name of the Lease.
const LeaseName = "lbreg"

// The timings of kube-controller-manager.
const (
	leaseDuration = 15 * time.Second
	renewDeadline = 10 * time.Second
	retryPeriod   = 2 * time.Second
)

// NewIdentity returns a unique name for this process in an election.
func NewIdentity() string {
	host, _ := os.Hostname()
	return host + "_" + rand.Text()[:10]
}

// Candidate is one process's part in the election.
type Candidate struct {
	Client    kubernetes.Interface
	Namespace string
	// Identity must differ between running processes. A Lease that is held under it is taken at once.
	Identity string
	Log      *slog.Logger
	// Standby is called whenever another process is seen to lead.
	Standby func()

	// lostAt is when the term of a leader that is still running ended.
	lostAt      atomic.Pointer[time.Time]
	transitions atomic.Int64
	silence     atomic.Pointer[Silence]
}

// Run calls lead for each term that it wins, until ctx ends or lead fails. A
// lost term does not end the process, because its metrics show the outage.
func (c *Candidate) Run(ctx context.Context, lead func(term context.Context) error) error {
	serve := func(term context.Context) error { return c.serve(ctx, term, lead) }
	// A refusal is final only at the start, because an API server that is restarting also refuses.
	for refused := make(chan error, 1); ctx.Err() == nil; refused = nil {
		if err := c.campaign(ctx, refused).Stand(ctx, serve); err != nil {
			return err
		}
	}
	return nil
}

// Term is the Lease's count of leader changes. It is valid while the process leads.
func (c *Candidate) Term() int { return int(c.transitions.Load()) }

// Confirm asks the API server whether the process holds the Lease. It does not depend on any clock.
func (c *Candidate) Confirm(ctx context.Context) error {
	lease, err := c.Client.CoordinationV1().Leases(c.Namespace).Get(ctx, LeaseName, metav1.GetOptions{})
	if err != nil {
		return fmt.Errorf("read the Lease: %w", err)
	}
	if holder := ptr.Deref(lease.Spec.HolderIdentity, ""); holder != c.Identity {
		return fmt.Errorf("the Lease %s/%s is held by %q", c.Namespace, LeaseName, holder)
	}
	return nil
}

func (c *Candidate) campaign(ctx context.Context, refused chan error) Campaign {
	return Campaign{
		Lease: &lock{
			LeaseLock: resourcelock.LeaseLock{
				LeaseMeta:  metav1.ObjectMeta{Namespace: c.Namespace, Name: LeaseName},
				Client:     annotatedLeases{c.Client.CoordinationV1().Leases(c.Namespace), c.currentSilence},
				LockConfig: resourcelock.ResourceLockConfig{Identity: c.Identity},
			},
			namespaces: c.Client.CoreV1().Namespaces(), log: c.Log, refused: refused, transitions: &c.transitions,
		},
		refused: refused,
		onNewLeader: func(leader string) {
			if leader != c.Identity && leader != "" {
				c.Log.InfoContext(ctx, "standing by: another bridge holds the Lease", "holder", leader)
				c.Standby()
			}
		},
	}
}

// serve calls lead, and records when it runs past the end of its term.
func (c *Candidate) serve(ctx, term context.Context, lead func(context.Context) error) (err error) {
	done := make(chan error)
	go func() { done <- lead(term) }()
	select {
	case err = <-done:
	case <-term.Done():
		c.lostAt.Store(new(time.Now()))
		err = <-done
		c.lostAt.Store(nil)
	}
	if term.Err() != nil && ctx.Err() == nil {
		c.Log.WarnContext(ctx, "could not renew the Lease; balancers stay as they are until a bridge acquires it")
	}
	return err
}

// Check fails if a leader runs on long after its term.
func (c *Candidate) Check(context.Context) error {
	if since := c.lostAt.Load(); since != nil && time.Since(*since) > time.Minute {
		return errors.New("the bridge lost the Lease over a minute ago, and has not stopped")
	}
	return nil
}
