// Package parity holds Holdfast to what Flux and Argo CD do with their own objects. A scenario is a
// repository and some steps. What the real tool has made of each step is recorded in testdata, and the
// tests replay the steps on Holdfast, so they need neither tool. docs/contributing/development.md says how to record.
package parity
