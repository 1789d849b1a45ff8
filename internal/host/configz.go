package host

import (
	"fmt"
	"io"
	"reflect"
	"regexp"
	"text/template"

	"github.com/kelseyhightower/envconfig"
)

// userinfo finds the credentials in a URL, or in each of a list.
var userinfo = regexp.MustCompile(`([a-z]+://)?[^,]*@`)

// effective gives each variable's value, with no secret in it.
func (s Settings) effective() map[string]string {
	values := map[string]string{}
	// A usage template is the one way in which envconfig tells its names.
	visit := template.Must(template.New("").Funcs(template.FuncMap{"visit": func(key string, tags reflect.StructTag, field reflect.Value) string {
		values[key] = userinfo.ReplaceAllString(fmt.Sprint(field), "${1}REDACTED@")
		if tags.Get("secret") != "" && !field.IsZero() {
			values[key] = "REDACTED"
		}
		return ""
	}}).Parse(`{{range .}}{{visit .Key .Tags .Field}}{{end}}`))
	_ = envconfig.Usaget(prefix, &s, io.Discard, visit)
	return values
}
