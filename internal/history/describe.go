package history

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/text"
	"github.com/lbreg/lbreg/internal/text/when"
	"github.com/lbreg/lbreg/provider"
)

// Describe says in one line what happened. The line may hold users' text.
// If a node or a pod is named, a decision or a health report shows only its changes.
func Describe(e Entry, node string) (string, error) {
	switch {
	case e.IsAboutNode():
		return describe(e, describeNode)
	case e.IsAboutPod():
		return describe(e, describePod)
	case e.IsAboutRegistrar():
		return describe(e, describeRegistrar)
	case e.IsOutcome():
		return describe(e, func(o event.Outcome) string { return o.Set + ": " + o.Summary + "; " + Receipt(o) })
	case e.Type == event.ServiceChanged:
		return describe(e, describeService)
	case e.Type == event.LogGap:
		return describe(e, DescribeGap)
	case e.Type == event.WriteDecided:
		return describe(e, func(d event.Decision) string {
			otherNode := func(c event.Change) bool { return node != "" && c.Node != node && c.Pod != node }
			return d.Set + ": " + Summarize(slices.DeleteFunc(d.Changes, otherNode))
		})
	case e.Type == event.HealthChanged:
		return describe(e, func(report event.HealthReport) string { return describeHealthReport(report, node) })
	case e.Type == event.BalancerNamed:
		return describe(e, func(report event.NameReport) string { return describeNames(report, node) })
	case e.Type == event.BalancerReloaded:
		return describe(e, func(r event.Reload) string {
			return r.Balancer + " reloaded or restarted at " + when.Format(r.Started)
		})
	}
	return "this event type is from a newer lbreg", nil
}

func describe[T any](e Entry, words func(T) string) (string, error) {
	data, err := DataOf[T](e)
	if err != nil {
		return "", err
	}
	return words(data), nil
}

// Summarize gives the first few changes, and counts the rest.
func Summarize(changes []event.Change) string {
	each := make([]string, len(changes))
	for i, change := range changes {
		each[i] = change.String()
	}
	return text.Some(each)
}

// BackendName gives a node's name and its address, or whichever of them is known.
func BackendName(node, address string) string {
	if node == "" || address == "" {
		return node + address
	}
	return node + " (" + address + ")"
}

func describeHealthReport(report event.HealthReport, node string) string {
	var each []string
	for _, change := range report.Changes {
		if node == "" || change.Node == node || change.Pod == node {
			each = append(each, BackendName(change.Owner(), change.Address)+" "+DescribeHealth(change))
		}
	}
	return report.Set + " at " + report.Balancer + ": " + text.Some(each)
}

// DescribeHealth gives what follows the backend's name in a sentence.
func DescribeHealth(change event.HealthChange) string {
	words := "is " + strings.ToLower(string(change.Health))
	switch change.Health {
	case provider.Unchecked:
		words = "is not checked"
	case provider.HealthUnknown:
		words = "has unknown health"
	case provider.Healthy, provider.Unhealthy:
	}
	var notes phrases
	notes.add(change.Detail != "", "%s", change.Detail)
	notes.add(change.Flapping, "flapping, so not every change is logged")
	notes.add(change.Skipped > 0, "%d changes since the last report", change.Skipped)
	if len(notes) > 0 {
		words += " (" + notes.String() + ")"
	}
	return words
}

// Receipt gives the balancer's answer, with the ids that its vendor would ask for.
func Receipt(o event.Outcome) string {
	var parts phrases
	if o.Failure != nil {
		parts.add(true, "%s: %s", o.Failure.Code, o.Failure.Message)
		o.RequestID = cmp.Or(o.RequestID, o.Failure.RequestID)
	}
	parts.add(o.RequestID != "", "request %s", o.RequestID)
	parts.add(o.WorkID != "", "work request %s", o.WorkID)
	return cmp.Or(parts.String(), "done")
}

type phrases []string

func (p *phrases) add(applies bool, format string, args ...any) {
	if applies {
		*p = append(*p, fmt.Sprintf(format, args...))
	}
}

func (p *phrases) flag(before, after bool, on, off string) {
	p.add(!before && after, "%s", on)
	p.add(before && !after, "%s", off)
}

func (p *phrases) members(before, after []string, gained, lost string) {
	had, has := sets.New(before...), sets.New(after...)
	for _, member := range after {
		p.add(!had.Has(member), gained, member)
	}
	for _, member := range before {
		p.add(!has.Has(member), lost, member)
	}
}

