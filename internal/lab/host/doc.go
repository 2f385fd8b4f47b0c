// Package host boots a Linux system from a disk in namespaces of its own, and
// keeps it away from the settings and disks of the machine that it runs on.
package host
