package judge

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"sync"

	"k8s.io/client-go/util/jsonpath"

	"github.com/lbreg/lbreg/internal/text"
)

//go:embed builtin.yaml
var builtInFile []byte

var builtIn = sync.OnceValue(func() Rules {
	rules, err := Load(bytes.NewReader(builtInFile))
	if err != nil {
		panic(fmt.Errorf("the built-in rules: %w", err))
	}
	return rules
})

// Load reads a file of rules, in YAML or JSON.
func Load(r io.Reader) (Rules, error) {
	documents, err := text.Documents(r)
	if err != nil {
		return nil, err
	}
	var rules Rules
	for _, document := range documents {
		var file struct {
			Rules []json.RawMessage `json:"rules"`
		}
		if err := text.UnmarshalStrict(document, &file); err != nil {
			return nil, fmt.Errorf(`it must hold one key, "rules", with a list: %w`, err)
		}
		for _, source := range file.Rules {
			rule, err := parseRule(source)
			if err != nil {
				return nil, fmt.Errorf("rule %d: %w", len(rules)+1, err)
			}
			rules = append(rules, rule)
		}
	}
	if len(rules) == 0 {
		return nil, errors.New(`it holds no rule: list them under "rules"`)
	}
	return rules, nil
}

// These limits keep a rule quick to parse and to check.
const (
	maxPathLength = 1024
	maxListLength = 100
)

var (
	kindPattern = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9-]*$`)
	// A JSONPath takes whatever is outside its braces for text to print.
	pathPattern = regexp.MustCompile(`^\{[^{}]+\}$`)
)

func parseRule(source json.RawMessage) (Rule, error) {
	var r Rule
	if err := text.UnmarshalStrict(source, &r); err != nil {
		return r, err
	}
	switch {
	case !kindPattern.MatchString(r.Kind):
		return r, fmt.Errorf("kind is %.80q: give the kind alone, such as Deployment, and set group", r.Kind)
	case r.JSONPath == "":
		return r, errors.New("jsonPath is missing: give one such as '{.status.phase}'")
	case len(r.Ready) > 0 && r.Equals != "":
		return r, errors.New("it has both ready and equals: remove one")
	case !r.canBeReady() && len(r.Failed)+len(r.Done) == 0:
		return r, errors.New("it decides nothing: give ready, equals, failed or done")
	}
	for _, value := range slices.Concat(r.Ready, r.Pending, r.Done) {
		if r.Failed.has(value) {
			return r, fmt.Errorf("%.80q is under failed and in another list: remove one", value)
		}
	}
	return r, nil
}

// UnmarshalJSON refuses a path that would never pick anything.
func (p *path) UnmarshalJSON(source []byte) error {
	if len(source) > maxPathLength {
		return fmt.Errorf("a JSONPath is longer than %d bytes: shorten it", maxPathLength)
	}
	var template string
	if json.Unmarshal(source, &template) != nil || !pathPattern.MatchString(template) {
		return fmt.Errorf("%.80s is not a JSONPath: put it in braces and quotes, such as '{.status.phase}'", source)
	}
	if _, err := jsonpath.Parse("", template); err != nil {
		return fmt.Errorf("%.80s is not a JSONPath: %w", source, err)
	}
	*p = path(template)
	return nil
}

// UnmarshalJSON takes only strings. YAML reads yes as true and 1.10 as 1.1, and what was meant is lost.
func (vs *values) UnmarshalJSON(source []byte) error {
	if json.Unmarshal(source, (*[]string)(vs)) != nil || slices.Contains(*vs, "") {
		return fmt.Errorf(`%.80s is no list of values: put each in quotes, such as ["True"], and leave none empty`,
			source)
	}
	if len(*vs) > maxListLength {
		return fmt.Errorf("a list has more than %d values: shorten it", maxListLength)
	}
	return nil
}
