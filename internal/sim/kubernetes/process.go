package kubernetes

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// The programs whose behaviour is modelled, by the name of their image. Any
// other image runs, and does nothing.
const (
	flannelProgram         = "flannel"
	cloudControllerProgram = "hcloud-cloud-controller-manager"
	csiProgram             = "hcloud-csi-driver"
	kuredProgram           = "kured"
)

// A process is a container with its references resolved, as they were when it started.
type process struct {
	kubelet   *Node
	startedAt time.Time
	program   string
	args      []string
	env       map[string]string
	files     map[string]string // by path
}

// contents are the keys of a Secret or ConfigMap, or the files of a volume.
type contents map[string]string

func (p *pass) newProcess(namespace string, container corev1.Container, volumes map[string]contents, kubelet *Node) (process, error) {
	image := path.Base(container.Image)
	started := process{
		kubelet:   kubelet,
		startedAt: p.now,
		program:   image[:strings.IndexAny(image+":", ":@")],
		args:      slices.Concat(container.Command, container.Args),
		env:       map[string]string{},
		files:     map[string]string{},
	}
	for _, variable := range container.Env {
		value, err := p.valueOf(namespace, variable, kubelet)
		if err != nil {
			return process{}, err
		}
		started.env[variable.Name] = value
		for i, arg := range started.args {
			started.args[i] = strings.ReplaceAll(arg, "$("+variable.Name+")", value)
		}
	}
	for _, mount := range container.VolumeMounts {
		for name, text := range volumes[mount.Name] {
			started.files[path.Join(mount.MountPath, name)] = text
		}
	}
	return started, nil
}

func (p *pass) valueOf(namespace string, variable corev1.EnvVar, kubelet *Node) (string, error) {
	switch from := variable.ValueFrom; {
	case from == nil:
		return variable.Value, nil
	case from.SecretKeyRef != nil:
		ref := from.SecretKeyRef
		return p.secret(namespace, ref.Name).key(ref.Key, "Secret "+ref.Name, ref.Optional)
	case from.ConfigMapKeyRef != nil:
		ref := from.ConfigMapKeyRef
		return p.configMap(namespace, ref.Name).key(ref.Key, "ConfigMap "+ref.Name, ref.Optional)
	case from.FieldRef != nil && from.FieldRef.FieldPath == "status.hostIP":
		return kubelet.config.address().String(), nil
	case from.FieldRef != nil && from.FieldRef.FieldPath == "spec.nodeName":
		return kubelet.config.Name, nil
	}
	return "", nil // No modelled program reads the other fields.
}

func (c contents) key(key, source string, optional *bool) (string, error) {
	value, ok := c[key]
	if !ok && !isTrue(optional) {
		return "", fmt.Errorf("couldn't find key %s in %s", key, source)
	}
	return value, nil
}

func isTrue(flag *bool) bool { return flag != nil && *flag }

// secret returns a Secret's keys, or nil if it does not exist.
func (p *pass) secret(namespace, name string) contents {
	secret, exists := get[*corev1.Secret](p.store, namespace, name)
	if !exists {
		return nil
	}
	keys := contents{}
	for key, value := range secret.Data {
		keys[key] = string(value)
	}
	return keys
}

// configMap returns a ConfigMap's keys, or nil if it does not exist.
func (p *pass) configMap(namespace, name string) contents {
	configMap, exists := get[*corev1.ConfigMap](p.store, namespace, name)
	switch {
	case !exists:
		return nil
	case configMap.Data == nil:
		return contents{}
	}
	return configMap.Data
}

// mountVolumes returns the files of a pod's volumes, once all of them exist.
func (p *pass) mountVolumes(namespace string, volumes []corev1.Volume, node *corev1.Node) (map[string]contents, error) {
	mounted := map[string]contents{}
	for _, volume := range volumes {
		available := true
		switch {
		case volume.ConfigMap != nil:
			mounted[volume.Name] = p.configMap(namespace, volume.ConfigMap.Name)
			available = mounted[volume.Name] != nil || isTrue(volume.ConfigMap.Optional)
		case volume.Secret != nil:
			mounted[volume.Name] = p.secret(namespace, volume.Secret.SecretName)
			available = mounted[volume.Name] != nil || isTrue(volume.Secret.Optional)
		case volume.PersistentVolumeClaim != nil:
			available = p.consumeClaim(namespace, volume.PersistentVolumeClaim.ClaimName, node)
		}
		if !available {
			return nil, fmt.Errorf("volume %q is not available", volume.Name)
		}
	}
	return mounted, nil
}

// startProgram returns the error that a process exits with at start, if any.
func (p *pass) startProgram(started process, node *corev1.Node) error {
	switch {
	case started.program == flannelProgram:
		err := checkFlannel(started, node)
		started.kubelet.hasCNI = started.kubelet.hasCNI || err == nil
		return err
	case started.program == cloudControllerProgram:
		_, err := p.newCloudController(started)
		return err
	case started.program == kuredProgram:
		return checkKured(started)
	case isCSIController(started):
		_, err := p.newCSIController(started)
		return err
	}
	return nil
}

// processes returns the matching processes of ready pods on nodes that reach
// the API. The oldest, which would hold a leader's lease, comes first.
func (p *pass) processes(matches func(process) bool) []process {
	var found []process
	for _, box := range p.sandboxes {
		for _, candidate := range box.processes {
			if matches(candidate) && candidate.kubelet.reports() {
				found = append(found, candidate)
			}
		}
	}
	slices.SortFunc(found, func(a, b process) int { return a.startedAt.Compare(b.startedAt) })
	return found
}

// flag returns the value of --name=value, or "".
func (p process) flag(name string) string {
	for _, arg := range p.args {
		if value, ok := strings.CutPrefix(arg, "--"+name+"="); ok {
			return value
		}
	}
	return ""
}
