// Package rig puts the real lbreg between a real API server and the OCI
// simulator. The demos, the end-to-end tests and the benchmarks share it.
package rig

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/test/ocisim"
	"github.com/lbreg/lbreg/test/sandbox"
	"github.com/lbreg/lbreg/test/sandbox/port"
)

// Where the simulator's API key is kept.
const (
	Namespace = "lbreg-system"
	KeySecret = "oci-api-key"
	KeyField  = "key.pem"
)

// Rig is a cluster with credentials for a simulator, and a place for lbreg's data.
type Rig struct {
	*sandbox.Cluster
	Kube *kube.Client
	Sim  *ocisim.Sim
	// Dir holds lbreg's log and data.
	Dir string
	// Binary is the lbreg to run.
	Binary string

	oci       *httptest.Server
	nats, ops *port.Reservation
}

// New sets a rig up on a cluster, which stays the caller's to stop.
func New(ctx context.Context, cluster *sandbox.Cluster) (_ *Rig, err error) {
	r := &Rig{Cluster: cluster, Sim: ocisim.New()}
	binary := sandbox.Binary
	if race {
		binary = sandbox.RaceBinary
	}
	if r.Binary, err = binary(); err != nil {
		return nil, err
	}
	if r.Kube, err = kube.New(cluster.Config); err != nil {
		return nil, err
	}
	if err := r.PutSecret(ctx, Namespace, KeySecret, map[string][]byte{KeyField: ocisim.DefaultKey().PEM}); err != nil {
		return nil, err
	}
	if r.nats, err = port.Reserve(port.Loopback); err != nil {
		return nil, err
	}
	if r.ops, err = port.Reserve(port.Loopback); err != nil {
		return nil, err
	}
	if r.Dir, err = os.MkdirTemp("", "lbreg-rig-"); err != nil {
		return nil, err
	}
	return r, r.serveSim()
}

// serveSim listens beside the API server, so that whatever reaches the one reaches the other.
func (r *Rig) serveSim() error {
	apiServer, err := url.Parse(r.Config.Host)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(apiServer.Hostname(), "0"))
	if err != nil {
		return err
	}
	r.oci = &httptest.Server{Listener: listener, Config: &http.Server{Handler: r.Sim}}
	r.oci.Start()
	return nil
}

// Close ends the simulator and deletes lbreg's data.
func (r *Rig) Close() {
	r.Sim.Close()
	r.oci.Close()
	r.nats.Release()
	r.ops.Release()
	_ = os.RemoveAll(r.Dir)
}

// OCIEndpoint is the simulator's URL.
func (r *Rig) OCIEndpoint() string { return r.oci.URL }

// NATSURL is where lbreg's embedded server listens.
func (r *Rig) NATSURL() string { return "nats://" + r.nats.String() }

// OpsURL is where lbreg serves health and metrics.
func (r *Rig) OpsURL() string { return "http://" + r.ops.String() }

// PutSecret creates or replaces a Secret, and its namespace.
func (r *Rig) PutSecret(ctx context.Context, namespace, name string, data map[string][]byte) error {
	core := r.Client.CoreV1()
	_, err := core.Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}},
		metav1.CreateOptions{})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("create namespace %s: %w", namespace, err)
	}
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: data}
	if _, err = core.Secrets(namespace).Create(ctx, secret, metav1.CreateOptions{}); apierrors.IsAlreadyExists(err) {
		_, err = core.Secrets(namespace).Update(ctx, secret, metav1.UpdateOptions{})
	}
	return err
}

// Registrar returns one that fills a simulated balancer's set with every node, at a fixed port.
func Registrar(name, balancer, set string, port int32) *v1alpha1.LBRegistrar {
	key := ocisim.DefaultKey()
	return &v1alpha1.LBRegistrar{
		TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: "LBRegistrar"},
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: v1alpha1.LBRegistrarSpec{
			LoadBalancerID: balancer, BackendSetName: v1alpha1.SetName(set), Port: port,
			APIKey: &v1alpha1.APIKey{
				User: key.User, Tenancy: key.Tenancy, Region: ocisim.Region,
				PrivateKey: v1alpha1.SecretValue{
					Namespace: Namespace, SecretKeyRef: v1alpha1.SecretKeyRef{Name: KeySecret, Key: KeyField},
				},
			},
		},
	}
}
