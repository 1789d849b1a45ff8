package containers

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/lbreg/lbreg/test/sandbox"
)

const (
	churnInterval = 500 * time.Millisecond
	scaleDown     = `{"spec": {"taints": [{"key": "ToBeDeletedByClusterAutoscaler", "effect": "NoSchedule"}]}}`
)

// churn adds, taints and deletes nodes, and never uses an address twice.
type churn struct {
	cluster *sandbox.Cluster
	random  *rand.Rand
	steps   atomic.Int64

	// The rest may be read only while it is stopped.
	added int
	nodes []int
	// tainted and deleted have when each address's node was first asked to be.
	tainted, deleted map[string]time.Time
}

func newChurn(cluster *sandbox.Cluster) *churn {
	return &churn{
		cluster: cluster, random: rand.New(rand.NewPCG(1, 2)), tainted: map[string]time.Time{},
		deleted: map[string]time.Time{},
	}
}

func (c *churn) start() (stop func()) {
	ctx, cancel := context.WithCancel(background)
	var running sync.WaitGroup
	running.Go(func() { wait.UntilWithContext(ctx, func(context.Context) { c.step() }, churnInterval) })
	return func() { cancel(); running.Wait() }
}

// step goes on after errors, as the API server may be away. What has become of a node is read from it afterwards.
func (c *churn) step() {
	defer c.steps.Add(1)
	if len(c.nodes) < 3+c.random.IntN(5) {
		c.add()
		return
	}
	i := c.random.IntN(len(c.nodes))
	n, nodes, asked := c.nodes[i], c.cluster.Client.CoreV1().Nodes(), time.Now()
	if _, tainted := c.tainted[nodeAddress(n)]; !tainted && c.random.IntN(3) == 0 {
		if _, err := nodes.Patch(background, nodeName(n), types.MergePatchType, []byte(scaleDown),
			metav1.PatchOptions{}); mayHaveArrived(err) {
			c.tainted[nodeAddress(n)] = asked
		}
	} else if mayHaveArrived(nodes.Delete(background, nodeName(n), metav1.DeleteOptions{})) {
		c.deleted[nodeAddress(n)] = asked
		c.nodes = slices.Delete(c.nodes, i, i+1)
	}
}

// mayHaveArrived keeps a request that cannot have changed a node from excusing its removal.
func mayHaveArrived(err error) bool { return !errors.Is(err, syscall.ECONNREFUSED) }

func (c *churn) add() {
	c.added++
	c.nodes = append(c.nodes, c.added)
	_, _ = c.cluster.CreateNode(background, nodeName(c.added), nodeAddress(c.added))
}

func nodeName(n int) string    { return fmt.Sprint("churn-", n) }
func nodeAddress(n int) string { return fmt.Sprintf("10.1.%d.%d", n/200, n%200+1) }
