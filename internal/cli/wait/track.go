// Package wait follows a Kubernetes object until it reaches a goal, and reports what happens on the way.
package wait

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/cli/wait/judge"
	"github.com/lbreg/lbreg/internal/kube"
)

// The ends of a wait that are not the object's own doing.
const (
	TimedOut   judge.State = "TimedOut"
	NoActivity judge.State = "NoActivity"
)

// UnmetError is the error of a wait that ended short of its goal. The feed has reported it already.
type UnmetError struct{ judge.Verdict }

func (u *UnmetError) Error() string { return fmt.Sprintf("%s: %s", u.State, u.Message) }

// Options apply to every wait of a [Tracker]. A timeout of 0 is none.
type Options struct {
	Timeout time.Duration
	// NoActivityTimeout runs from the last change of state or Kubernetes Event.
	NoActivityTimeout time.Duration
	// Feed is called one line at a time, on the goroutine that waits.
	Feed func(Line)
}

// Tracker waits on the objects of one cluster. Each wait returns nil at its
// goal, an [*UnmetError] at any other end, and another error if it cannot watch.
type Tracker struct {
	Options
	client    dynamic.Interface
	kube      *kube.Client
	discovery *discovery.DiscoveryClient
}

// New returns a tracker. It makes no call.
func New(config *rest.Config, options Options) (*Tracker, error) {
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	kinds, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	typed, err := kube.New(config)
	if err != nil {
		return nil, err
	}
	return &Tracker{Options: options, client: client, kube: typed, discovery: kinds}, nil
}

// Ready waits until the object is ready, and first for it to exist.
func (t *Tracker) Ready(ctx context.Context, target Target, own judge.Rules) error {
	if len(own) > 0 && len(own.For(target.kind)) == 0 {
		t.Feed(warning(target, "none of the given rules is for the kind %s, so the built-in ones apply", target.kind))
	}
	return t.followObject(ctx, target, judge.Ready, notYet, func(object *unstructured.Unstructured) judge.Verdict {
		return judge.Readiness(object, own)
	})
}

// Condition waits until a node's NodeClean has the condition True at its
// current generation. Stalled is a failure.
func (t *Tracker) Condition(ctx context.Context, node, conditionType string) error {
	goal := judge.State(conditionType)
	return t.followObject(ctx, nodeClean(node), goal, notYet, func(object *unstructured.Unstructured) judge.Verdict {
		return judge.Condition(object, conditionType)
	})
}

// Deleted waits until the object is gone.
func (t *Tracker) Deleted(ctx context.Context, target Target) error {
	absent := judge.Verdict{
		State: judge.Deleted, Message: "it was not found: either it is gone already, or the name is wrong",
	}
	return t.followObject(ctx, target, judge.Deleted, absent, judge.Deletion)
}

var notYet = judge.Verdict{State: judge.Waiting, Message: "it does not exist; waiting for it to be created"}

// followObject keeps to the first object that it sees: a later one of the same name is another.
func (t *Tracker) followObject(
	ctx context.Context, target Target, goal judge.State,
	absent judge.Verdict, verdictOn func(*unstructured.Unstructured) judge.Verdict,
) error {
	w := t.newWait(target)
	var uid types.UID
	verdictOnViews := func(views [][]*unstructured.Unstructured) (judge.Verdict, error) {
		objects := views[0]
		if uid == "" && len(objects) == 0 {
			return absent, nil
		}
		if uid == "" {
			uid = objects[0].GetUID()
			w.explainWith(objects[0])
		}
		if len(objects) == 0 || objects[0].GetUID() != uid {
			return judge.Verdict{State: judge.Deleted, Message: "it was deleted"}, nil
		}
		return verdictOn(objects[0]), nil
	}
	if target.kind.Group == v1alpha1.GroupVersion.Group {
		verdictOnViews = w.whileRunning(ctx, verdictOnViews)
	}
	return w.until(ctx, goal, verdictOnViews, target.query())
}
