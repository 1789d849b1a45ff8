package doctor

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/cli/incluster"
	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/internal/text"
)

type knativeService struct {
	Spec struct {
		Template corev1.PodTemplateSpec `json:"template"`
	} `json:"spec"`
	Status struct {
		Conditions []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

// onKnative reports whether the functions run apart from the bridge.
func (d *doctor) onKnative() bool {
	return d.inPods() && d.install.Deployments[0].Labels[incluster.ComponentLabel] == "bridge"
}

func (d *doctor) checkFunctions(ctx context.Context, r *report) {
	if d.onKnative() {
		d.checkKnativeServices(ctx, r)
		d.checkActivators(ctx, r)
	}
	if d.outage != nil && d.outage.Component != "" && d.outage.Component != "bridge" {
		r.fail("%s", d.outage.Describe(time.Now())).fix("look for \"will retry\" in %s", d.logs())
		return
	}
	if err := d.whyStale(); err != nil {
		r.unknown("their work", err)
		return
	}
	undone, err := d.awaitWork(ctx)
	if err != nil {
		r.unknown("their work", err)
		return
	}
	for _, function := range bus.Functions {
		if left := undone[function]; left.Len() > 0 {
			r.fail("%s has not handled %s in %s", function, text.Some(sets.List(left)), d.Patience).
				fix("make sure that it runs, and look for \"will retry\" in %s", d.logs())
		}
	}
	switch {
	case slices.ContainsFunc(r.findings, func(f *Finding) bool { return f.Result != Warning }):
	case len(d.registrars) == 0:
		r.unknown("reconcile and status", errors.New("there is no registrar, so they have had no work")).
			fix("apply a registrar, and run lbreg doctor again")
	default:
		r.ok("each has handled every node and registrar, and the leader sees none stuck")
	}
}

func (d *doctor) checkKnativeServices(ctx context.Context, r *report) {
	d.functions = map[string]*knativeService{}
	for _, function := range bus.Functions {
		service, name, namespace := &knativeService{}, "lbreg-"+string(function), d.install.Namespace
		err := d.get(ctx, service, "/apis/serving.knative.dev/v1/namespaces", namespace, "services", name)
		if err == nil {
			d.functions[string(function)] = service
		}
		switch ready := meta.FindStatusCondition(service.Status.Conditions, "Ready"); {
		case apierrors.IsNotFound(err):
			r.fail("the Knative Service %s does not exist", name).
				fix("install Knative Serving if it is missing, and apply lbreg's manifests again")
		case err != nil:
			r.unknown("the Knative Service "+name, err)
		case ready == nil:
			r.fail("Knative has not seen the Service %s", name).fix("see kubectl -n knative-serving get pods")
		case ready.Status != metav1.ConditionTrue:
			cause := strings.Trim(ready.Reason+": "+ready.Message, ": ")
			r.fail("the Knative Service %s is not ready: %s", name, cause).
				fix("kubectl -n %s describe ksvc %s", namespace, name)
		}
	}
}

// checkActivators looks at what wakes a function that has scaled to zero.
func (d *doctor) checkActivators(ctx context.Context, r *report) {
	pods, err := d.client.CoreV1().Pods("").List(ctx, metav1.ListOptions{LabelSelector: "app=activator,role=activator"})
	if err != nil {
		r.unknown("Knative's activators", err)
		return
	}
	switch nodes := checkEachPod(&report{}, pods.Items); nodes.Len() {
	case 0:
		r.fail("Knative has no ready activator, so a function at zero cannot wake").
			fix("see kubectl -n knative-serving get pods")
	case 1:
		r.warn("Knative's activators are on one node, so no function can wake if it dies").
			fix(`kubectl -n knative-serving patch hpa activator -p '{"spec":{"minReplicas":2}}'`)
	}
}

// work has, for each function, the objects that it has yet to handle.
type work map[bus.Function]sets.Set[string]

// awaitWork returns what was undone at every look, so that a change just before or during the check does not count.
func (d *doctor) awaitWork(ctx context.Context) (undone work, err error) {
	// Running out of time leaves the answer of the last look.
	_ = wait.PollUntilContextTimeout(ctx, time.Second/2, d.Patience, true, func(context.Context) (bool, error) {
		var now work
		if now, err = d.undoneWork(ctx); err != nil {
			return false, err
		}
		left := 0
		for function := range now {
			if undone != nil {
				now[function] = now[function].Intersection(undone[function])
			}
			left += now[function].Len()
		}
		undone = now
		return left == 0, nil
	})
	return undone, err
}

func (d *doctor) undoneWork(ctx context.Context) (work, error) {
	undone := work{bus.NodeEvents: {}, bus.Reconcile: {}, bus.Status: {}}
	nodes, nodesErr := d.client.Metadata.Resource(kube.NodeResource).List(ctx, metav1.ListOptions{})
	records, recordsErr := d.client.Metadata.Resource(kube.NodeCleanResource).List(ctx, metav1.ListOptions{})
	d.registrars, _, d.unlisted = d.client.ListRegistrars(ctx)
	if err := cmp.Or(nodesErr, recordsErr, d.unlisted); err != nil {
		return nil, err
	}
	for _, node := range nodes.Items {
		undone[bus.NodeEvents].Insert("node " + node.Name)
	}
	for _, record := range records.Items {
		undone[bus.NodeEvents].Delete("node " + record.Name)
	}
	for _, registrar := range d.registrars {
		if registrar.Status.ObservedGeneration != registrar.Generation {
			undone[bus.Status].Insert("registrar " + registrar.Name)
		}
		if awaitsReconcile(registrar) {
			undone[bus.Reconcile].Insert("registrar " + registrar.Name)
		}
	}
	return undone, nil
}

// awaitsReconcile leaves out a registrar that reconcile skips, or has reported that it cannot save a ledger for.
func awaitsReconcile(r *v1alpha1.LBRegistrar) bool {
	return !r.Suspended() && !isForeign(r) && slices.ContainsFunc(r.Spec.BalancerIDs(), func(id string) bool {
		return r.Ledger.Balancer(id).Generation != r.Generation && r.Status.LedgerError(id) == ""
	})
}
