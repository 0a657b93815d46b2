// Package walls holds the rules on which package may import which, and which may name another tool. It has only tests.
package walls
