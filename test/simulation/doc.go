// Package simulation runs seeded histories through the agent's own engine, with a writer
// whose cluster is a map. Git and the clock are plain values too, and every request
// is a point at which anything else may happen first. It has only tests.
package simulation
