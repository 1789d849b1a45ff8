package text

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"

	yamlv3 "go.yaml.in/yaml/v3"
)

// The limits on a YAML or JSON file. Size, values and depth are measured with every alias expanded.
const (
	maxFileSize  = 8 << 20
	maxValueSize = 2 << 20
	maxValues    = 250_000
	maxDepth     = 100
	maxDocuments = 10_000
	// maxSeparators applies to each document.
	maxSeparators = 150_000
)

// LimitError means that a file is too large or too complex to decode.
type LimitError string

func (e LimitError) Error() string { return string(e) }

func limitf(format string, args ...any) error { return LimitError(fmt.Sprintf(format, args...)) }

// CheckLimits returns a [LimitError] if the YAML or JSON in r is past a limit. It is for a file that another
// library decodes, so it leaves every other mistake for that library to report.
func CheckLimits(r io.Reader) error {
	_, err := (&limiter{allowRepeatedKeys: true}).read(r)
	if _, pastLimit := errors.AsType[LimitError](err); pastLimit {
		return err
	}
	return nil
}

func readWithinLimits(r io.Reader) ([]byte, error) { return (&limiter{}).read(r) }

// limiter measures a file's syntax tree, in which an alias is only a pointer. Decoding copies what each
// alias points to, so a file of a few kilobytes can need gigabytes.
type limiter struct {
	allowRepeatedKeys bool
	values, size      int
}

// A %TAG directive abbreviates a prefix, which the parser itself copies for each use.
var tagDirective = regexp.MustCompile(`%TAG[ \t]+!`)

func (l *limiter) read(r io.Reader) ([]byte, error) {
	content, err := io.ReadAll(io.LimitReader(Decoded(r), maxFileSize+1))
	switch {
	case err != nil:
		return nil, err
	case len(content) > maxFileSize:
		return nil, limitf("it is larger than %d MiB: split it", maxFileSize>>20)
	case tagDirective.Match(content):
		return nil, limitf("it has a %%TAG directive, which Kubernetes does not support: remove it")
	}
	input := &separatorCounter{Reader: bytes.NewReader(content)}
	parser := yamlv3.NewDecoder(input)
	for number := 1; ; number++ {
		var document yamlv3.Node
		input.count = 0
		switch err = parser.Decode(&document); {
		case errors.Is(err, io.EOF):
			return content, nil
		case input.count > maxSeparators:
			err = errTooManySeparators
		case number > maxDocuments:
			return nil, limitf("it has more than %d documents: split it", maxDocuments)
		case err != nil:
			err = fmt.Errorf("%w; check the syntax, and indent with spaces only", err)
		default:
			err = l.measure(&document, 0)
		}
		if err != nil {
			return nil, inDocument(number, err)
		}
	}
}

func (l *limiter) measure(node *yamlv3.Node, depth int) error {
	node = resolved(node)
	l.values++
	l.size += len(node.Value)
	switch {
	case depth > maxDepth:
		return limitf("line %d: it is nested more than %d levels deep: flatten it", node.Line, maxDepth)
	case len(node.Value) > maxValueSize:
		return limitf("line %d: a value is larger than %d MiB: shorten it", node.Line, maxValueSize>>20)
	case l.size > maxFileSize:
		return limitf("its aliases expand to more than %d MiB: use fewer aliases", maxFileSize>>20)
	case l.values > maxValues:
		return limitf("the file has more than %d values, counting each use of an alias: split it", maxValues)
	}
	for _, child := range node.Content {
		if err := l.measure(child, depth+1); err != nil {
			return err
		}
	}
	if node.Kind == yamlv3.MappingNode && !l.allowRepeatedKeys {
		return checkKeys(node)
	}
	return nil
}

// checkKeys refuses keys that JSON cannot hold. The decoder's own strict mode would also refuse a key that
// overrides one merged in with "<<", which is what merging is for.
func checkKeys(mapping *yamlv3.Node) error {
	seen := map[string]bool{}
	for i := 0; i < len(mapping.Content); i += 2 {
		line, key := mapping.Content[i].Line, resolved(mapping.Content[i])
		switch {
		case key.Kind != yamlv3.ScalarNode || key.ShortTag() == "!!null":
			return fmt.Errorf("line %d: a key is not a string: put it in quotes", line)
		case seen[key.Value]:
			return fmt.Errorf("line %d: key %.80q already set: remove one", line, key.Value)
		}
		seen[key.Value] = key.ShortTag() != "!!merge"
	}
	return nil
}

func resolved(node *yamlv3.Node) *yamlv3.Node {
	if node.Kind == yamlv3.AliasNode {
		return node.Alias
	}
	return node
}

// separatorCounter stops the parser in the middle of a dense document. The parser has no limit of its own, and
// takes about 200 bytes for each value. Every value follows one of the characters that are counted.
type separatorCounter struct {
	io.Reader
	count int
}

var errTooManySeparators = limitf("it has more than %d entries and separators: split it", maxSeparators)

func (c *separatorCounter) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	for _, separator := range []byte(",:-?[{#") {
		c.count += bytes.Count(p[:n], []byte{separator})
	}
	if c.count > maxSeparators {
		return 0, errTooManySeparators
	}
	return n, err
}
