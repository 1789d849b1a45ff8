package main

import (
	"context"
	"net"
	"net/netip"
	"strings"

	"golang.org/x/net/dns/dnsmessage"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbreg/lbreg/internal/kube"
)

// serveDNS answers for Services, and for the pods of a StatefulSet.
func serveDNS(client *kube.Client) error {
	conn, err := net.ListenPacket("udp", host+":53")
	if err != nil {
		return err
	}
	go func() {
		for packet := make([]byte, 1500); ; {
			n, from, err := conn.ReadFrom(packet)
			var message dnsmessage.Message
			if err != nil || message.Unpack(packet[:n]) != nil || len(message.Questions) != 1 {
				continue
			}
			question := message.Questions[0]
			message.Response, message.Authoritative, message.Additionals = true, true, nil
			switch address, err := netip.ParseAddr(lookUp(client, question.Name.String())); {
			case err != nil:
				message.RCode = dnsmessage.RCodeNameError
			case question.Type == dnsmessage.TypeA:
				message.Answers = []dnsmessage.Resource{{
					Header: dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class},
					Body:   &dnsmessage.AResource{A: address.As4()},
				}}
			}
			if reply, err := message.Pack(); err == nil {
				_, _ = conn.WriteTo(reply, from)
			}
		}
	}()
	return nil
}

// lookUp returns the address of SERVICE.NAMESPACE or POD.SERVICE.NAMESPACE in the cluster's domain, or "".
func lookUp(client *kube.Client, name string) string {
	name, inCluster := strings.CutSuffix(name, ".svc.cluster.local.")
	switch ctx, parts := context.Background(), strings.Split(name, "."); {
	case inCluster && len(parts) == 2:
		service, err := client.CoreV1().Services(parts[1]).Get(ctx, parts[0], metav1.GetOptions{})
		if err == nil && service.Spec.ClusterIP != corev1.ClusterIPNone {
			return service.Spec.ClusterIP
		}
	case inCluster && len(parts) == 3:
		pod, err := client.CoreV1().Pods(parts[2]).Get(ctx, parts[0], metav1.GetOptions{})
		if err == nil && pod.Spec.Subdomain == parts[1] {
			return pod.Status.PodIP
		}
	}
	return ""
}
