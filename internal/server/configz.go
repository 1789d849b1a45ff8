package server

import (
	"fmt"
	"reflect"
	"regexp"
	"strings"
)

var (
	// userinfo finds the credentials in a URL, or in each of a list.
	userinfo = regexp.MustCompile(`([a-z]+://)?[^,]*@`)
	wordEnd  = regexp.MustCompile(`([a-z])([A-Z])`)
)

// effective gives each variable's value, with no secret in it.
func (s Settings) effective() map[string]string {
	values := map[string]string{}
	for _, field := range reflect.VisibleFields(reflect.TypeOf(s)) {
		name := strings.ToUpper(prefix + "_" + wordEnd.ReplaceAllString(field.Name, "${1}_$2"))
		switch value := reflect.ValueOf(s).FieldByIndex(field.Index); {
		case field.Anonymous:
		case field.Tag.Get("secret") != "" && !value.IsZero():
			values[name] = "REDACTED"
		default:
			values[name] = userinfo.ReplaceAllString(fmt.Sprint(value), "${1}REDACTED@")
		}
	}
	return values
}
