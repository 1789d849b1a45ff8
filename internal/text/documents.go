package text

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"
)

// MaxFileSize is the most that [Documents] reads.
const MaxFileSize = 8 << 20

// Decoded returns r as UTF-8, following and dropping a byte order mark.
func Decoded(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// Documents reads YAML or JSON, and returns each document that is not empty as JSON.
func Documents(r io.Reader) ([]json.RawMessage, error) {
	content, err := io.ReadAll(io.LimitReader(Decoded(r), MaxFileSize+1))
	if err != nil {
		return nil, err
	}
	if len(content) > MaxFileSize {
		return nil, fmt.Errorf("it is larger than %d MiB: split it", MaxFileSize>>20)
	}
	var documents []json.RawMessage
	reader := utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(content)))
	for number := 1; ; number++ {
		source, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return documents, nil
		}
		var document []byte
		if err == nil {
			document, err = yaml.YAMLToJSONStrict(source)
		}
		if err != nil {
			return nil, fmt.Errorf("document %d: %w", number, err)
		}
		if string(document) != "null" {
			documents = append(documents, document)
		}
	}
}
