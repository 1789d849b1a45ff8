package text_test

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/lbreg/lbreg/internal/text"
)

func TestCleanSpellsOutWhatWouldActOnATerminal(t *testing.T) {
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
	} {
		if documents, err := text.Documents(strings.NewReader(input)); err == nil || !strings.Contains(err.Error(), want) {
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
