package latency

import "time"

// A floor is the longest chain of waits that no tool could avoid. The create
// floors are for three control planes and any number of workers, and end when
// every node is Ready and every addon has rolled out.

// CreateFloor is the floor of a k3s cluster on a stock image.
func (p Profile) CreateFloor() time.Duration {
	firstLogin := 2*p.APIRequest + p.ServerCreate + p.PowerOn + p.BootToSSH
	return firstLogin + p.Download + p.FirstControlPlane + 2*p.ControlPlaneJoin + p.Rollout
}

// RescueCreateFloor is the floor of a k3s cluster whose disks are written from the rescue system.
func (p Profile) RescueCreateFloor() time.Duration {
	return p.CreateFloor() + p.EnableRescue + p.RescueBootToSSH + p.ImageWrite
}

// KubeadmCreateFloor is the floor of a kubeadm cluster, which also waits for its CNI.
func (p Profile) KubeadmCreateFloor() time.Duration {
	return p.CreateFloor() + p.Rollout
}

// AddWorkersFloor is the floor of adding any number of workers to a running k3s cluster on a stock image.
func (p Profile) AddWorkersFloor() time.Duration {
	return p.APIRequest + p.ServerCreate + p.PowerOn + p.BootToSSH + p.Download + p.WorkerJoin + p.Rollout
}

// UpgradeFloor is the floor of upgrading k3s on three control planes and twenty workers, five of them at a time.
func (p Profile) UpgradeFloor() time.Duration {
	const rounds = 3 + 20/5
	return p.Download + rounds*(p.Drain+p.ServiceRestart)
}

// DeleteFloor is the floor of removing a cluster.
func (p Profile) DeleteFloor() time.Duration {
	return 3*p.APIRequest + p.ServerDelete + p.OtherAction
}
