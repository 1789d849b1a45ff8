package kube

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

const (
	// worthAList is how many gets cost the API server about as much as a list.
	worthAList = 16
	pageSize   = 500
)

// LiveNodes returns the named nodes that exist right now, with only their UID
// and addresses. Selector is a label selector that most of them match.
//
// It takes few round trips, since a write has seconds to pass this check however slow the API server is.
func (c *Client) LiveNodes(ctx context.Context, selector string, names ...string) (map[string]*corev1.Node, error) {
	live, missing := map[string]*corev1.Node{}, sets.New(names...)
	keep := func(node *corev1.Node) {
		if node != nil && missing.Has(node.Name) {
			missing.Delete(node.Name)
			live[node.Name] = &corev1.Node{
				ObjectMeta: metav1.ObjectMeta{Name: node.Name, UID: node.UID},
				Status:     corev1.NodeStatus{Addresses: node.Status.Addresses},
			}
		}
	}

	options := metav1.ListOptions{LabelSelector: selector, Limit: pageSize}
	// A further page is only worth its round trip while more than a page of nodes is missing.
	for worth := worthAList; len(missing) >= worth; worth = pageSize {
		page, err := c.CoreV1().Nodes().List(ctx, options)
		if err != nil {
			return nil, fmt.Errorf("list nodes: %w", err)
		}
		for i := range page.Items {
			keep(&page.Items[i])
		}
		if options.Continue = page.Continue; options.Continue != "" {
			continue
		}
		if selector == "" {
			return live, nil
		}
		break
	}

	rest := sets.List(missing)
	nodes := make([]*corev1.Node, len(rest))
	err := c.Parallel.Each(len(rest), func(i int) (err error) {
		if nodes[i], err = Find(ctx, c.CoreV1().Nodes().Get, rest[i]); err != nil {
			return fmt.Errorf("get node %s: %w", rest[i], err)
		}
		return nil
	})
	for _, node := range nodes {
		keep(node)
	}
	return live, err
}
