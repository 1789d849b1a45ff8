package incluster

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/streaming/pkg/httpstream"
)

// forwardTimeout bounds the wait for a pod whose node has died.
const forwardTimeout = 8 * time.Second

// tunnel dials one port of a pod through the API server. Unlike kubectl port-forward, it listens on no port that
// another user of this machine could use.
type tunnel struct {
	*Install
	server
	// failure is that of the last dial.
	failure error
}

func (in *Install) podRequest(pod *corev1.Pod, subresource string) *rest.Request {
	return in.client.CoreV1().RESTClient().Post().
		Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource(subresource)
}

// Dial implements [nats.CustomDialer]. It ignores the address.
func (t *tunnel) Dial(string, string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(context.Background(), forwardTimeout)
	defer cancel()
	// client-go's dialers take no context. A pipe also gives the stream the deadlines that NATS sets.
	ours, theirs := net.Pipe()
	opened := make(chan error, 2)
	go func() {
		defer theirs.Close()
		opened <- t.forward(ctx, theirs, func() { opened <- nil })
	}()
	var err error
	select {
	case err = <-opened:
	case <-ctx.Done():
		err = fmt.Errorf("no answer within %s: its node may be down", forwardTimeout)
	}
	if err != nil {
		_ = ours.Close()
		t.failure = explain("forward port "+t.port, err)
		return nil, t.failure
	}
	return ours, nil
}

// forward copies between the pod and local until either closes. It calls opened once the server has greeted.
// Until then, the end of ctx ends it too.
func (t *tunnel) forward(ctx context.Context, local net.Conn, opened func()) error {
	connection, err := t.upgrade()
	if err != nil {
		return err
	}
	defer connection.Close()
	keepOpen := context.AfterFunc(ctx, func() { _ = connection.Close() })
	open := func(streamType string) (httpstream.Stream, error) {
		headers := http.Header{}
		headers.Set(corev1.StreamType, streamType)
		headers.Set(corev1.PortHeader, t.port)
		headers.Set(corev1.PortForwardRequestIDHeader, "0")
		return connection.CreateStream(headers)
	}
	failure, err := open(corev1.StreamTypeError)
	if err != nil {
		return err
	}
	_ = failure.Close() // this closes only our direction
	data, err := open(corev1.StreamTypeData)
	if err != nil {
		return err
	}
	// A stream that nobody reads holds up the other.
	cause := make(chan string, 1)
	go func() {
		message, _ := io.ReadAll(failure)
		cause <- string(message)
		if len(message) > 0 {
			_ = data.Reset()
		}
	}()
	remote := bufio.NewReader(data)
	if _, err := remote.Peek(1); err != nil {
		return fmt.Errorf("nothing answers there: %s", <-cause)
	}
	keepOpen()
	opened()
	go func() {
		_, _ = io.Copy(data, local)
		_ = data.Reset()
	}()
	_, err = io.Copy(local, remote)
	return err
}

// upgrade tries WebSocket and then SPDY, as kubectl does: proxies pass only the first, and older servers the second.
func (t *tunnel) upgrade() (httpstream.Connection, error) {
	url := t.podRequest(t.pod, "portforward").URL()
	overWebSocket, err := portforward.NewSPDYOverWebsocketDialerForStreaming(url, t.config)
	if err != nil {
		return nil, err
	}
	transport, upgrader, err := spdy.RoundTripperFor(t.config)
	if err != nil {
		return nil, err
	}
	plain := spdy.NewDialerForStreaming(upgrader, &http.Client{Transport: transport}, http.MethodPost, url)
	connection, _, err := portforward.NewFallbackDialerForStreaming(overWebSocket, plain, cannotUpgrade).
		Dial(portforward.PortForwardProtocolV1Name)
	// client-go gives only the text of a refused upgrade.
	if err != nil && strings.Contains(err.Error(), " is forbidden: ") {
		refusal := metav1.Status{Reason: metav1.StatusReasonForbidden, Message: err.Error()}
		err = &apierrors.StatusError{ErrStatus: refusal}
	}
	return connection, err
}

func cannotUpgrade(err error) bool {
	return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
}
