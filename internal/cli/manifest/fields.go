package manifest

import (
	"encoding/json"
	"maps"
	"reflect"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Fields returns the type of each field of an API object by its path, such as spec.hooks[*].name.
// It does not look into metadata, or into a type that decodes itself.
func Fields(object reflect.Type) map[string]reflect.Type {
	fields := map[string]reflect.Type{}
	for field := range object.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		t := field.Type
		if name == "-" || t == reflect.TypeFor[metav1.ObjectMeta]() {
			continue
		}
		for ; t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice; t = t.Elem() {
			if t.Kind() == reflect.Slice {
				name += "[*]"
			}
		}
		switch {
		case t.Kind() != reflect.Struct || reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()):
			fields[name] = t
		case name == "":
			maps.Copy(fields, Fields(t))
		default:
			for path, inner := range Fields(t) {
				fields[name+"."+path] = inner
			}
		}
	}
	return fields
}
