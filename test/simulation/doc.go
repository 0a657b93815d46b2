// Package simulation runs seeded histories through the real lifecycle, plan, guard
// and report code. Git, the cluster and the clock are plain values, and every
// request is a point at which anything else may happen first. It has only tests.
package simulation
