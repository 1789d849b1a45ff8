package text_test

import (
	"crypto/rand"
	"fmt"
	"maps"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"

	"github.com/lbreg/lbreg/internal/text"
)

func TestCleanEscapesControlCharacters(t *testing.T) {
	for input, want := range map[string]string{
		`it's "für" 東京`:      `it's "für" 東京`,
		"a\r\nb\tc":          `a\r\nb\tc`,
		"\x1b[2J\u009b":      `\x1b[2J\u009b`,
		"left\u202eright":    `left\u202eright`,
		"not \xff UTF-8 für": `not \ufffd UTF-8 für`,
	} {
		if got := text.Clean(input); got != want {
			t.Errorf("Clean(%q) = %s, want %s", input, got, want)
		}
	}
}

func TestTruncateKeepsCharactersWhole(t *testing.T) {
	for limit, want := range map[int]string{1: "f…", 2: "f…", 3: "fü…", 4: "für"} {
		if got := text.Truncate("für", limit); got != want {
			t.Errorf("to %d bytes: %q, want %q", limit, got, want)
		}
	}
}

func TestDocumentsReadAlikeHoweverTheyWereSaved(t *testing.T) {
	const clean, want = "a: für\n---\nb: [1, \"2\"]\n", `[{"a":"für"} {"b":[1,"2"]}]`
	utf16 := func(order unicode.Endianness) string {
		encoded, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(clean)
		return encoded
	}
	for name, saved := range map[string]string{
		"clean":                  clean,
		"no last line break":     strings.TrimSpace(clean),
		"CRLF":                   strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":                     strings.ReplaceAll(clean, "\n", "\r"),
		"BOM":                    "\ufeff" + clean,
		"UTF-16LE":               utf16(unicode.LittleEndian),
		"UTF-16BE":               utf16(unicode.BigEndian),
		"comments, empty ones":   "# one\n---\n---\na: für # two\n--- # three\nb: [1, \"2\"]\n---\n# four\n",
		"directive, end markers": "%YAML 1.1\n---\na: für\n...\n---\nb: [1, \"2\"]\n...\n",
		"JSON":                   "{\n\t\"a\": \"f\\u00fcr\"\n}\n--- {\"b\": [1, \"2\"]}",
	} {
		documents, err := text.Documents(strings.NewReader(saved))
		if got := fmt.Sprintf("%s", documents); err != nil || got != want {
			t.Errorf("%s: got %s, %v", name, got, err)
		}
	}
}

func TestDocumentsDropNothingSilently(t *testing.T) {
	for input, want := range map[string]string{
		"a: 1\n---\nb: 1\nb: 2\n":  `key "b" already set`,
		"a: 1\n---\nb:\n\tc: 1\n":  "document 2: yaml: line 4",
		"{\"a\": 1}\n{\"b\": 2}\n": "document 2",
		"a: {{ .Values.port }}\n":  "line 1: a key is not a string",
		"~: 1\n":                   "line 1: a key is not a string",
		"a: .nan\n":                "NaN",
	} {
		documents, err := text.Documents(strings.NewReader(input))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %s, %v; want an error with %q", input, documents, err, want)
		}
	}
	if _, err := text.Documents(rand.Reader); err == nil || !strings.Contains(err.Error(), "larger than 8 MiB") {
		t.Errorf("endless input: %v", err)
	}
}

func TestCleanJSONEscapesWhatTheEncoderLeaves(t *testing.T) {
	got := text.CleanJSON([]byte("{\n  \"für\": \"\u009b\u202e\U000e0041\"\n}"))
	if want := "{\n  \"für\": " + `"\u009b\u202e\udb40\udc41"` + "\n}"; string(got) != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestDocumentsMeanWhatTheyDoToKubectl(t *testing.T) {
	for _, input := range []string{
		"base: &base {port: 80, weight: 1}\nweb: {<<: *base, weight: 2}",
		"{dryRun: yes, 80: http, true: 0x1f, mode: 0644, at: 2026-03-01, big: 9007199254740993, html: <a>}",
	} {
		want, err := yaml.YAMLToJSON([]byte(input))
		if err != nil {
			t.Fatal(err)
		}
		documents, err := text.Documents(strings.NewReader(input))
		if err != nil || len(documents) != 1 || string(documents[0]) != string(want) {
			t.Errorf("%s: got %s, %v; want %s", input, documents, err, want)
		}
	}
}

func TestMarshalYAMLEscapesHiddenCharacters(t *testing.T) {
	want := map[string]string{"plain": "für 東京", "yes": "no", "number": "1.10", "empty": ""}
	const hidden = "\u202e\u200b\u009b\x7f\x1b\u0085\u2028\ufeff\U000e0041\r\t"
	for _, r := range hidden {
		want[fmt.Sprintf("key%c", r)] = fmt.Sprintf("it's %c \\ and\nmore", r)
		want[fmt.Sprintf("%U", r)] = fmt.Sprintf("a%cb", r)
	}
	data, err := text.MarshalYAML(want)
	if out := string(data); err != nil || strings.ContainsAny(out, hidden) || !strings.Contains(out, ": für 東京\n") {
		t.Errorf("got %q, %v", data, err)
	}
	var got map[string]string
	if err := yaml.Unmarshal(data, &got); err != nil || !maps.Equal(got, want) {
		t.Errorf("it reads back as %q (%v), want %q", got, err, want)
	}
}
