package oci

import (
	"encoding/json"
	"reflect"
	"testing"

	lb "github.com/oracle/oci-go-sdk/v65/loadbalancer"
	nlb "github.com/oracle/oci-go-sdk/v65/networkloadbalancer"
)

// A PUT may reset what it omits. So these fill every field that the SDK reads,
// and fail when one does not come out in the write, or when the SDK can write
// one that it cannot read.

func TestNoLBFieldIsDropped(t *testing.T) {
	read := filled[lb.BackendSet](t)
	s, err := lbSet("web", read)
	if err != nil {
		t.Fatal(err)
	}
	read.Name, read.Backends[0].Name = nil, nil // read-only
	wantSameFields(t, read, lbUpdate(read, s.backends))
}

func TestNoNLBFieldIsDropped(t *testing.T) {
	read := filled[nlb.BackendSet](t)
	s, err := nlbSet("web", read)
	if err != nil {
		t.Fatal(err)
	}
	read.Name = nil // read-only
	wantSameFields(t, read, nlbUpdate(read, s.backends))
}

func wantSameFields[Read, Write any](t *testing.T, read Read, write Write) {
	t.Helper()
	equal(t, "fields written", fields(t, write), fields(t, read))
	for path := range fields(t, filled[Write](t)) {
		if _, ok := fields(t, write)[path]; !ok {
			t.Errorf("%s is never written", path)
		}
	}
}

// filled returns a T with no zero field, and no two numbers or strings alike.
func filled[T any](t *testing.T) (out T) {
	n := 0
	var fill func(reflect.Value)
	fill = func(v reflect.Value) {
		n++
		switch v.Kind() {
		case reflect.Pointer:
			v.Set(reflect.New(v.Type().Elem()))
			fill(v.Elem())
		case reflect.Slice:
			v.Set(reflect.MakeSlice(v.Type(), 1, 1))
			fill(v.Index(0))
		case reflect.Struct:
			for _, field := range v.Fields() {
				fill(field)
			}
		case reflect.String:
			v.SetString(string(rune('A' + n)))
		case reflect.Bool:
			v.SetBool(true)
		case reflect.Int, reflect.Uint8:
			v.Set(reflect.ValueOf(n).Convert(v.Type()))
		default:
			t.Fatalf("the SDK has a new kind of field, %s; carry it over, and fill it here", v.Type())
		}
	}
	fill(reflect.ValueOf(&out).Elem())
	return out
}

// fields returns v's JSON values by path, less nulls. Lists have one element.
func fields(t *testing.T, v any) map[string]any {
	var tree any
	data, err := json.Marshal(v)
	if err == nil {
		err = json.Unmarshal(data, &tree)
	}
	if err != nil {
		t.Fatal(err)
	}
	leaves := map[string]any{}
	var walk func(string, any)
	walk = func(path string, node any) {
		switch node := node.(type) {
		case nil:
		case map[string]any:
			for key, child := range node {
				walk(path+"."+key, child)
			}
		case []any:
			walk(path+"[]", node[0])
		default:
			leaves[path] = node
		}
	}
	walk("", tree)
	return leaves
}
