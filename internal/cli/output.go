package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/lbreg/lbreg/internal/text"
)

// output is the value of -o. Empty means text for people.
type output string

func addOutput(cmd *cobra.Command) *output {
	o := new(output)
	cmd.Flags().VarP(o, "output", "o", "print json or yaml")
	return o
}

func (o *output) String() string { return string(*o) }
func (o *output) Type() string   { return "format" }

func (o *output) Set(value string) error {
	if value != "json" && value != "yaml" {
		return errors.New("give json or yaml")
	}
	*o = output(value)
	return nil
}

// render prints a report in the chosen format.
func render[T any](w io.Writer, o *output, report T, forPeople func(io.Writer, T) error) error {
	var data []byte
	var err error
	switch *o {
	case "":
		return forPeople(w, report)
	case "yaml":
		data, err = yaml.Marshal(report)
	default:
		data, err = json.MarshalIndent(report, "", "  ")
		data = append(text.CleanJSON(data), '\n')
	}
	if err == nil {
		_, err = w.Write(data)
	}
	return err
}

// table lines columns up, and keeps what users wrote from acting on the terminal.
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

// say prints one line, which may hold what users wrote.
func say(w io.Writer, format string, args ...any) {
	fmt.Fprintln(w, text.Clean(fmt.Sprintf(format, args...)))
}
