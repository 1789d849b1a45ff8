package incluster

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbreg/lbreg/internal/bus"
)

// Connection is one to the NATS of an install.
type Connection struct {
	*bus.Bus
	// Server says which one answered, for people.
	Server string
	// InCluster means that it does not reconnect, since the next server may be another pod.
	InCluster bool
}

// Connect tries each server until one answers. It logs in with own if that has credentials, and otherwise with
// those in the cluster. The install must have Deployments.
func (in *Install) Connect(
	ctx context.Context, purpose Purpose, own bus.Access, log *slog.Logger,
) (*Connection, error) {
	settings, err := in.Settings(ctx)
	if err != nil {
		return nil, err
	}
	servers, err := in.servers(ctx, settings)
	if err != nil {
		return nil, err
	}
	// Only the leader's own server has the queues and the plugins.
	if i := slices.IndexFunc(servers, in.isLeader); purpose == Operate && servers[0].embedded && len(servers) > 1 {
		if i < 0 {
			return nil, errors.New("no pod of lbreg leads: see lbreg doctor")
		}
		servers = servers[i : i+1]
	}
	if own.NatsUser != "" || own.NatsCredsFile != "" {
		c, err := in.firstToAnswer(ctx, servers, own, log)
		if errors.Is(err, nats.ErrAuthorization) {
			err = fmt.Errorf("%w\nunset LBREG_NATS_USER and LBREG_NATS_PASSWORD, to log in with the cluster's own", err)
		}
		return c, err
	}
	c, err := in.logIn(ctx, servers, servers[0].user(purpose), own, log)
	if errors.Is(err, errNoSecret) && !servers[0].embedded && !settings.LogsIn {
		return in.firstToAnswer(ctx, servers, own, log) // as lbreg itself does
	}
	// The reader's requests go through a bridge, and the operator's need none.
	if errors.Is(err, errNoHistory) && purpose == Read && !servers[0].embedded {
		var second error
		if c, second = in.logIn(ctx, servers, bus.OperatorUser, own, log); second == nil {
			return c, nil
		}
		err = errors.Join(err, second)
	}
	return c, err
}

func (in *Install) isLeader(s server) bool { return s.embedded && s.pod.Name == in.Leader() }

func (in *Install) logIn(
	ctx context.Context, servers []server, user string, access bus.Access, log *slog.Logger,
) (c *Connection, err error) {
	access.NatsUser = user
	if access.NatsPassword, err = in.password(ctx, servers[0], user); err != nil {
		return nil, err
	}
	if c, err = in.firstToAnswer(ctx, servers, access, log); errors.Is(err, nats.ErrAuthorization) {
		err = fmt.Errorf("%w\nif the password of %s has changed, restart the pods that run NATS", err, user)
	}
	return c, err
}

func (in *Install) firstToAnswer(
	ctx context.Context, servers []server, access bus.Access, log *slog.Logger,
) (*Connection, error) {
	var failures []error
	for _, s := range servers {
		c, err := in.connect(ctx, s, access, log)
		if err == nil {
			return c, nil
		}
		if failures = append(failures, fmt.Errorf("%s: %w", s, err)); ctx.Err() != nil {
			break
		}
	}
	return nil, errors.Join(failures...)
}

var errNoHistory = errors.New("it has no history to show")

func (in *Install) connect(ctx context.Context, s server, access bus.Access, log *slog.Logger) (*Connection, error) {
	dial := func(url string, options ...nats.Option) (*bus.Bus, error) {
		return bus.Connect(url, log, slices.Concat(access.NatsOptions(url), options, []nats.Option{
			nats.RetryOnFailedConnect(false), nats.NoReconnect(), nats.Timeout(forwardTimeout),
		})...)
	}
	var b *bus.Bus
	var err error
	switch {
	case s.pod != nil:
		access.NatsCaFile = ""
		b, err = (&tunnel{Install: in, server: s}).connect(dial)
	case s.caSecret != "" && access.NatsCaFile == "":
		b, err = dial(s.url, in.trust(ctx, s.caSecret))
	default:
		b, err = dial(s.url)
	}
	if err != nil {
		return nil, err
	}
	// A pod that has just started answers before it has its streams. Reading from the future only looks for them.
	if err := b.ReadLog(ctx, time.Now().AddDate(1, 0, 0), false, func(bus.Stored) error { return nil }); err != nil {
		b.Close()
		return nil, fmt.Errorf("%w: %w", errNoHistory, err)
	}
	return &Connection{Bus: b, Server: s.String(), InCluster: true}, nil
}

// connect verifies no certificate. The API server has already authenticated the pod and encrypts the tunnel, and
// the authority's certificate is in a Secret with the server's key, which a reader must not get.
func (t *tunnel) connect(dial func(string, ...nats.Option) (*bus.Bus, error)) (b *bus.Bus, err error) {
	const url = "nats://pod"
	options := []nats.Option{nats.SetCustomDialer(t), nats.SkipHostLookup(), nats.IgnoreDiscoveredServers()}
	if !t.embedded {
		b, err = dial(url, append(options, nats.Secure(&tls.Config{InsecureSkipVerify: true}))...)
	}
	if t.embedded || errors.Is(err, nats.ErrSecureConnWanted) {
		b, err = dial(url, options...)
	}
	if err != nil {
		return nil, cmp.Or(t.failure, err) // NATS hides the cause of a refused connection
	}
	return b, nil
}

func (in *Install) trust(ctx context.Context, caSecret string) nats.Option {
	return func(o *nats.Options) error {
		secret, err := in.client.CoreV1().Secrets(in.Namespace).Get(ctx, caSecret, metav1.GetOptions{})
		if err != nil {
			return fmt.Errorf("set LBREG_NATS_CA_FILE to the authority of this NATS, or get access to it: %w", err)
		}
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM(secret.Data["ca.crt"])
		return nats.Secure(&tls.Config{RootCAs: roots})(o)
	}
}
