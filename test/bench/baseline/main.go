// Command baseline is the least that could do lbreg's job: a bare informer
// that reads and writes each set through the SDK, with no safety at all. The
// benchmarks run it beside lbreg, so that a noisy machine cancels out.
package main

import (
	"context"
	"flag"
	"log"
	"os"
	"slices"
	"time"

	"github.com/oracle/oci-go-sdk/v65/common"
	nlb "github.com/oracle/oci-go-sdk/v65/networkloadbalancer"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	listers "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"
)

var (
	tenancy     = flag.String("tenancy", "", "OCID of the tenancy")
	user        = flag.String("user", "", "OCID of the user")
	fingerprint = flag.String("fingerprint", "", "fingerprint of the key in $KEY")
	endpoint    = flag.String("endpoint", "", "URL of the simulator")
	set         = flag.String("set", "", "backend set of each Network Load Balancer in the arguments")
	port        = flag.Int("port", 0, "port of the backends")
	pool        = flag.String("pool", "", "value of the label pool on the nodes to register")
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	flag.Parse()
	ctx := context.Background()
	client := must(nlb.NewNetworkLoadBalancerClientWithConfigurationProvider(
		common.NewRawConfigurationProvider(*tenancy, *user, "eu-frankfurt-1", *fingerprint, os.Getenv("KEY"), nil)))
	client.Host = *endpoint

	config := must(clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG")))
	config.DisableCompression = true
	factory := informers.NewSharedInformerFactory(kubernetes.NewForConfigOrDie(config), 0)
	nodes := factory.Core().V1().Nodes()
	wakes := make([]chan struct{}, flag.NArg())
	for i := range wakes {
		wakes[i] = make(chan struct{}, 1)
	}
	wake := func(any) {
		for _, c := range wakes {
			select {
			case c <- struct{}{}:
			default:
			}
		}
	}
	must(nodes.Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: wake, DeleteFunc: wake}))
	factory.Start(ctx.Done())
	<-nodes.Informer().HasSyncedChecker().Done()

	for i, id := range flag.Args() {
		go func() {
			for range wakes[i] {
				sync(ctx, client, id, nodes.Lister())
			}
		}()
	}
	select {}
}

func sync(ctx context.Context, client nlb.NetworkLoadBalancerClient, id string, nodes listers.NodeLister) {
	current := must(client.GetBackendSet(ctx,
		nlb.GetBackendSetRequest{NetworkLoadBalancerId: &id, BackendSetName: set}))
	selected := must(nodes.List(labels.SelectorFromSet(labels.Set{"pool": *pool})))
	if len(selected) == len(current.Backends) && !slices.ContainsFunc(selected, func(node *corev1.Node) bool {
		return !slices.ContainsFunc(current.Backends,
			func(b nlb.Backend) bool { return *b.IpAddress == node.Status.Addresses[0].Address })
	}) {
		return
	}
	backends := []nlb.BackendDetails{}
	for _, node := range selected {
		backends = append(backends, nlb.BackendDetails{IpAddress: &node.Status.Addresses[0].Address, Port: port})
	}
	accepted := must(client.UpdateBackendSet(ctx, nlb.UpdateBackendSetRequest{
		NetworkLoadBalancerId: &id, BackendSetName: set,
		UpdateBackendSetDetails: nlb.UpdateBackendSetDetails{
			Backends: backends, IsPreserveSource: new(false),
			HealthChecker: &nlb.HealthCheckerDetails{Protocol: nlb.HealthCheckProtocolsTcp},
		},
	}))
	poll := wait.Backoff{Duration: 20 * time.Millisecond, Factor: 1.5, Steps: 100, Cap: 500 * time.Millisecond}
	_ = poll.DelayFunc().Until(ctx, false, true, func(ctx context.Context) (bool, error) {
		work := must(client.GetWorkRequest(ctx, nlb.GetWorkRequestRequest{WorkRequestId: accepted.OpcWorkRequestId}))
		return work.TimeFinished != nil, nil
	})
}
