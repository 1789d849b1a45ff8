package peers

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/util/retry"

	"github.com/lbreg/lbreg/internal/backoff"
	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/internal/pki"
)

const (
	// tlsSecret has the certificate that every replica presents, as a server and as a client.
	// The certificate's DNS name is the Secret's name.
	tlsSecret = "lbreg-peers"
	caKey     = "ca.crt"

	reloadInterval = time.Minute
	retryInterval  = 5 * time.Second
)

// readerSecret is also for people, who may be allowed to get no other.
var readerSecret = bus.SecretOf(bus.ReaderUser)

var errNoCredentials = errors.New("this replica has yet to read its Secrets")

// credentials are shared by the replicas, through Secrets.
type credentials struct {
	server, client *tls.Config
	readerPassword string
}

// keepCredentials reads the Secrets again and again, so that deleting one changes it.
func (r *Replica) keepCredentials(ctx context.Context) {
	for delay := time.Duration(0); backoff.Pause(ctx, delay); {
		c, err := r.loadCredentials(ctx)
		if err == nil {
			r.Server.ShareReader(c.readerPassword)
			r.credentials.Store(c)
			delay = reloadInterval
		} else if delay = retryInterval; ctx.Err() == nil {
			r.Log.ErrorContext(ctx, "cannot load the replicas' credentials, so they may not share their history; "+
				"check that lbreg has the roles in deploy/standalone", "error", err)
		}
	}
}

// awaitCredentials waits a moment, since they are loaded just after the start.
func (r *Replica) awaitCredentials(ctx context.Context) (*credentials, error) {
	loaded := func(context.Context) (bool, error) { return r.credentials.Load() != nil, nil }
	if wait.PollUntilContextTimeout(ctx, copyInterval/10, dialTimeout, true, loaded) != nil {
		return nil, errNoCredentials
	}
	return r.credentials.Load(), nil
}

func (r *Replica) loadCredentials(ctx context.Context) (*credentials, error) {
	ctx, cancel := context.WithTimeout(ctx, reloadInterval)
	defer cancel()
	reader, readerErr := r.secret(ctx, readerSecret, corev1.SecretTypeBasicAuth, newReader)
	keys, keysErr := r.secret(ctx, tlsSecret, corev1.SecretTypeTLS, newKeys)
	if err := errors.Join(readerErr, keysErr); err != nil {
		return nil, err
	}
	password := string(reader[corev1.BasicAuthPasswordKey])
	if password == "" {
		return nil, fmt.Errorf("the Secret %s has no password: delete it, and lbreg makes another", readerSecret)
	}
	pair, err := tls.X509KeyPair(keys[corev1.TLSCertKey], keys[corev1.TLSPrivateKeyKey])
	ca := x509.NewCertPool()
	if err != nil || !ca.AppendCertsFromPEM(keys[caKey]) {
		return nil, fmt.Errorf("the Secret %s is damaged: delete it, and lbreg makes another", tlsSecret)
	}
	own := []tls.Certificate{pair}
	return &credentials{
		readerPassword: password,

		client: &tls.Config{MinVersion: tls.VersionTLS13, Certificates: own, RootCAs: ca, ServerName: tlsSecret},
		server: &tls.Config{
			MinVersion: tls.VersionTLS13, Certificates: own, ClientCAs: ca, ClientAuth: tls.RequireAndVerifyClientCert,
		},
	}, nil
}

func newReader() (map[string][]byte, error) {
	return map[string][]byte{
		corev1.BasicAuthUsernameKey: []byte(bus.ReaderUser), corev1.BasicAuthPasswordKey: []byte(bus.NewPassword()),
	}, nil
}

func newKeys() (map[string][]byte, error) {
	bundle, err := pki.NewCluster(tlsSecret)
	return map[string][]byte{
		caKey: bundle.CA, corev1.TLSCertKey: bundle.Server.Cert, corev1.TLSPrivateKeyKey: bundle.Server.Key,
	}, err
}

// secret returns a Secret's data, and creates it first if it is missing.
func (r *Replica) secret(
	ctx context.Context, name string, kind corev1.SecretType, generate func() (map[string][]byte, error),
) (data map[string][]byte, err error) {
	secrets := r.Client.CoreV1().Secrets(r.Namespace)
	err = retry.OnError(retry.DefaultBackoff, kube.IsRace, func() error {
		secret, err := kube.Find(ctx, secrets.Get, name)
		if err != nil {
			return err
		}
		if secret != nil {
			data = secret.Data
			return nil
		}
		if data, err = generate(); err != nil {
			return err
		}
		// RBAC can limit an apply to one name, and cannot limit a create. With a
		// field manager of its own, the second of two replicas gets a conflict.
		_, err = secrets.Apply(ctx, applycorev1.Secret(name, r.Namespace).WithType(kind).WithData(data),
			metav1.ApplyOptions{FieldManager: kube.FieldManager + "-" + rand.Text()})
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("get or create the Secret %s/%s: %w", r.Namespace, name, err)
	}
	return data, nil
}
