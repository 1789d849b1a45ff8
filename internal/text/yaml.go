package text

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	yamlv3 "go.yaml.in/yaml/v3"
	"sigs.k8s.io/yaml"
)

// MarshalYAML encodes a value by its json tags. It escapes the same characters as [Clean], without changing
// their meaning. The YAML encoders print some of those as they are, such as a right-to-left override.
func MarshalYAML[T any](value T) ([]byte, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	if data, err = yaml.JSONToYAML(escapeInYAML(data)); err != nil {
		return nil, err
	}
	var document yamlv3.Node
	if err := yamlv3.Unmarshal(data, &document); err != nil {
		return nil, err
	}
	quoteHidden(&document)
	var out bytes.Buffer
	encoder := yamlv3.NewEncoder(&out)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	err = errors.Join(encoder.Encode(&document), encoder.Close())
	return escapeInYAML(out.Bytes()), err
}

// quoteHidden gives double quotes to strings that need an escape, since no other style of YAML has escapes.
func quoteHidden(node *yamlv3.Node) {
	if strings.ContainsFunc(node.Value, hidden) {
		node.Style = yamlv3.DoubleQuotedStyle
	}
	for _, child := range node.Content {
		quoteHidden(child)
	}
}

// escapeInYAML requires every hidden character but a line feed to be inside double quotes.
func escapeInYAML(data []byte) (escaped []byte) {
	for _, r := range string(data) {
		switch {
		case r == '\n' || !hidden(r):
			escaped = utf8.AppendRune(escaped, r)
		case r > 0xFFFF:
			escaped = fmt.Appendf(escaped, `\U%08X`, r)
		default:
			escaped = fmt.Appendf(escaped, `\u%04X`, r)
		}
	}
	return escaped
}
