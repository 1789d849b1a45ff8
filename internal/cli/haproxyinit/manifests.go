package haproxyinit

import (
	"net"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/pki"
)

// clusterFiles keeps the Secret apart, so that the registrar can be committed as it is.
func clusterFiles(o Options, certs pki.Bundle) ([]File, error) {
	secretYAML, err := yaml.Marshal(secret(o, certs))
	if err != nil {
		return nil, err
	}
	registrarYAML, err := yaml.Marshal(registrar(o))
	return []File{
		{Path: "secret.yaml", Content: secretYAML, Private: true},
		{Path: "registrar.yaml", Content: registrarYAML},
	}, err
}

func secretName(o Options) string { return o.Name + "-haproxy" }

func secret(o Options, certs pki.Bundle) *corev1.Secret {
	return &corev1.Secret{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"},
		ObjectMeta: metav1.ObjectMeta{Namespace: o.Namespace, Name: secretName(o)},
		Type:       corev1.SecretTypeTLS,
		Data: map[string][]byte{
			"ca.crt":                certs.CA,
			corev1.TLSCertKey:       certs.Client.Cert,
			corev1.TLSPrivateKeyKey: certs.Client.Key,
		},
	}
}

func registrar(o Options) *v1alpha1.LBRegistrar {
	spec := v1alpha1.LBRegistrarSpec{
		HAProxy:        &v1alpha1.HAProxy{TLS: &v1alpha1.HAProxyTLS{SecretName: secretName(o), Namespace: o.Namespace}},
		BackendSetName: v1alpha1.SetName(o.Backend),
		Port:           int32(o.NodePort),
	}
	spec.Service, _ = parseService(o.Service)
	if o.Pods {
		// Other pods get the addresses that a deleted registrar would leave behind.
		spec.Service.TargetType, spec.DeletionPolicy = v1alpha1.TargetPod, v1alpha1.Deregister
	}
	if o.IPv6 {
		spec.IPFamily = "IPv6"
	}
	for _, host := range o.Hosts {
		spec.HAProxy.Instances = append(spec.HAProxy.Instances, v1alpha1.HAProxyInstance{
			Name: instanceName(host), Address: net.JoinHostPort(host, strconv.Itoa(int(o.APIPort))),
		})
	}
	return &v1alpha1.LBRegistrar{
		TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: "LBRegistrar"},
		ObjectMeta: metav1.ObjectMeta{Name: o.Name},
		Spec:       spec,
	}
}
