// Package schedule reads cron schedules.
package schedule

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
	_ "time/tzdata" // The image has no zone files.

	"github.com/robfig/cron/v3"
)

// Parse reads a five-field cron schedule or a descriptor such as "@every 1h".
// It closes the library's gaps: a panic on a bare zone, no weekday 7, and no
// error for a date that never comes.
func Parse(text string) (cron.Schedule, error) {
	fields := strings.Fields(text)
	if len(fields) == 0 || len(fields) == 1 && !strings.HasPrefix(fields[0], "@") {
		return nil, errors.New(`it is not a cron schedule such as "0 17 * * FRI"`)
	}
	if len(fields) >= 5 {
		fields[len(fields)-1] = withoutSeven(fields[len(fields)-1])
	}
	parsed, err := cron.ParseStandard(strings.Join(fields, " "))
	if err != nil {
		return nil, fmt.Errorf("it is not a cron schedule: %w", err)
	}
	if parsed.Next(time.Now()).IsZero() {
		return nil, errors.New("that date never comes")
	}
	return parsed, nil
}

var endsInSeven = regexp.MustCompile(`^(?:([0-7])-)?7$`)

// withoutSeven spells Sunday as 0.
func withoutSeven(weekdays string) string {
	parts := strings.Split(weekdays, ",")
	for i, part := range parts {
		switch match := endsInSeven.FindStringSubmatch(part); {
		case match == nil:
		case match[1] == "" || match[1] == "7":
			parts[i] = "0"
		default:
			parts[i] = match[1] + "-6,0"
		}
	}
	return strings.Join(parts, ",")
}
