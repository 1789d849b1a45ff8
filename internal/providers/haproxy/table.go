package haproxy

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/lbreg/lbreg/provider"
)

// table is the reply to a "show" command. Columns are found by name, because
// each version of HAProxy adds some.
type table struct {
	command string
	columns map[string]int
	rows    [][]string
	// firstErr is the first failure to read it, so that callers check once.
	firstErr error
}

// parseTable reads a header that starts with "# ", then rows.
func parseTable(command, reply string, separator rune) *table {
	t := &table{command: command, columns: map[string]int{}}
	body, hasHeader := strings.CutPrefix(reply, "# ")
	reader := csv.NewReader(strings.NewReader(body))
	reader.Comma, reader.FieldsPerRecord, reader.LazyQuotes = separator, -1, true
	records, err := reader.ReadAll()
	if err != nil || !hasHeader || len(records) == 0 {
		t.firstErr = cmp.Or(err, errors.New("it has no header"))
		return t
	}
	for i, name := range records[0] {
		t.columns[name] = i
	}
	t.rows = records[1:]
	return t
}

func (t *table) text(row []string, column string) string {
	i, found := t.columns[column]
	if !found || i >= len(row) {
		t.firstErr = cmp.Or(t.firstErr, fmt.Errorf("it has no column %s", column))
		return ""
	}
	if row[i] == "-" {
		return ""
	}
	return row[i]
}

// number returns 0 for an empty cell.
func (t *table) number(row []string, column string) int {
	n, err := strconv.Atoi(cmp.Or(t.text(row, column), "0"))
	if err != nil {
		t.firstErr = cmp.Or(t.firstErr, fmt.Errorf("column %s is not a number", column))
	}
	return n
}

func (t *table) err() error {
	if t.firstErr == nil {
		return nil
	}
	return failure(provider.Unavailable, "cannot read HAProxy's answer to %q: %v", t.command, t.firstErr)
}
