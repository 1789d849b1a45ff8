package oci

import (
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/oracle/oci-go-sdk/v65/common"

	"github.com/lbreg/lbreg/provider"
	"github.com/lbreg/lbreg/test/ocisim"
)

func TestBadConfigIsRefused(t *testing.T) {
	f := newFixture(t, lbID)
	tests := []struct {
		name string
		edit func(*Config)
		says string
	}{
		{"dotted region", func(c *Config) { c.Region = "evil.example" }, "not a region"},
		{"no region", func(c *Config) { c.Region = "" }, "apiKey.region"},
		{"slash in the id", func(c *Config) { c.BalancerID += "/backendSets/web" }, "balancer's OCID"},
		{"dots in the id", func(c *Config) { c.BalancerID += ".." }, "balancer's OCID"},
		{"line break in the id", func(c *Config) { c.BalancerID += "\n" }, "balancer's OCID"},
		{"id of an instance", func(c *Config) { c.BalancerID = ocisim.InstanceID("a") }, "balancer's OCID"},
		{"user and tenancy swapped", func(c *Config) { c.User, c.Tenancy = c.Tenancy, c.User }, "apiKey.tenancy"},
		{"slash in the user", func(c *Config) { c.User += "/x" }, "apiKey.user"},
		{"path in the endpoint", func(c *Config) { c.Endpoint += "/api" }, "scheme and host"},
		{"unknown identity", func(c *Config) { c.Auth = "Password" }, "InstancePrincipal"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			cfg := f.config
			tt.edit(&cfg)
			_, err := New(t.Context(), cfg)
			wantError(t, err, provider.Misconfigured, tt.says)
		})
	}
	for _, name := range []string{"", "..", "web/backends", "web?x"} {
		_, err := f.Read(t.Context(), []string{"web", name})
		wantError(t, err, provider.Misconfigured)
		wantError(t, f.tryWrite(provider.Write{Set: name}), provider.Misconfigured)
	}
	equal(t, "calls", f.sim.Count(ocisim.AnyCall), 0)
}

// hostOf returns where b would send its calls.
func hostOf(b provider.Balancer) string {
	if s, ok := b.(*balancer).service.(*lbService); ok {
		return s.client.Host
	}
	return b.(*balancer).service.(*nlbService).client.Host
}

func TestRegionSelectsTheHost(t *testing.T) {
	for _, tt := range []struct{ id, region, want string }{
		{lbID, "eu-frankfurt-1", "https://iaas.eu-frankfurt-1.oraclecloud.com"},
		{lbID, "us-langley-1", "https://iaas.us-langley-1.oraclegovcloud.com"},
		{nlbID, "FRA", "https://network-load-balancer-api.eu-frankfurt-1.oci.oraclecloud.com"},
	} {
		cfg := keyConfig(tt.id, "")
		cfg.Region = tt.region
		equal(t, "host", hostOf(mustNew(t, cfg)), tt.want)
	}
}

func TestBalancersShareConnectionsAndTrustTheCABundle(t *testing.T) {
	const callers = 8
	sim := ocisim.New()
	cloud := sim.AddBalancer(nlbID)
	var connections atomic.Int32
	server := httptest.NewUnstartedServer(sim)
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}
	server.StartTLS()
	defer server.Close()
	defer sim.Close()
	t.Setenv("OCI_DEFAULT_CERTS_PATH", writeFile(t, encodePEM("CERTIFICATE", server.Certificate().Raw)))
	replace(t, &sharedHTTPClient, sync.OnceValue(newHTTPClient))

	for range 2 {
		var arrived, done sync.WaitGroup
		arrived.Add(callers)
		cloud.Before(ocisim.GetBalancer, callers, func() { arrived.Done(); arrived.Wait() })
		for range callers {
			b := mustNew(t, keyConfig(nlbID, server.URL+"/"))
			done.Go(func() {
				if _, err := b.Read(t.Context(), nil); err != nil {
					t.Error(err)
				}
			})
		}
		done.Wait()
	}
	equal(t, "connections", connections.Load(), callers)
	if sharedHTTPClient().Transport.(*common.OciHTTPTransportWrapper).Delegate().(*http.Transport).Proxy == nil {
		t.Error("the transport ignores HTTPS_PROXY")
	}
}

func writeFile(t *testing.T, data []byte) (path string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func replace[T any](t *testing.T, variable *T, v T) {
	old := *variable
	*variable = v
	t.Cleanup(func() { *variable = old })
}
