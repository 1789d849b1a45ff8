package haproxy

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// table is the reply to a "show" command. Columns are found by name, because
// each version of HAProxy adds some.
type table struct {
	columns []string
	rows    [][]string
	// err is the first failure to read a cell, so that callers check once.
	err error
}

// parseTable reads a header that starts with "# ", rows, and an empty line.
func parseTable(reply string, separator rune) (*table, error) {
	// A reply cut off after a row would otherwise pass for a smaller set.
	if !strings.HasSuffix(reply, "\n\n") {
		return nil, errors.New("it is cut short")
	}
	reader := csv.NewReader(strings.NewReader(strings.TrimPrefix(reply, "# ")))
	reader.Comma = separator
	records, err := reader.ReadAll()
	if err != nil {
		return nil, err
	}
	if len(records) == 0 {
		return nil, errors.New("it has no header")
	}
	return &table{columns: records[0], rows: records[1:]}, nil
}

func (t *table) text(row []string, column string) string {
	i := slices.Index(t.columns, column)
	if i < 0 {
		t.err = cmp.Or(t.err, fmt.Errorf("it has no column %s", column))
		return ""
	}
	return row[i]
}

func (t *table) number(row []string, column string) int {
	n, err := strconv.Atoi(t.text(row, column))
	if err != nil {
		t.err = cmp.Or(t.err, fmt.Errorf("column %s is not a number", column))
	}
	return n
}
