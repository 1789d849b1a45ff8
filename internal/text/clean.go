// Package text reads users' files, and makes their text safe to print on a terminal.
package text

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// Clean escapes any character that could move a cursor, start a line or reorder text.
func Clean(s string) string {
	if !strings.ContainsFunc(s, hidden) {
		return s
	}
	var b strings.Builder
	for _, r := range s {
		if hidden(r) {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// CleanJSON escapes the same characters in encoded JSON, without changing its meaning.
func CleanJSON(data []byte) []byte {
	if !slices.ContainsFunc(data, func(b byte) bool { return b > '~' }) {
		return data // the encoder has already escaped ASCII's control characters
	}
	var clean []byte
	for _, r := range string(data) {
		if r == '\n' || !hidden(r) {
			clean = utf8.AppendRune(clean, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			clean = fmt.Appendf(clean, `\u%04x`, unit)
		}
	}
	return clean
}

// WriteJSONLine writes the value as one line, through [CleanJSON].
func WriteJSONLine[T any](w io.Writer, value T) error {
	data, err := json.Marshal(value)
	if err == nil {
		_, err = w.Write(append(CleanJSON(data), '\n'))
	}
	return err
}

// hidden includes U+FFFD, which is how a byte that is not UTF-8 reads.
func hidden(r rune) bool { return !unicode.IsGraphic(r) || r == unicode.ReplacementChar }
