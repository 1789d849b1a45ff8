package wait

import (
	"context"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/restmapper"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/kube"
)

var (
	nodeKind      = schema.GroupKind{Kind: "Node"}
	podKind       = schema.GroupKind{Kind: "Pod"}
	nodeCleanKind = v1alpha1.GroupVersion.WithKind("NodeClean").GroupKind()
)

// minLookupTime lets a very short wait end as timed out, and not as a failed lookup.
const minLookupTime = 10 * time.Second

// Target names one object.
type Target struct {
	kind     schema.GroupKind
	resource schema.GroupVersionResource
	// namespace is empty if the kind has none.
	namespace, name string
}

func node(name string) Target {
	return Target{kind: nodeKind, resource: kube.NodeResource, name: name}
}

func nodeClean(name string) Target {
	return Target{kind: nodeCleanKind, resource: kube.NodeCleanResource, name: name}
}

func (t Target) String() string { return strings.ToLower(t.kind.Kind) + "/" + t.name }

func (t Target) query() query {
	return query{t.resource, t.namespace, fields.OneTermEqualSelector("metadata.name", t.name).String()}
}

// Resolve reads KIND/NAME as kubectl does. The kind may be plural or a short
// name, in any case, and may end in .GROUP or .VERSION.GROUP.
func (t *Tracker) Resolve(ctx context.Context, kindAndName, namespace string) (Target, error) {
	kind, name, _ := strings.Cut(kindAndName, "/")
	if kind == "" || name == "" || strings.Contains(name, "/") {
		return Target{}, fmt.Errorf("%q is not KIND/NAME, such as node/worker-1 or lbr/web", kindAndName)
	}
	ctx, cancel := t.bounded(ctx)
	defer cancel()
	mapping, err := t.mapping(ctx, kind)
	if meta.IsNoMatchError(err) {
		return Target{}, fmt.Errorf("the cluster has no kind %q: kubectl api-resources lists those that it has", kind)
	}
	if err != nil {
		return Target{}, fmt.Errorf("look up the kind %q: %w", kind, err)
	}
	if mapping.Scope.Name() == meta.RESTScopeNameRoot {
		namespace = ""
	}
	return Target{
		kind: mapping.GroupVersionKind.GroupKind(), resource: mapping.Resource, namespace: namespace, name: name,
	}, nil
}

func (t *Tracker) mapping(ctx context.Context, kind string) (*meta.RESTMapping, error) {
	cached := memory.NewMemCacheClientWithContext(t.discovery)
	groups, err := restmapper.GetAPIGroupResourcesWithContext(ctx, cached)
	if err != nil {
		return nil, err
	}
	mapper := restmapper.NewShortcutExpanderWithContext(restmapper.NewDiscoveryRESTMapperWithContext(groups),
		cached, nil)

	// In a.b.c, b may be a version or part of the group.
	versioned, unversioned := schema.ParseResourceArg(strings.ToLower(kind))
	var found schema.GroupVersionKind
	if versioned != nil {
		found, _ = mapper.KindForWithContext(ctx, *versioned)
	}
	if found.Empty() {
		if found, err = mapper.KindForWithContext(ctx, unversioned.WithVersion("")); err != nil {
			return nil, err
		}
	}
	return mapper.RESTMappingWithContext(ctx, found.GroupKind(), found.Version)
}

// bounded keeps the calls that come before a wait from hanging for longer than the wait may.
func (t *Tracker) bounded(ctx context.Context) (context.Context, context.CancelFunc) {
	if t.Timeout == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, max(t.Timeout, minLookupTime))
}
