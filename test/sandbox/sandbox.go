// Package sandbox runs a real kube-apiserver and etcd for tests, demos and
// benchmarks.
//
// There are no controllers and no kubelets: objects stay as they are written,
// nothing is garbage-collected, and a deleted namespace never goes away.
package sandbox

import (
	"cmp"
	"context"
	"net/netip"
	"os"
	"path/filepath"
	"testing"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/lbreg/lbreg/test/sandbox/check"
	"github.com/lbreg/lbreg/test/sandbox/port"
	"github.com/lbreg/lbreg/test/sandbox/process"
)

// Options are the ways in which clusters differ. The zero value suits most.
type Options struct {
	// Address is where the API server listens, 127.0.0.1 by default. With the
	// address of a Docker bridge, one kubeconfig serves host and containers.
	Address netip.Addr
	// WithoutCRDs leaves out deploy/crds; see [Cluster.InstallCRDs].
	WithoutCRDs bool
}

// Cluster is a running control plane.
type Cluster struct {
	// Config, Client and the file that Kubeconfig names are an administrator's.
	// Config has no client-side rate limit.
	Config     *rest.Config
	Client     kubernetes.Interface
	Kubeconfig string

	bin, dir        string
	address         *port.Reservation
	etcd, apiServer *process.Process
}

// New starts a cluster that stops when the test ends. Under -short it skips the test.
func New(t testing.TB, opts Options) *Cluster {
	t.Helper()
	check.Integration(t)
	c, err := Start(t.Context(), opts)
	if err != nil {
		t.Fatalf("start the sandbox: %v", err)
	}
	t.Cleanup(c.Stop)
	return c
}

// Start returns a cluster that is ready for use. It runs until [Cluster.Stop];
// ctx only bounds the start.
func Start(ctx context.Context, opts Options) (*Cluster, error) {
	c := &Cluster{}
	if err := c.start(ctx, opts); err != nil {
		c.Stop()
		return nil, err
	}
	return c, nil
}

func (c *Cluster) start(ctx context.Context, opts Options) (err error) {
	if c.bin, err = controlPlane(ctx, "./kube-apiserver", "./etcd"); err != nil {
		return err
	}
	if c.dir, err = os.MkdirTemp("", "lbreg-sandbox-"); err != nil {
		return err
	}
	if c.address, err = port.Reserve(cmp.Or(opts.Address, port.Loopback)); err != nil {
		return err
	}
	if err := c.issueCredentials(); err != nil {
		return err
	}
	if err := c.startEtcd(ctx); err != nil {
		return err
	}
	if err := c.StartAPIServer(ctx); err != nil {
		return err
	}
	if opts.WithoutCRDs {
		return nil
	}
	return c.InstallCRDs(ctx)
}

// Stop ends the cluster and deletes its data.
func (c *Cluster) Stop() {
	c.StopAPIServer()
	if c.etcd != nil {
		c.etcd.Kill()
	}
	if c.address != nil {
		c.address.Release()
	}
	_ = os.RemoveAll(c.dir)
}

func (c *Cluster) path(name string) string {
	return filepath.Join(c.dir, name)
}
