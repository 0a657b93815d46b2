package redact

import "testing"

func TestOtherSpellingsAreFound(t *testing.T) {
	values := Values{}
	values.Add("hunter2&Secret@99")
	values.Add("12345678")
	for text, want := range map[string]bool{"u:hunter2%26Secret%4099@h": true, "Basic dTpodW50ZXIyJlNlY3JldEA5OQ==": true, "1.2345678e+07": true, "hunter3": false} {
		if values.In(text) != want {
			t.Errorf("%s: want %v", text, want)
		}
	}
}

func TestText(t *testing.T) {
	values := Values{}
	values.AddSecret(map[string]any{
		"kind": "Secret", "type": "Opaque",
		"data":       map[string]any{"a": "aHVudGVyMg==", "pin": 4711},
		"stringData": map[string]any{"b": "line one\nsay \"two\"", "c": "d"},
		"metadata": map[string]any{"annotations": map[string]any{
			"kubectl.kubernetes.io/last-applied-configuration": `{"kind":"Secret","stringData":{"old":"earlier"}}`,
		}},
	})
	for text, want := range map[string]string{
		"has hunter2 or aHVudGVyMg==":             "has [redacted] or [redacted]",
		`got "line one\nsay \"two\"" here`:        `got "[redacted]" here`,
		`only say "two" of it`:                    "only [redacted] of it",
		"Value:4711, and earlier":                 "Value:[redacted], and [redacted]",
		"cannot unmarshal `line on...` into":      "cannot unmarshal [redacted] into",
		"invalid bytes [104 117 110 116]":         "invalid bytes [redacted]",
		`Opaque data denied: "d" is a bad choice`: `Opaque data denied: "[redacted]" is a bad choice`,
	} {
		if have := values.Text(text); have != want {
			t.Errorf("%q becomes %q, want %q", text, have, want)
		}
	}
}
