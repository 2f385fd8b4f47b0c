package kubernetes

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/api/validation/path"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

var specPath = field.NewPath("spec")

// validate applies the API server's rules for metadata, and those for specs
// that a patched manifest is likely to break. Old is nil for a new object.
func validate(object, old Object) field.ErrorList {
	k, validName := kindOf(object), validation.NameIsDNSSubdomain
	if k.resource.Group == rbacv1.GroupName {
		validName = path.ValidatePathSegmentName
	}
	problems := validation.ValidateObjectMetaAccessor(object, k.namespaced, validName, field.NewPath("metadata"))
	if selector, template := podSource(object); template != nil {
		problems = append(problems, validateTemplate(selector, template)...)
		if oldSelector, _ := podSource(old); old != nil {
			problems = append(problems, validation.ValidateImmutableField(selector, oldSelector, specPath.Child("selector"))...)
		}
	}
	if service, ok := object.(*corev1.Service); ok {
		portless := service.Spec.ClusterIP == corev1.ClusterIPNone || service.Spec.Type == corev1.ServiceTypeExternalName
		if len(service.Spec.Ports) == 0 && !portless {
			problems = append(problems, field.Required(specPath.Child("ports"), ""))
		}
	}
	return problems
}

// podSource returns the selector and template of a workload, and nil for other objects.
func podSource(object Object) (*metav1.LabelSelector, *corev1.PodTemplateSpec) {
	switch o := object.(type) {
	case *appsv1.Deployment:
		return o.Spec.Selector, &o.Spec.Template
	case *appsv1.DaemonSet:
		return o.Spec.Selector, &o.Spec.Template
	}
	return nil, nil
}

func validateTemplate(selector *metav1.LabelSelector, template *corev1.PodTemplateSpec) (problems field.ErrorList) {
	at := specPath.Child("template")
	if parsed, err := metav1.LabelSelectorAsSelector(selector); err != nil || !parsed.Matches(labels.Set(template.Labels)) {
		problems = append(problems, field.Invalid(at.Child("metadata", "labels"), template.Labels, "`selector` does not match template `labels`"))
	}
	at = at.Child("spec")
	if len(template.Spec.Containers) == 0 {
		problems = append(problems, field.Required(at.Child("containers"), ""))
	}
	for i, container := range template.Spec.Containers {
		problems = append(problems, validateContainer(container, template.Spec.Volumes, at.Child("containers").Index(i))...)
	}
	for i, toleration := range template.Spec.Tolerations {
		exists := toleration.Operator == corev1.TolerationOpExists
		if exists && toleration.Value != "" || !exists && toleration.Key == "" {
			problems = append(problems, field.Invalid(at.Child("tolerations").Index(i).Child("operator"), toleration.Operator,
				"must be Exists when `key` is empty, and Equal when `value` is not"))
		}
	}
	return problems
}

func validateContainer(container corev1.Container, volumes []corev1.Volume, at *field.Path) (problems field.ErrorList) {
	for _, problem := range validation.NameIsDNSLabel(container.Name, false) {
		problems = append(problems, field.Invalid(at.Child("name"), container.Name, problem))
	}
	if container.Image == "" {
		problems = append(problems, field.Required(at.Child("image"), ""))
	}
	for i, variable := range container.Env {
		if variable.Value != "" && variable.ValueFrom != nil {
			problems = append(problems, field.Invalid(at.Child("env").Index(i).Child("valueFrom"), "", "may not be specified when `value` is not empty"))
		}
	}
	for i, mount := range container.VolumeMounts {
		if !slices.ContainsFunc(volumes, func(volume corev1.Volume) bool { return volume.Name == mount.Name }) {
			problems = append(problems, field.NotFound(at.Child("volumeMounts").Index(i).Child("name"), mount.Name))
		}
	}
	return problems
}
