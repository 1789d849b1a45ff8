// Package incluster finds the lbreg that runs in a cluster, and reaches its NATS through the API server.
package incluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/internal/server/election"
	"github.com/lbreg/lbreg/internal/text"
)

// ComponentLabel tells the workloads of an install apart.
const ComponentLabel = "app.kubernetes.io/component"

// bridges selects the Deployments and pods that can lead, in both layouts.
var bridges = metav1.ListOptions{
	LabelSelector: "app.kubernetes.io/name=lbreg," + ComponentLabel + " in (standalone,standalone-2,bridge)",
}

// Install is one lbreg.
type Install struct {
	Namespace string
	// Lease is nil if lbreg has never led.
	Lease *coordinationv1.Lease
	// Deployments are those that run a bridge. There are none if lbreg runs outside the cluster.
	Deployments []appsv1.Deployment
	// Pods are theirs, with the likeliest to answer first.
	Pods []corev1.Pod

	config *rest.Config
	client *kube.Client
}

// ErrNotFound means that the cluster has neither a Lease nor a Deployment of lbreg's.
var ErrNotFound = errors.New("lbreg is not installed, and has never run against this cluster")

// ErrSeveral means that it is not clear which lbreg is meant.
var ErrSeveral = errors.New("the cluster has more than one lbreg")

// Find looks in one namespace, or in all if namespace is empty.
func Find(ctx context.Context, config *rest.Config, namespace string) (*Install, error) {
	client, err := kube.New(config)
	if err != nil {
		return nil, err
	}
	in := &Install{Namespace: namespace, config: config, client: client}
	if err := in.findLease(ctx); err != nil {
		return nil, err
	}
	deployments, err := client.AppsV1().Deployments(in.Namespace).List(ctx, bridges)
	// An install that has moved leaves its Lease behind, and the new one may not have led yet.
	if err == nil && len(deployments.Items) == 0 && in.Lease != nil && !election.Held(in.Lease) {
		deployments, err = client.AppsV1().Deployments(namespace).List(ctx, bridges)
	}
	if err != nil {
		return nil, explain("list lbreg's Deployments", err)
	}
	in.Deployments = deployments.Items
	if len(in.Deployments) == 0 {
		if in.Lease == nil {
			return nil, ErrNotFound
		}
		return in, nil
	}
	in.Namespace = in.Deployments[0].Namespace
	if last := in.Deployments[len(in.Deployments)-1]; last.Namespace != in.Namespace {
		return nil, severalInstalls(in.Namespace, last.Namespace)
	}
	if in.Pods, err = in.listPods(ctx, in.Namespace, bridges); err != nil {
		return nil, err
	}
	return in, nil
}

// findLease takes the one that was renewed last.
func (in *Install) findLease(ctx context.Context) error {
	leases, err := election.Leases(ctx, in.client, in.Namespace)
	if apierrors.IsForbidden(err) {
		return explain("find lbreg by its Lease (or name its namespace in LBREG_NAMESPACE)", err)
	}
	if err != nil {
		return in.client.Unreachable(err)
	}
	if len(leases) > 1 && election.Held(&leases[1]) {
		return severalInstalls(leases[0].Namespace, leases[1].Namespace)
	}
	if len(leases) > 0 {
		in.Lease, in.Namespace = &leases[0], leases[0].Namespace
	}
	return nil
}

func severalInstalls(namespaces ...string) error {
	return fmt.Errorf("%w, in the namespaces %s: choose one with LBREG_NAMESPACE", ErrSeveral, text.Some(namespaces))
}

// Leader names the pod or the machine that holds the Lease. It is empty if none does.
func (in *Install) Leader() string { return election.HolderHost(in.Lease) }

// listPods puts ready pods first, and the leader first among those.
func (in *Install) listPods(ctx context.Context, namespace string, options metav1.ListOptions) ([]corev1.Pod, error) {
	list, err := in.client.CoreV1().Pods(namespace).List(ctx, options)
	if err != nil {
		return nil, explain("list the pods of "+namespace, err)
	}
	rank := func(pod *corev1.Pod) int {
		switch {
		case !kube.PodIsReady(pod):
			return 2
		case pod.Name != in.Leader():
			return 1
		}
		return 0
	}
	slices.SortStableFunc(list.Items, func(a, b corev1.Pod) int { return cmp.Compare(rank(&a), rank(&b)) })
	return list.Items, nil
}

// explain adds the fix to a refusal.
func explain(action string, err error) error {
	if apierrors.IsForbidden(err) {
		return fmt.Errorf("%s: %w; ask to be bound to the ClusterRole and the Role lbreg-reader", action, err)
	}
	return fmt.Errorf("%s: %w", action, err)
}
