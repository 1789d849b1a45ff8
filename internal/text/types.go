package text

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strings"
)

var bareNumber = regexp.MustCompile(`^[0-9]{1,5}([.][0-9]{1,3})?$`)

// DurationHint is the fix for a value that is not a duration.
func DurationHint(given string) string {
	if bareNumber.MatchString(given) {
		return fmt.Sprintf("give a duration with a unit, such as %[1]ss or %[1]sm", given)
	}
	return "give a duration with a unit (ms, s, m or h), such as 60s or 1h30m"
}

// withoutGoTypes rewords an error for a value of the wrong type. Any other error is returned as it is.
func withoutGoTypes(err error) error {
	wrong, ok := errors.AsType[*json.UnmarshalTypeError](err)
	if !ok {
		return err
	}
	got, isNumber := strings.CutPrefix(wrong.Value, "number ")
	if !isNumber {
		got = cmp.Or(map[string]string{"array": "a list", "object": "a map", "bool": "true or false"}[got], "a "+got)
	}
	want := "a whole number"
	switch wrong.Type.Kind() {
	case reflect.String:
		want = "a string, in quotes"
	case reflect.Bool:
		want = "true or false, without quotes"
	case reflect.Slice:
		want = "a list"
	case reflect.Struct, reflect.Map:
		want = "a map of keys and values"
	default:
		if isNumber {
			want += " in the field's range"
		} else {
			want += ", without quotes or a unit"
		}
	}
	return fmt.Errorf("%s is %.40s: give %s", cmp.Or(wrong.Field, "it"), got, want)
}
