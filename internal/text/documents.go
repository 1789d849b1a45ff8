package text

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	jsoniter "github.com/json-iterator/go"
	yamlv2 "go.yaml.in/yaml/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	strictjson "sigs.k8s.io/json"
)

// maxErrorLength bounds an error that quotes a user's file.
const maxErrorLength = 1000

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

// EachDocument is [Documents] one at a time. It adds the document's number to an error from visit.
func EachDocument(r io.Reader, visit func(json.RawMessage) error) error {
	content, err := readWithinLimits(r)
	if err != nil {
		return err
	}
	// This is kubectl's parser, so values mean the same here as there. apimachinery's decoder is not used
	// because it cuts the file at "---" lines, and silently drops any document that starts in another way.
	decoder := yamlv2.NewDecoder(bytes.NewReader(content))
	for number := 1; ; number++ {
		document, err := nextAsJSON(decoder)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil && string(document) != "null" {
			err = visit(document)
		}
		if err != nil {
			return inDocument(number, err)
		}
	}
}

func nextAsJSON(decoder *yamlv2.Decoder) (json.RawMessage, error) {
	var value any
	if err := decoder.Decode(&value); err != nil {
		return nil, err
	}
	// encoding/json does not take YAML's maps, whose keys can be numbers.
	return jsoniter.ConfigCompatibleWithStandardLibrary.Marshal(value)
}

func inDocument(number int, err error) error {
	if message := err.Error(); len(message) > maxErrorLength {
		err = errors.New(Truncate(message, maxErrorLength))
	}
	return fmt.Errorf("document %d: %w", number, err)
}

// ErrUnknownField marks an error of [UnmarshalStrict] that lists unknown fields.
var ErrUnknownField = errors.New("check the spelling")

// UnmarshalStrict decodes JSON as the API server does: names are case-sensitive, and an unknown field is an error.
func UnmarshalStrict(document []byte, into any) error {
	unknown, err := strictjson.UnmarshalStrict(document, into, strictjson.DisallowUnknownFields)
	if err == nil && len(unknown) > 0 {
		return fmt.Errorf("%w: %w", JoinErrors(unknown), ErrUnknownField)
	}
	return withoutGoTypes(err)
}
