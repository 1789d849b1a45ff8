package kube

import (
	"net/http"

	"google.golang.org/protobuf/encoding/protowire"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/gentype"
	"k8s.io/client-go/rest"
)

// LeanNode is a Node that is decoded without its images and its field owners.
// They are most of its bytes, and decoding them for thousands of nodes delays a start.
type LeanNode struct{ corev1.Node }

// LeanNodeList is a list of such Nodes.
type LeanNodeList struct{ corev1.NodeList }

// fields is a tree of protobuf field numbers. Its leaves are the fields to drop.
type fields map[protowire.Number]fields

// The numbers are those in generated.proto of k8s.io/api and k8s.io/apimachinery.
var (
	unusedInNode = fields{1: {17: nil}, 3: {8: nil}} // metadata.managedFields and status.images
	unusedInList = fields{2: unusedInNode}           // items
)

// Unmarshal decodes protobuf. It overwrites the data, of which the serializer has made a copy.
func (n *LeanNode) Unmarshal(data []byte) error { return n.Node.Unmarshal(unusedInNode.drop(data)) }

// Unmarshal decodes protobuf. It overwrites the data, of which the serializer has made a copy.
func (l *LeanNodeList) Unmarshal(data []byte) error {
	return l.NodeList.Unmarshal(unusedInList.drop(data))
}

// drop removes the fields from the message, in place. It keeps a malformed part, for the decoder to refuse.
func (f fields) drop(message []byte) []byte {
	kept := message[:0]
	for len(message) > 0 {
		number, kind, size := protowire.ConsumeField(message)
		if size < 0 {
			return append(kept, message...)
		}
		switch inner, listed := f[number]; {
		case !listed || kind != protowire.BytesType:
			kept = append(kept, message[:size]...)
		case inner != nil:
			_, _, tagSize := protowire.ConsumeTag(message)
			value, _ := protowire.ConsumeBytes(message[tagSize:])
			kept = protowire.AppendBytes(append(kept, message[:tagSize]...), inner.drop(value))
		}
		message = message[size:]
	}
	return kept
}

func newLeanNodes(config *rest.Config, httpClient *http.Client) (Resource[*LeanNode, *LeanNodeList], error) {
	version, scheme := corev1.SchemeGroupVersion, runtime.NewScheme()
	metav1.AddToGroupVersion(scheme, version)
	scheme.AddKnownTypeWithName(version.WithKind("Node"), &LeanNode{})
	scheme.AddKnownTypeWithName(version.WithKind("NodeList"), &LeanNodeList{})

	config = rest.CopyConfig(config)
	config.GroupVersion, config.APIPath = &version, "/api"
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	client, err := rest.RESTClientForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	return gentype.NewClientWithList(NodeResource.Resource, client, runtime.NewParameterCodec(scheme), "",
		func() *LeanNode { return &LeanNode{} }, func() *LeanNodeList { return &LeanNodeList{} },
		gentype.PrefersProtobuf[*LeanNode]()), nil
}
