package oci

import (
	"context"
	"crypto/tls"
	"net/http"
	"net/http/httptrace"
	"sync"
	"sync/atomic"

	"github.com/oracle/oci-go-sdk/v65/common"

	"github.com/lbreg/lbreg/provider"
)

// maxIdleConns is enough for a few hundred balancers on one regional host.
// Go's default of two would cost a TLS handshake for nearly every call.
const maxIdleConns = 256

var sharedHTTPClient = sync.OnceValue(newHTTPClient)

// newHTTPClient returns the SDK's own client, which obeys the proxy, CA bundle
// and timeout variables, with a larger pool.
func newHTTPClient() *http.Client {
	client := common.DefaultBaseClientWithSigner(nil).HTTPClient.(*http.Client)
	wrapper := client.Transport.(*common.OciHTTPTransportWrapper)
	wrapper.TransportTemplate = func(config *tls.Config) (http.RoundTripper, error) {
		transport, err := common.DefaultTransport(config)
		if err != nil {
			return nil, err
		}
		transport.MaxIdleConns, transport.MaxIdleConnsPerHost = 2*maxIdleConns, maxIdleConns
		return transport, nil
	}
	return client
}

// connection is where calls go, and who signs them.
type connection struct {
	identity identity
	region   string
	endpoint string
	limiter  *healthLimiter
}

// regionsMu guards the SDK's table of regions, which a lookup may write to.
var regionsMu sync.Mutex

// configure sets up an SDK client without its constructor, which would add a
// circuit breaker and a connection pool, and retry a principal's 401.
func (c connection) configure(client *common.BaseClient, basePath string, setRegion func(string)) {
	*client = common.DefaultBaseClientWithSigner(c)
	client.HTTPClient = c
	client.BasePath = basePath
	client.Configuration.RetryPolicy = new(common.NoRetryPolicy())
	if client.Host = c.endpoint; client.Host == "" {
		regionsMu.Lock()
		defer regionsMu.Unlock()
		setRegion(c.region)
	}
}

// Sign is the SDK's HTTPRequestSigner.
func (c connection) Sign(r *http.Request) error {
	creds, err := c.identity.credentials(callerContext(r))
	if err != nil {
		return err
	}
	if err := common.DefaultRequestSigner(creds).Sign(r); err != nil {
		return errorf(provider.Unauthenticated, "the key cannot sign (%v); make a new API key", err)
	}
	return nil
}

// Do is the SDK's HTTPRequestDispatcher. Only here can a write that was
// never sent be told from one that may still take effect.
func (c connection) Do(r *http.Request) (*http.Response, error) {
	var connected atomic.Bool
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}
	response, err := sharedHTTPClient().Do(r.WithContext(httptrace.WithClientTrace(callerContext(r), trace)))
	if err != nil && r.Method == http.MethodPut && !connected.Load() {
		return nil, errorf(provider.Failed, "the write was not sent to OCI: %s", sanitize(err.Error()))
	}
	if err == nil && response.StatusCode == http.StatusTooManyRequests {
		c.limiter.throttled()
	}
	return response, err
}

type callerKey struct{}

// sdkContext hides the end of ctx from the SDK, though not from Sign and Do.
// When its context ends, the SDK abandons the goroutine that makes the call,
// and races with it for the response.
func sdkContext(ctx context.Context) context.Context {
	return context.WithValue(context.WithoutCancel(ctx), callerKey{}, ctx)
}

func callerContext(r *http.Request) context.Context {
	if ctx, ok := r.Context().Value(callerKey{}).(context.Context); ok {
		return ctx
	}
	return r.Context()
}

// value returns what an optional field of the SDK points to, or the zero value.
func value[T any](p *T) T {
	if p == nil {
		var zero T
		return zero
	}
	return *p
}
