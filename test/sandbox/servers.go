package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"path/filepath"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbreg/lbreg/test/sandbox/process"
)

// etcd has no authentication, so it listens only in the cluster's private
// directory. It wants its socket names in the form host:port.
const (
	etcdSocket  = "etcd:0"
	etcdURL     = "unix://" + etcdSocket
	etcdPeerURL = "unix://etcd-peer:0"
)

func (c *Cluster) startEtcd(ctx context.Context) (err error) {
	c.etcd, err = c.run("etcd",
		"--data-dir=etcd",
		"--listen-client-urls="+etcdURL,
		"--advertise-client-urls="+etcdURL,
		"--listen-peer-urls="+etcdPeerURL,
		"--unsafe-no-fsync",
		// A lone member still waits for an election before it serves.
		"--heartbeat-interval=10",
		"--election-timeout=100",
		"--log-level=warn",
	)
	if err != nil {
		return err
	}
	// An API server that finds no etcd backs off for a second.
	return c.etcd.Await(ctx, func(ctx context.Context) error {
		conn, err := new(net.Dialer).DialContext(ctx, "unix", c.path(etcdSocket))
		if err != nil {
			return err
		}
		return conn.Close()
	})
}

// StartAPIServer undoes [Cluster.StopAPIServer]. The address, credentials and
// objects are as they were.
func (c *Cluster) StartAPIServer(ctx context.Context) (err error) {
	if c.apiServer != nil {
		return errors.New("the API server is already running")
	}
	c.apiServer, err = c.run("kube-apiserver",
		"--etcd-servers="+etcdURL,
		"--bind-address="+c.address.Addr().String(),
		fmt.Sprint("--secure-port=", c.address.Port()),
		"--tls-cert-file="+certFile,
		"--tls-private-key-file="+keyFile,
		"--token-auth-file="+tokenFile,
		"--authorization-mode=RBAC",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file="+keyFile,
		"--service-account-signing-key-file="+keyFile,
		"--service-cluster-ip-range=10.96.0.0/16",
		// These two wait for controllers: to lift a taint, and to make accounts.
		"--disable-admission-plugins=TaintNodesByCondition,ServiceAccount",
		// Without these it looks for a default route, and refuses a loopback address.
		"--advertise-address=127.0.0.1",
		"--endpoint-reconciler-type=none",
	)
	if err != nil {
		return err
	}
	return c.apiServer.Await(ctx, c.ready)
}

// StopAPIServer kills the API server, as a crash would.
func (c *Cluster) StopAPIServer() {
	if c.apiServer != nil {
		c.apiServer.Kill()
		c.apiServer = nil
	}
}

func (c *Cluster) ready(ctx context.Context) error {
	// A server that is starting asks clients to retry in whole seconds.
	if err := c.Client.Discovery().RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error(); err != nil {
		return err
	}
	// Readiness does not wait for the built-in namespaces.
	for _, name := range []string{metav1.NamespaceSystem, metav1.NamespaceDefault} {
		if _, err := c.Client.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{}); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cluster) run(name string, args ...string) (*process.Process, error) {
	cmd := exec.Command(filepath.Join(c.bin, name), args...)
	cmd.Dir = c.dir
	return process.Start(cmd, c.path(name+".log"))
}
