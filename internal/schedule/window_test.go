package schedule

import (
	"strings"
	"testing"
	"time"
)

// windows parses "kind|schedule|duration|zone", separated by semicolons.
func windows(text string) (all []Window, err error) {
	for spec := range strings.SplitSeq(text, ";") {
		f := strings.Split(spec, "|")
		w, err := NewWindow(f[0], f[1], f[2], f[3])
		if err != nil {
			return nil, err
		}
		all = append(all, w)
	}
	return all, nil
}

const (
	weekend = "deny|0 17 * * FRI|63h|Europe/Berlin"
	office  = "allow|0 9 * * MON-FRI|8h|"
	// In Berlin, 02:30 is skipped on 29 March 2026 and repeated on 25 October.
	night = "|30 2 * * *|20m|Europe/Berlin"
)

// moment is a question about windows and its answer, in 2026 and UTC.
type moment struct{ windows, now, want string }

func check(t *testing.T, next func([]Window, time.Time) time.Time, moments []moment) {
	t.Helper()
	for _, m := range moments {
		all, err := windows(m.windows)
		now, _ := time.Parse("2006-01-02 15:04", "2026-"+m.now)
		have := "never"
		if at := next(all, now); !at.IsZero() {
			have = at.UTC().Format("01-02 15:04")
		}
		if err != nil || have != m.want {
			t.Errorf("%s at %s gives %s (%v), want %s", m.windows, m.now, have, err, m.want)
		}
	}
}

func TestCloses(t *testing.T) {
	check(t, Closes, []moment{
		{weekend, "01-09 15:59", "01-09 16:00"},
		{weekend, "01-10 00:00", "01-10 00:00"},
		{office, "01-09 10:00", "01-09 17:00"},
		{office, "01-09 17:00", "01-09 17:00"},
		{office + ";deny|0 12 * * *|1h|", "01-09 10:00", "01-09 12:00"},
		{office + ";allow|0 16 * * *|3h|", "01-09 10:00", "01-09 19:00"},
		{"allow|0 * * * *|90m|", "01-05 00:00", "never"},
	})
}

func TestOpens(t *testing.T) {
	check(t, Opens, []moment{
		{weekend, "01-09 15:59", "01-09 15:59"},
		{weekend, "01-09 16:00", "01-12 07:00"},
		{weekend, "01-12 07:00", "01-12 07:00"},
		{weekend, "03-28 12:00", "03-30 07:00"},
		{weekend, "10-24 12:00", "10-26 06:00"},
		{office, "01-09 16:59", "01-09 16:59"},
		{office, "01-09 17:00", "01-12 09:00"},
		{office + ";deny|0 8 * * MON|2h|", "01-10 00:00", "01-12 10:00"},
		{office + ";allow|0 12 * * 6-7|1h|", "01-10 13:00", "01-11 12:00"},
		{"deny|0 * * * *|90m|;deny|0 0 1 1 *|1h|", "01-05 00:00", "never"},
		{office + ";deny|0 9 * * *|8h|", "01-05 00:00", "never"},
		{"deny|* * * * *|720h|", "01-05 00:00", "never"},
		{"deny|* * 24-26 12 *|1m|", "12-24 00:00", "12-27 00:00"},

		{"allow" + night, "03-28 12:00", "03-29 01:30"},
		{"deny" + night, "03-29 01:40", "03-29 01:50"},
		{"allow" + night, "10-24 12:00", "10-25 00:30"},
		{"allow" + night, "10-25 00:50", "10-26 01:30"},
		{"deny|30 2 * * *|20m|America/New_York", "03-08 07:35", "03-08 07:50"},
	})
}

func TestInvalidWindows(t *testing.T) {
	for _, text := range []string{
		"|0 0 * * *|1h|", "deny||1h|", "deny|TZ=UTC|1h|", "deny|@every 1h|1h|", "deny|0 0 31 2 *|1h|", "deny|0 25 * * *|1h|",
		"deny|0 0 * * *||", "deny|0 0 * * *|-1h|", "deny|0 0 * * *|2d|", "deny|0 0 * * *|1h|Mars/Olympus", "deny|0 0 * * *|1h|Local",
	} {
		if _, err := windows(text); err == nil {
			t.Errorf("%s is accepted", text)
		}
	}
}
