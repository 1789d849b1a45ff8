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

// LiveNodes returns the named nodes that exist right now, with only their UID and addresses. They must not be
// changed. Selector is a label selector that most of them match.
//
// It takes few round trips, since a write has seconds to pass this check however slow the API server is.
func (c *Client) LiveNodes(ctx context.Context, selector string, names ...string) (map[string]*corev1.Node, error) {
	live, missing := map[string]*corev1.Node{}, sets.New(names...)
	options := metav1.ListOptions{LabelSelector: selector, Limit: pageSize}
	// A further page is only worth its round trip while more than a page of nodes is missing.
	for worth := worthAList; len(missing) >= worth; worth = pageSize {
		page, err := c.listNodes(ctx, options)
		if err != nil {
			return nil, fmt.Errorf("list nodes: %w", err)
		}
		for i := range page.Items {
			if node := &page.Items[i]; missing.Has(node.Name) {
				missing.Delete(node.Name)
				live[node.Name] = node
			}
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
		if nodes[i], err = c.findNode(ctx, rest[i]); err != nil {
			return fmt.Errorf("get node %s: %w", rest[i], err)
		}
		return nil
	})
	for _, node := range nodes {
		if node != nil {
			live[node.Name] = node
		}
	}
	return live, err
}

func (c *Client) listNodes(ctx context.Context, options metav1.ListOptions) (*corev1.NodeList, error) {
	key := options.LabelSelector + " " + options.Continue
	return c.nodeLists.do(ctx, key, func(ctx context.Context) (*corev1.NodeList, error) {
		page, err := c.CoreV1().Nodes().List(ctx, options)
		if err != nil {
			return nil, err
		}
		for i := range page.Items {
			page.Items[i] = addressesOnly(&page.Items[i])
		}
		return page, nil
	})
}

func (c *Client) findNode(ctx context.Context, name string) (*corev1.Node, error) {
	return c.nodes.do(ctx, name, func(ctx context.Context) (*corev1.Node, error) {
		node, err := Find(ctx, c.CoreV1().Nodes().Get, name)
		if node == nil {
			return nil, err
		}
		return new(addressesOnly(node)), nil
	})
}

func addressesOnly(node *corev1.Node) corev1.Node {
	return corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: node.Name, UID: node.UID},
		Status:     corev1.NodeStatus{Addresses: node.Status.Addresses},
	}
}
