package history

import "time"

// Types of event that an export holds besides the log's.
const (
	ExportBegan = "dev.lbreg.export.began" // ExportHeader
	ExportEnded = "dev.lbreg.export.ended" // no data
)

// ExportHeader opens an export.
type ExportHeader struct {
	// Version changes when an older lbreg would misread the file.
	Version int `json:"version"`
	// Filter describes what was left out, if anything was.
	Filter string `json:"filter,omitempty"`
	// Until is the end of the filter's time range, if it has one.
	Until time.Time `json:"until,omitzero"`
}
