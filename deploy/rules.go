// Package deploy gives the program the roles in the manifests, so that lbreg doctor checks for exactly those.
package deploy

import (
	"bytes"
	"embed"
	"encoding/json"
	"fmt"
	"io/fs"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbreg/lbreg/internal/text"
)

//go:embed base/*.yaml standalone/accounts.yaml knative/lbreg/accounts.yaml
var manifests embed.FS

// object has the fields of both a role and a binding.
type object struct {
	Kind     string              `json:"kind"`
	Metadata metav1.ObjectMeta   `json:"metadata"`
	Rules    []rbacv1.PolicyRule `json:"rules"`
	RoleRef  rbacv1.RoleRef      `json:"roleRef"`
	Subjects []rbacv1.Subject    `json:"subjects"`
}

// RulesOf returns what a shipped ServiceAccount may do in the whole cluster, and in lbreg's namespace.
func RulesOf(account string) (cluster, namespace []rbacv1.PolicyRule, err error) {
	objects, err := load()
	for _, binding := range objects {
		if !slices.ContainsFunc(binding.Subjects, func(s rbacv1.Subject) bool { return s.Name == account }) {
			continue
		}
		for _, role := range objects {
			switch {
			case role.Kind != binding.RoleRef.Kind || role.Metadata.Name != binding.RoleRef.Name:
			case binding.Kind == "ClusterRoleBinding":
				cluster = append(cluster, role.Rules...)
			default:
				namespace = append(namespace, role.Rules...)
			}
		}
	}
	if err == nil && len(cluster) == 0 {
		err = fmt.Errorf("the manifests bind no role to %s", account)
	}
	return cluster, namespace, err
}

func load() (objects []object, err error) {
	err = fs.WalkDir(manifests, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := manifests.ReadFile(path)
		if err != nil {
			return err
		}
		return text.EachDocument(bytes.NewReader(content), func(document json.RawMessage) error {
			objects = append(objects, object{})
			return json.Unmarshal(document, &objects[len(objects)-1])
		})
	})
	return objects, err
}
