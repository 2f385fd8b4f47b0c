// Package labtest runs slipway against real hosts. `make lab` runs the tests with
// the build tag lab, and `make lab-full` also the longer ones, tagged labfull.
//
// Each test has a lab of its own. With SLIPWAY_LAB_HOLD=1 a test that fails
// keeps its lab up until it is interrupted, and says how to get in.
package labtest
