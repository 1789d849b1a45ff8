package text

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	yamlv2 "go.yaml.in/yaml/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"sigs.k8s.io/yaml"
)

// maxFileSize is the most that [Documents] reads.
const maxFileSize = 8 << 20

// Decoded returns r as UTF-8, following and dropping a byte order mark.
func Decoded(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// Documents reads YAML or JSON, and returns each document that is not empty as JSON.
func Documents(r io.Reader) ([]json.RawMessage, error) {
	var documents []json.RawMessage
	err := EachDocument(r, func(document json.RawMessage) error {
		documents = append(documents, document)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return documents, nil
}

// EachDocument is [Documents] one at a time. An error from visit is given the document's number in the file.
func EachDocument(r io.Reader, visit func(json.RawMessage) error) error {
	content, err := io.ReadAll(io.LimitReader(Decoded(r), maxFileSize+1))
	if err != nil {
		return err
	}
	if len(content) > maxFileSize {
		return fmt.Errorf("it is larger than %d MiB: split it", maxFileSize>>20)
	}
	decoder := yamlv2.NewDecoder(bytes.NewReader(content))
	decoder.SetStrict(true)
	for number := 1; ; number++ {
		document, err := nextAsJSON(decoder)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil && string(document) != "null" {
			err = visit(document)
		}
		if err != nil {
			return fmt.Errorf("document %d: %w", number, err)
		}
	}
}

// nextAsJSON leaves it to the parser to find where a document ends. A split at
// "---" lines would let it drop whatever else follows one.
func nextAsJSON(decoder *yamlv2.Decoder) (json.RawMessage, error) {
	var value any
	if err := decoder.Decode(&value); err != nil {
		return nil, err
	}
	alone, err := yamlv2.Marshal(value)
	if err != nil {
		return nil, err
	}
	return yaml.YAMLToJSON(alone)
}
