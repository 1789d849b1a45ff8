package main

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
)

const knativeCRD = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
  metadata: {name: services.serving.knative.dev},
  spec: {group: serving.knative.dev, scope: Namespaced, names: {kind: Service, plural: services}, versions: [
    {name: v1, served: true, storage: true,
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`

// standInForKnative gives each Knative Service a Deployment and a Service, which go when it does.
func (s *site) standInForKnative() {
	ctx, applied := context.Background(), map[types.UID]int64{}
	for range time.Tick(time.Second) {
		var list unstructured.UnstructuredList
		body, err := s.client.Discovery().RESTClient().Get().AbsPath("/apis/serving.knative.dev/v1/services").DoRaw(ctx)
		if err != nil || list.UnmarshalJSON(body) != nil {
			continue
		}
		for _, service := range list.Items {
			if applied[service.GetUID()] == service.GetGeneration() {
				continue
			}
			if err := runFunction(ctx, &service); err != nil {
				appendLog("knative", fmt.Sprintln(err))
				continue
			}
			applied[service.GetUID()] = service.GetGeneration()
		}
	}
}

func runFunction(ctx context.Context, service *unstructured.Unstructured) error {
	manifest, err := json.Marshal(map[string]any{"spec": service.Object["spec"], "metadata": metav1.ObjectMeta{
		Namespace: service.GetNamespace(), Name: service.GetName(),
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(service, service.GroupVersionKind())},
	}})
	if err != nil {
		return err
	}
	objects, err := withoutKnative(string(manifest))
	if err != nil {
		return err
	}
	return apply(ctx, objects)
}
