package main

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	webhooks "github.com/lbreg/lbreg/internal/admission"
	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/test/sandbox/port"
)

// admission times the webhooks' answers for a pod that no balancer reaches, on a node that is a backend.
// It calls them as the API server would, one call at a time on one connection.
func admission(b *bench) {
	const nodes, calls = 100, 2000
	b.addNodes(nodes, "edge")
	balancers := b.newBalancers(1)
	b.register(balancers, "edge")
	address := get(port.Reserve(port.Loopback))
	defer address.Release()
	lbreg := b.startLbreg("LBREG_ADMISSION_URL=https://" + address.String())
	b.awaitBackends(balancers, nodes)
	pod := get(b.Client.CoreV1().Pods(metav1.NamespaceDefault).Create(b.ctx, &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "other", Labels: map[string]string{"app": "other"}},
		Spec:       corev1.PodSpec{NodeName: nodeName(1), Containers: []corev1.Container{{Name: "app", Image: "app"}}},
	}, metav1.CreateOptions{}))
	api := b.Client.AdmissionregistrationV1()
	var injection *registrationv1.MutatingWebhookConfiguration
	b.await("the webhooks", 100*time.Millisecond, func() bool {
		injection = get(kube.Find(b.ctx, api.MutatingWebhookConfigurations().Get, webhooks.Name))
		return injection != nil
	})
	holding := get(api.ValidatingWebhookConfigurations().Get(b.ctx, webhooks.Name, metav1.GetOptions{}))
	b.awaitIdle(lbreg)

	eviction := &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: pod.Name}}
	for _, hook := range []struct {
		what        string
		config      registrationv1.WebhookClientConfig
		object, old runtime.Object
	}{
		{"eviction", holding.Webhooks[0].ClientConfig, eviction, nil},
		{"deletion", holding.Webhooks[1].ClientConfig, nil, pod},
		{"creation", injection.Webhooks[0].ClientConfig, pod, nil},
	} {
		review := get(json.Marshal(admissionv1.AdmissionReview{Request: &admissionv1.AdmissionRequest{
			Namespace: pod.Namespace, Name: pod.Name,
			Object: runtime.RawExtension{Object: hook.object}, OldObject: runtime.RawExtension{Object: hook.old},
		}}))
		row{
			work: fmt.Sprintf("Admission answers the %s of a pod that no balancer reaches: p99", hook.what),
			unit: millis, lbreg: quantile(timeReviews(hook.config, review, calls), 0.99), target: 0.005,
		}.print()
	}
}

func timeReviews(config registrationv1.WebhookClientConfig, review []byte, calls int) (times []time.Duration) {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(config.CABundle)
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
	defer client.CloseIdleConnections()
	for range calls {
		began := time.Now()
		response := get(client.Post(*config.URL, "application/json", bytes.NewReader(review))) //nolint:bodyclose // below
		var answer admissionv1.AdmissionReview
		must(json.NewDecoder(response.Body).Decode(&answer))
		must(response.Body.Close())
		times = append(times, time.Since(began))
		if !answer.Response.Allowed || len(answer.Response.Warnings) > 0 {
			must(fmt.Errorf("the answer is %+v", answer.Response))
		}
	}
	return times
}
