package admission

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"

	registration "k8s.io/client-go/applyconfigurations/admissionregistration/v1"
)

// servicePort is where lbreg listens behind a Service, and the Service's own port.
const servicePort = 9443

// Endpoint is where the API server reaches the webhooks: at a URL, or else through a Service.
type Endpoint struct {
	url                *url.URL
	namespace, service string
}

// ServiceEndpoint is for an lbreg that runs in the cluster.
func ServiceEndpoint(namespace, name string) Endpoint {
	return Endpoint{namespace: namespace, service: name}
}

// URLEndpoint is for an lbreg outside the cluster.
func URLEndpoint(address string) (Endpoint, error) {
	u, err := url.Parse(strings.TrimSuffix(address, "/"))
	if err != nil || u.Scheme != "https" || u.Hostname() == "" || *u != (url.URL{Scheme: u.Scheme, Host: u.Host}) {
		return Endpoint{}, errors.New("it must have the form https://HOST:PORT")
	}
	if port, err := strconv.ParseUint(cmp.Or(u.Port(), "443"), 10, 16); err != nil || port == 0 {
		return Endpoint{}, errors.New("its port must be from 1 to 65535")
	}
	return Endpoint{url: u}, nil
}

// host is the name that the API server expects in the certificate.
func (e Endpoint) host() string {
	if e.url != nil {
		return e.url.Hostname()
	}
	return e.service + "." + e.namespace + ".svc"
}

// listenAddress is on every interface, since the host may be that of a proxy. Only loopback stays loopback.
func (e Endpoint) listenAddress() string {
	if e.url == nil {
		return ":" + strconv.Itoa(servicePort)
	}
	port := cmp.Or(e.url.Port(), "443")
	if net.ParseIP(e.host()).IsLoopback() {
		return net.JoinHostPort(e.host(), port)
	}
	return ":" + port
}

// removalLag is how long a replica that is stopping may still be called. A call that it refused would pass unheld.
func (e Endpoint) removalLag() time.Duration {
	if e.url != nil {
		return 0
	}
	return 3 * time.Second
}

func (e Endpoint) clientConfig(path string, caBundle []byte) *registration.WebhookClientConfigApplyConfiguration {
	config := registration.WebhookClientConfig().WithCABundle(caBundle...)
	if e.url != nil {
		return config.WithURL(e.url.String() + path)
	}
	return config.WithService(registration.ServiceReference().
		WithNamespace(e.namespace).WithName(e.service).WithPort(servicePort).WithPath(path))
}
