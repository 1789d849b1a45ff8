package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/lbreg/lbreg/internal/text"
)

// output is the value of -o. Until it is set, it means text for people.
type output struct {
	format  string
	allowed []string
}

// addOutput is for a command that prints one report.
func addOutput(cmd *cobra.Command) *output {
	o := &output{allowed: []string{"json", "yaml"}}
	cmd.Flags().VarP(o, "output", "o", "print json or yaml")
	return o
}

// addStreamOutput is for a command that prints a line at a time, and so has no YAML form.
func addStreamOutput(cmd *cobra.Command, asJSON string) *output {
	o := &output{allowed: []string{"text", "json"}}
	cmd.Flags().VarP(o, "output", "o", "text, or json for "+asJSON)
	return o
}

func (o *output) String() string { return o.format }
func (o *output) Type() string   { return "format" }
func (o *output) isJSON() bool   { return o.format == "json" }

func (o *output) Set(value string) error {
	if !slices.Contains(o.allowed, value) {
		return errors.New("give " + strings.Join(o.allowed, " or "))
	}
	o.format = value
	return nil
}

// render prints a report in the chosen format.
func render[T any](w io.Writer, o *output, report T, forPeople func(io.Writer, T) error) error {
	var data []byte
	var err error
	switch o.format {
	case "":
		return forPeople(w, report)
	case "yaml":
		data, err = text.MarshalYAML(report)
	default:
		data, err = json.MarshalIndent(report, "", "  ")
		data = append(text.CleanJSON(data), '\n')
	}
	if err == nil {
		_, err = w.Write(data)
	}
	return err
}

// table aligns columns, and escapes control characters in users' text.
type table struct{ *tabwriter.Writer }

func newTable(w io.Writer, header ...string) table {
	t := table{tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)}
	t.row(header...)
	return t
}

func (t table) row(cells ...string) {
	for i, cell := range cells {
		if cells[i] = text.Clean(cell); cell == "" && i < len(cells)-1 {
			cells[i] = "-"
		}
	}
	fmt.Fprintln(t, strings.Join(cells, "\t"))
}

// withPod is the NODE cell, followed by a POD cell if the table has pods.
func withPod(hasPods bool, node, pod string) []string {
	if hasPods {
		return []string{node, pod}
	}
	return []string{node}
}

// say prints one line, and escapes control characters in it.
func say(w io.Writer, format string, args ...any) {
	fmt.Fprintln(w, text.Clean(fmt.Sprintf(format, args...)))
}
