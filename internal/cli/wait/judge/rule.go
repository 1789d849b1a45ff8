package judge

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/util/jsonpath"
)

// Rules are checked in order. Every rule of a kind must be ready, and any can fail.
type Rules []Rule

// Rule judges what one JSONPath picks. A value that is missing, or in none of the lists, is pending.
type Rule struct {
	// Group is nil for any group, and empty for the core one.
	Group    *string `json:"group"`
	Kind     string  `json:"kind"`
	JSONPath path    `json:"jsonPath"`
	// Name is what messages call the value. The default is made from the JSONPath.
	Name string `json:"name"`

	Ready   values `json:"ready"`
	Pending values `json:"pending"`
	Failed  values `json:"failed"`
	// Done values are ready, whatever later rules say.
	Done values `json:"done"`
	// Equals picks the one value that is ready.
	Equals path `json:"equals"`
	// Message picks an explanation to show.
	Message path `json:"message"`
}

// For returns the rules of one kind.
func (rules Rules) For(kind schema.GroupKind) Rules {
	return slices.DeleteFunc(slices.Clone(rules), func(r Rule) bool {
		return !strings.EqualFold(r.Kind, kind.Kind) || r.Group != nil && *r.Group != kind.Group
	})
}

// judge names the first rule that is pending, though a later one can still fail.
func (rules Rules) judge(object *unstructured.Unstructured) Verdict {
	var pending, ready Verdict
	for _, rule := range rules {
		v, done := rule.judge(object)
		switch {
		case v.State == Failed:
			return v
		case done:
			return cmp.Or(pending, v)
		case !rule.canBeReady():
		case v.State == Waiting:
			pending = cmp.Or(pending, v)
		default:
			ready = v
		}
	}
	return cmp.Or(pending, ready, verdict(Waiting, "no rule for its kind has found it ready"))
}

// canBeReady is false for a rule that only ever ends the wait early.
func (r Rule) canBeReady() bool { return len(r.Ready) > 0 || r.Equals != "" }

func (r Rule) judge(object *unstructured.Unstructured) (v Verdict, done bool) {
	name := cmp.Or(r.Name, r.JSONPath.words())
	seen, err := r.JSONPath.pick(object)
	if err != nil {
		return verdict(Waiting, "%s cannot be read; correct the rule's jsonPath: %v", name, err), false
	}
	ready := r.Ready
	if r.Equals != "" {
		ready, _ = r.Equals.pick(object)
		if len(seen) == 0 {
			seen = values{"0"} // Kubernetes leaves out a count of zero.
		}
	}

	v, done = verdict(Waiting, "%s is %s", name, seen.list(", ")), r.Done.hasAll(seen)
	switch {
	case slices.ContainsFunc(seen, r.Failed.has):
		v.State = Failed
	case done || ready.hasAll(seen):
		v.State = Ready
	case len(ready) == 0:
		v.Message += fmt.Sprintf(", and %s is missing", r.Equals.words())
	case len(seen) > 0 && !r.Pending.hasAll(seen):
		v.Message += ", not " + ready.list(" or ")
	}
	if why, _ := r.Message.pick(object); len(why) > 0 {
		v.Message += ": " + strings.Join(why, "; ")
	}
	return v, done
}

// values match in any case, and "*" matches every value.
type values []string

func (vs values) has(value string) bool {
	return slices.ContainsFunc(vs, func(v string) bool { return v == "*" || strings.EqualFold(v, value) })
}

func (vs values) hasAll(seen values) bool {
	return len(seen) > 0 && !slices.ContainsFunc(seen, func(v string) bool { return !vs.has(v) })
}

func (vs values) list(separator string) string {
	return cmp.Or(strings.Join(vs, separator), "missing")
}

// path is a JSONPath as kubectl takes it.
type path string

var (
	conditionField = regexp.MustCompile(`conditions\[\?\(@\.type *== *["']([^"']+)["']\)\]\.(\w+)\}$`)
	// subscript is an index or a filter. One that quotes a key is part of the name.
	subscript = regexp.MustCompile(`\[[^'\]][^\]]*\]`)
	word      = regexp.MustCompile(`[A-Z]?[a-z0-9]+|[A-Z]+`)
)

// words names what the path picks, for people: {.status.readyReplicas} is "ready replicas".
func (p path) words() string {
	switch found := conditionField.FindStringSubmatch(string(p)); {
	case found != nil && found[2] == "status":
		return found[1]
	case found != nil:
		return "the " + found[2] + " of " + found[1]
	}
	words := word.FindAllString(subscript.ReplaceAllString(string(p), ""), -1)
	if len(words) > 1 && words[0] == "status" {
		words = words[1:]
	}
	return cmp.Or(strings.ToLower(strings.Join(words, " ")), "the value")
}

// pick parses the path afresh, since a parsed one keeps state. It leaves out null and empty values.
func (p path) pick(object *unstructured.Unstructured) (values, error) {
	parsed := jsonpath.New("").AllowMissingKeys(true)
	if err := parsed.Parse(string(p)); err != nil {
		return nil, err
	}
	results, err := parsed.FindResults(object.Object)
	if err != nil {
		return nil, err
	}
	var picked values
	for _, result := range slices.Concat(results...) {
		if value := result.Interface(); value != nil && value != "" {
			picked = append(picked, fmt.Sprint(value))
		}
	}
	return picked, nil
}
