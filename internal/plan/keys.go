package plan

import (
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/spec"
)

// Effect is what changing a key does to a living cluster.
type Effect string

const (
	// InPlace replaces no node.
	InPlace Effect = "in place"
	// Rolled replaces each node that the key affects, new node first.
	Rolled Effect = "rolled"
	// Refused changes nothing.
	Refused Effect = "refused"
)

type policy struct {
	effect Effect
	// because is the reason for a refusal.
	because string
}

// policies has every key of the cluster file. A test holds it to that, and each key to its effect.
var policies = map[string]policy{
	"name":                    {Refused, "it is in the name of every server and certificate"},
	"location":                {effect: Rolled},
	"labels":                  {effect: InPlace},
	"protect":                 {effect: InPlace},
	"expires":                 {effect: InPlace},
	"kubernetes.distribution": {Refused, "one distribution cannot take over another's etcd and keys"},
	"kubernetes.version":      {effect: InPlace},
	"kubernetes.cni":          {Refused, "pods on two networks could not reach each other"},
	"os.image":                {effect: Rolled},
	"os.url":                  {effect: Rolled},
	"os.sha256":               {effect: Rolled},
	"os.family":               {effect: Rolled},
	"pools.name":              {effect: Rolled},
	"pools.role":              {effect: Rolled},
	"pools.type":              {effect: Rolled},
	"pools.fallbackTypes":     {effect: Rolled},
	"pools.count":             {effect: InPlace},
	"pools.autoscale.min":     {effect: InPlace},
	"pools.autoscale.max":     {effect: InPlace},
	"pools.autoRepair":        {effect: InPlace},
	"pools.locations":         {effect: Rolled},
	"pools.labels":            {effect: InPlace},
	"pools.nodeLabels":        {effect: InPlace},
	"pools.taints":            {effect: InPlace},
	"pools.os.image":          {effect: Rolled},
	"pools.os.url":            {effect: Rolled},
	"pools.os.sha256":         {effect: Rolled},
	"pools.os.family":         {effect: Rolled},
	"addons.csi.enabled":      {effect: InPlace},
	"addons.kured.enabled":    {effect: InPlace},
	"os.autoUpdate":           {effect: InPlace},
	"pools.os.autoUpdate":     {effect: InPlace},
	"upgrades.window":         {effect: InPlace},
	"upgrades.duration":       {effect: InPlace},
	"upgrades.timezone":       {effect: InPlace},
	"upgrades.to":             {effect: InPlace},
	"upgrades.maxUnavailable": {effect: InPlace},
	"upgrades.driver":         {effect: InPlace},
	"backups.every":           {effect: InPlace},
	"backups.keep":            {effect: InPlace},
	"backups.s3.endpoint":     {effect: InPlace},
	"backups.s3.region":       {effect: InPlace},
	"backups.s3.bucket":       {effect: InPlace},
	"backups.s3.folder":       {effect: InPlace},
	"backups.s3.pathStyle":    {effect: InPlace},
	"backups.s3.passphrase":   {effect: InPlace},
	"backups.s3.accessKey":    {effect: InPlace},
	"backups.s3.secretKey":    {effect: InPlace},
}

// EffectOf returns the effect of changing one of spec.Keys.
func EffectOf(key string) Effect { return policies[key].effect }

func refuseFixedKeys(current, file spec.Cluster) error {
	for _, d := range spec.Diff(current, file) {
		if p := policies[d.Key]; p.effect == Refused {
			return fault.Permanentf("Set it back to "+d.From+", or create a new cluster.", "%s cannot change from %s to %s: %s", d.Key, d.From, d.To, p.because)
		}
	}
	return nil
}
