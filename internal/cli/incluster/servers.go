package incluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/lbreg/lbreg/internal/kube"
)

const natsPort = "4222"

// server is a NATS server of the install: a port of a pod, or else a URL outside the cluster.
type server struct {
	pod  *corev1.Pod
	port string
	// embedded means that lbreg itself runs the server.
	embedded bool
	url      string
	// caSecret has the authority of its certificate, if that is a private one.
	caSecret string
}

func (s server) String() string {
	if s.pod == nil {
		return "NATS at " + s.url
	}
	return "pod " + s.pod.Namespace + "/" + s.pod.Name
}

// servers lists those that may answer, the likeliest first.
func (in *Install) servers(ctx context.Context, settings Settings) ([]server, error) {
	switch settings.NatsURL {
	case hidden:
		return nil, errors.New("lbreg's LBREG_NATS_URL is not in its ConfigMap: give --nats URL, and no --context")
	case "":
		_, port, _ := net.SplitHostPort(settings.NatsListen)
		return running(in.Namespace, in.Pods, func(pod *corev1.Pod) server {
			return server{pod: pod, port: cmp.Or(port, natsPort), embedded: true}
		})
	}
	var outside []server
	for address := range strings.SplitSeq(settings.NatsURL, ",") {
		if address = strings.TrimSpace(address); !strings.Contains(address, "://") {
			address = "nats://" + address
		}
		u, err := url.Parse(address)
		if err != nil {
			return nil, errors.New("lbreg's LBREG_NATS_URL is not a list of URLs: correct its settings")
		}
		if servers, err := in.serversBehind(ctx, u); len(servers) > 0 || err != nil {
			return servers, err
		}
		outside = append(outside, server{url: u.Scheme + "://" + u.Host, caSecret: settings.CASecret})
	}
	return outside, nil
}

// serversBehind returns the pods that an address leads to from lbreg's pod, or none if it is outside the cluster.
func (in *Install) serversBehind(ctx context.Context, u *url.URL) ([]server, error) {
	host, port := u.Hostname(), cmp.Or(u.Port(), natsPort)
	// On the caller's machine, this address would be some other NATS.
	if ip := net.ParseIP(host); strings.EqualFold(host, "localhost") || ip.IsLoopback() || ip.IsUnspecified() {
		return running(in.Namespace, in.Pods, func(pod *corev1.Pod) server { return server{pod: pod, port: port} })
	}
	namespace, name := serviceOf(host, in.Namespace)
	if name == "" {
		return nil, nil
	}
	service, err := kube.Find(ctx, in.client.CoreV1().Services(namespace).Get, name)
	if err != nil {
		return nil, explain("read the Service of NATS", err)
	}
	if service == nil || len(service.Spec.Selector) == 0 {
		return nil, nil
	}
	selector := labels.Set(service.Spec.Selector).String()
	pods, err := in.listPods(ctx, namespace, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return nil, err
	}
	return running(namespace, pods, func(pod *corev1.Pod) server {
		return server{pod: pod, port: targetPort(service, pod, port)}
	})
}

// serviceOf returns the Service that a host may name in the cluster's DNS. The name is empty if it cannot be one.
func serviceOf(host, ownNamespace string) (namespace, name string) {
	parts := strings.Split(host, ".")
	switch svc := slices.Index(parts, "svc"); {
	case net.ParseIP(host) != nil:
	case len(parts) == 1:
		return ownNamespace, host
	case len(parts) == 2:
		return parts[1], parts[0]
	case svc >= 2:
		return parts[svc-1], parts[svc-2]
	}
	return "", ""
}

func targetPort(service *corev1.Service, pod *corev1.Pod, port string) string {
	i := slices.IndexFunc(service.Spec.Ports, func(p corev1.ServicePort) bool { return fmt.Sprint(p.Port) == port })
	if i < 0 {
		return port
	}
	target := service.Spec.Ports[i].TargetPort
	for _, c := range pod.Spec.Containers {
		for _, p := range c.Ports {
			if target.Type == intstr.String && p.Name == target.StrVal {
				return strconv.Itoa(int(p.ContainerPort))
			}
		}
	}
	return target.String()
}

func running(namespace string, pods []corev1.Pod, at func(*corev1.Pod) server) (servers []server, err error) {
	for i := range pods {
		if pods[i].Status.Phase == corev1.PodRunning {
			servers = append(servers, at(&pods[i]))
		}
	}
	if len(servers) == 0 {
		err = fmt.Errorf("no pod that has lbreg's history is running: see kubectl -n %s get pods", namespace)
	}
	return servers, err
}