func (p *phrases) String() string { return strings.Join(*p, ", ") }

func describeNode(change event.NodeChange) string {
	a, b := change.Before, change.After
	var p phrases
	switch {
	case b == nil:
		return "deleted"
	case a == nil:
		p.add(true, "appeared with %s", addresses(b))
		a = &event.Node{Ready: true, Addresses: b.Addresses, InstanceID: b.InstanceID, Zone: b.Zone, Labels: b.Labels}
	}
	p.flag(a.Ready, b.Ready, "Ready", "NotReady")
	p.flag(a.Cordoned, b.Cordoned, "cordoned", "uncordoned")
	p.flag(a.Deleting, b.Deleting, "being deleted", "no longer being deleted")
	p.flag(a.ShuttingDown, b.ShuttingDown, "shutting down", "no longer shutting down")
	p.flag(a.NetworkUnavailable, b.NetworkUnavailable, "network unavailable", "network available")
	p.flag(a.Excluded, b.Excluded, "excluded from balancers by its label", "no longer excluded")
	p.members(a.Taints, b.Taints, "taint %s added", "taint %s removed")
	p.members(labels(a), labels(b), "label %s set", "label %s removed")
	p.members(a.Endpoints, b.Endpoints, "ready endpoint of %s", "no ready endpoint of %s")
	p.members(readings(a), readings(b), "gate reads %s", "gate no longer reads %s")
	p.add(!slices.Equal(a.Addresses, b.Addresses), "now has %s, had %s", addresses(b), addresses(a))
	p.add(a.InstanceID != b.InstanceID, "instance %q", b.InstanceID)
	p.add(a.Zone != b.Zone, "zone %q", b.Zone)
	if !equality.Semantic.DeepEqual(a.Drain, b.Drain) {
		p.add(b.Drain == nil, "an operator withdrew the drain")
		if b.Drain != nil {
			p.add(true, "%s asked for a drain", b.Drain.Requester())
			p.add(b.Drain.Force, "forced")
		}
	}
	p.add(b.Retry != nil && (a.Retry == nil || !a.Retry.Seen.Equal(b.Retry.Seen)), "an operator asked for a retry")
	p = append(p, DescribeHolds(change)...)
	return cmp.Or(p.String(), "changed")
}

func addresses(n *event.Node) string {
	var all []string
	for _, address := range n.Addresses {
		all = append(all, address.Address)
	}
	if all == nil {
		return "no address"
	}
	return "address " + strings.Join(all, " and ")
}

func labels(n *event.Node) (all []string) {
	for _, key := range slices.Sorted(maps.Keys(n.Labels)) {
		all = append(all, key+"="+n.Labels[key])
	}
	return all
}

func readings(n *event.Node) (all []string) {
	for _, reading := range n.Readings {
		all = append(all, fmt.Sprintf("%q at %s", reading.Values, reading.Probe))
	}
	return all
}

func describeRegistrar(change event.RegistrarChange) string {
	a, b := change.Before, change.After
	switch {
	case b == nil:
		return "deleted"
	case a == nil:
		return fmt.Sprintf("appeared at generation %d", b.Generation)
	}
	var p phrases
	p.add(a.Generation != b.Generation && a.Deleting == b.Deleting, "spec edited, now generation %d", b.Generation)
	p.flag(a.Deleting, b.Deleting, "being deleted", "no longer being deleted")
	p.flag(a.Suspended, b.Suspended, "suspended", "unsuspended")
	p.add(a.SyncRequest != b.SyncRequest, "sync requested")
	return cmp.Or(p.String(), "changed")
}

func describeService(change event.ServiceChange) string {
	if change.After == nil || change.After.Missing {
		return "missing"
	}
	var p phrases
	for _, port := range change.After.Ports {
		name := fmt.Sprintf("port %d/%s", port.Port, cmp.Or(port.Protocol, "TCP"))
		p.add(port.NodePort != 0 || change.After.Selector == "", "%s has node port %d", name, port.NodePort)
		p.add(change.After.Selector != "", "%s has target port %s", name, port.TargetPort.String())
	}
	p.add(change.After.Selector != "", "selects the pods %s", change.After.Selector)
	p.add(change.After.PodsUnknown, "which cannot be seen")
	p.add(change.After.Local, "externalTrafficPolicy is Local")
	return cmp.Or(p.String(), "no ports")
}
