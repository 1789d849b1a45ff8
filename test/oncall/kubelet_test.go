package oncall_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/streaming/pkg/httpstream"
	"k8s.io/streaming/pkg/httpstream/spdy"
)

// kubelet stands in for the port-forwarding of a real one. test/cluster has the real one.
type kubelet struct {
	*httptest.Server
	// targets has an address for each "pod:port". An empty one never answers, like a dead node.
	targets sync.Map
}

func newKubelet(t *testing.T) *kubelet {
	k, mux := &kubelet{}, http.NewServeMux()
	mux.HandleFunc("/portForward/{namespace}/{pod}", func(w http.ResponseWriter, r *http.Request) {
		if _, err := httpstream.Handshake(r, w, []string{portforward.PortForwardProtocolV1Name}); err != nil {
			return
		}
		streams := make(chan httpstream.Stream, 2)
		connection := spdy.NewResponseUpgrader().UpgradeResponse(w, r, func(s httpstream.Stream, replied <-chan struct{}) error {
			go func() { <-replied; streams <- s }()
			return nil
		})
		if connection != nil {
			defer connection.Close()
			k.forward(r.PathValue("pod"), <-streams, <-streams)
			<-connection.CloseChan()
		}
	})
	k.Server = httptest.NewTLSServer(mux)
	t.Cleanup(k.Close)
	return k
}

func (k *kubelet) forward(pod string, failure, data httpstream.Stream) {
	port := data.Headers().Get(corev1.PortHeader)
	address, listens := k.targets.Load(pod + ":" + port)
	if address == "" {
		return
	}
	defer data.Close()
	defer failure.Close()
	if !listens {
		fmt.Fprintf(failure, "port %s: connection refused", port)
		return
	}
	target, err := net.Dial("tcp", address.(string))
	if err != nil {
		fmt.Fprint(failure, err)
		return
	}
	go func() {
		_, _ = io.Copy(target, data)
		_ = target.Close()
	}()
	_, _ = io.Copy(data, target)
}

// register makes a node lead to the kubelet.
func (k *kubelet) register(node *corev1.Node) {
	node.Status.DaemonEndpoints.KubeletEndpoint.Port = int32(k.Listener.Addr().(*net.TCPAddr).Port)
}
