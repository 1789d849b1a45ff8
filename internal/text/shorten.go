package text

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// few is how many items of a long list are shown.
const few = 5

// Truncate cuts s to about limit bytes, at a whole character.
func Truncate(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	return strings.ToValidUTF8(s[:limit], "") + "…"
}

// Some lists the first few names, and counts the rest.
func Some(names []string) string { return upTo(few, names) }

// ItHas lists what exists, to follow a name that was not found. It is empty if there are no names.
func ItHas(names []string) string {
	const choices = 20
	if len(names) == 0 {
		return ""
	}
	return " (it has " + upTo(choices, names) + ")"
}

func upTo(limit int, names []string) string {
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	if len(names) > limit {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:limit], ", "), len(names)-limit)
	}
	return strings.Join(names, ", ")
}

// JoinErrors returns one line with the first few distinct errors, or nil if there are none.
func JoinErrors(errs []error) error {
	const maxLength = 150
	var shown []string
	for _, err := range errs {
		message := Truncate(err.Error(), maxLength)
		if slices.Contains(shown, message) {
			continue
		}
		if len(shown) == few {
			shown = append(shown, "and more")
			break
		}
		shown = append(shown, message)
	}
	if len(shown) == 0 {
		return nil
	}
	return errors.New(strings.Join(shown, "; "))
}
