package event

// Types of event that an export holds besides the log's.
const (
	ExportBegan = "dev.lbreg.export.began" // Export
	ExportEnded = "dev.lbreg.export.ended" // no data
	// InputStored is a part of what a decision was made from. Its id is the
	// hash of its data, which only lbreg replay is meant to read.
	InputStored = "dev.lbreg.input.stored"
)

// Export opens an export.
type Export struct {
	// Version changes when an older lbreg would misread the file.
	Version int `json:"version"`
	// Filter describes what was left out, if anything was.
	Filter string `json:"filter,omitempty"`
}
