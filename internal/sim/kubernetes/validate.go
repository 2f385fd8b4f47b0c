package kubernetes

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

var specPath = field.NewPath("spec")

// validate applies the API server's rules for metadata, and those for specs
// that a patched manifest is likely to break. Old is nil for a new object.
func validate(object, old Object) field.ErrorList {
	k, validName := kindOf(object), validation.NameIsDNSSubdomain
	if k.resource.Group == rbacv1.GroupName {
		validName = func(name string, _ bool) []string { return content.IsPathSegmentName(name) }
	}
	problems := validation.ValidateObjectMetaAccessor(object, k.namespaced, validName, field.NewPath("metadata"))
	if selector, template := podSource(object); template != nil {
		problems = append(problems, validateTemplate(selector, template)...)
		if oldSelector, _ := podSource(old); old != nil {
			problems = append(problems, validation.ValidateImmutableField(selector, oldSelector, specPath.Child("selector"))...)
		}
	}
	switch o := object.(type) {
	case *corev1.Service:
		portless := o.Spec.ClusterIP == corev1.ClusterIPNone || o.Spec.Type == corev1.ServiceTypeExternalName
		if len(o.Spec.Ports) == 0 && !portless {
			problems = append(problems, field.Required(specPath.Child("ports"), ""))
		}
	case *corev1.Pod:
		problems = append(problems, validatePodSpec(&o.Spec, specPath)...)
	case *corev1.Node:
		problems = append(problems, validateTaints(o.Spec.Taints)...)
	case *corev1.PersistentVolume:
		if o.Spec.Local != nil && o.Spec.NodeAffinity == nil {
			problems = append(problems, field.Required(specPath.Child("nodeAffinity"), "Local volume requires node affinity"))
		}
	case *policyv1.PodDisruptionBudget:
		if o.Spec.MinAvailable != nil && o.Spec.MaxUnavailable != nil {
			problems = append(problems, field.Invalid(specPath, o.Spec, "minAvailable and maxUnavailable cannot be both set"))
		}
		problems = append(problems, metavalidation.ValidateLabelSelector(o.Spec.Selector, metavalidation.LabelSelectorValidationOptions{}, specPath.Child("selector"))...)
	}
	return slices.Concat(problems, validateBinding(object, old), validateChange(object, old))
}

// validateChange refuses a change to a field that is set once.
func validateChange(object, old Object) field.ErrorList {
	switch was := old.(type) {
	case *corev1.Pod:
		return validation.ValidateImmutableField(object.(*corev1.Pod).Spec, was.Spec, specPath)
	case *corev1.Secret:
		return validation.ValidateImmutableField(object.(*corev1.Secret).Type, was.Type, field.NewPath("type"))
	case *corev1.Node:
		is := object.(*corev1.Node).Spec
		return slices.Concat(
			validation.ValidateImmutableField(is.ProviderID, cmp.Or(was.Spec.ProviderID, is.ProviderID), specPath.Child("providerID")),
			validation.ValidateImmutableField(is.PodCIDR, cmp.Or(was.Spec.PodCIDR, is.PodCIDR), specPath.Child("podCIDR")))
	}
	return nil
}

func validateTaints(taints []corev1.Taint) (problems field.ErrorList) {
	for i, taint := range taints {
		at := specPath.Child("taints").Index(i)
		problems = append(problems, metavalidation.ValidateLabels(map[string]string{taint.Key: taint.Value}, at)...)
		if !slices.Contains(taintEffects, taint.Effect) {
			problems = append(problems, field.NotSupported(at.Child("effect"), taint.Effect, taintEffects))
		}
		if hasTaint(taints[:i], taint) {
			problems = append(problems, field.Invalid(at, taint.ToString(), "taints must be unique by key and effect pair"))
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
	return append(problems, validatePodSpec(&template.Spec, at.Child("spec"))...)
}

func validatePodSpec(spec *corev1.PodSpec, at *field.Path) (problems field.ErrorList) {
	binds := func(spread corev1.TopologySpreadConstraint) bool {
		return spread.WhenUnsatisfiable == corev1.DoNotSchedule
	}
	attracted := spec.Affinity != nil && spec.Affinity.PodAffinity != nil && len(spec.Affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution) > 0
	if attracted || slices.ContainsFunc(spec.TopologySpreadConstraints, binds) {
		problems = append(problems, field.Forbidden(at, "the simulator does not model required pod affinity or topology spread"))
	}
	if len(spec.Containers) == 0 {
		problems = append(problems, field.Required(at.Child("containers"), ""))
	}
	for i, container := range spec.Containers {
		problems = append(problems, validateContainer(container, spec.Volumes, at.Child("containers").Index(i))...)
	}
	for i, toleration := range spec.Tolerations {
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
