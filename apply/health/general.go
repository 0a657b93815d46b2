package health

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-gitops/holdfast/object"
)

// Operators agree on no fields, but they do on words. These rules read the words of a
// kind that nobody has listed, and call it healthy where they say nothing.

var (
	failureWords  = regexp.MustCompile(`(?i)fail|error|degraded|invalid|unhealthy|crash|reject|denied|forbidden|abort|broken|timeout|timedout|exceeded|exception|fatal|critical|conflict|unable|cannot|backoff|unreachable|^err|^red$|^lost$`)
	negatedWords  = regexp.MustCompile(`(?i)^(no|not|without)[ _-]?(fail|error|degraded|conflict|timeout|exceeded|reject|crash|invalid|exception)[a-z]*`)
	failover      = regexp.MustCompile(`(?i)failover`)
	progressWords = regexp.MustCompile(`(?i)pending|progress|creating|provisioning|initiali[sz]ing|starting|updating|upgrading|deploying|reconciling|waiting|installing|` +
		`scaling|restoring|recovering|deleting|terminating|stopping|preparing|processing|configuring|building|applying|syncing|migrating|rolling|queued|` +
		`not[ _-]?(ready|available)|unready|unavailable|^(new|init|unknown|yellow|submitted)$`)

	// summaryTypes speak for the whole object when they are False, and partTypes for some of it.
	summaryTypes = []string{"Ready", "Available", "Healthy", "Synced", "Reconciled", "ReconcileSuccess", "Succeeded", "Accepted", "Valid", "Programmed", "ResolvedRefs", "Admitted"}
	partTypes    = regexp.MustCompile(`(Ready|Available|Healthy|Synced|Synchronized|Reconciled|Succeeded|Success|Successful|Valid|Validated|Established|Applied|Deployed|Installed|Initialized|Configured|Provisioned)$`)
	// refusalTypes are verdicts, so False is no step on the way.
	refusalTypes = []string{"Succeeded", "Accepted", "Valid", "ResolvedRefs", "Admitted", "Synced", "ReconcileSuccess"}
	// failureTypes speak for the whole object when they are True, and partFailureTypes for some of it.
	failureTypes     = []string{"Stalled", "Failed", "Failure", "Error", "Errored", "Degraded", "Invalid", "Unhealthy", "Terminal"}
	partFailureTypes = regexp.MustCompile(`(Failed|Failure|Errors?|Errored|Degraded|Invalid|Unhealthy)($|[A-Z])`)
	// negatedTypes are well when they are False.
	negatedTypes = regexp.MustCompile(`^(No|Not|Non)[A-Z]`)
	// abilityTypes say what an object can do or has done, as ScalingActive does, and not what is under way.
	abilityTypes = regexp.MustCompile(`[a-z](Active|Enabled|Disabled|Allowed|Supported|Limited|Completed?|Succeeded|Finished|Done)$`)
	// finishedReasons are given by a Progressing condition that stays True when all is done, as a Deployment's does.
	finishedReasons   = regexp.MustCompile(`(?i)available|complete|succe|ready|done|finished`)
	unfinishedReasons = regexp.MustCompile(`(?i)(not[ _-]?(yet)?|un|in|waiting.*)(available|complete|succe|ready|done|finished)`)

	phaseFields     = []string{"phase", "state", "status", "health"}
	partPhaseFields = regexp.MustCompile(`(Phase|State|Status)$`)
	pastFields      = regexp.MustCompile(`(?i)^(last|previous|desired|target)`)
	errorFields     = []string{"failureMessage", "errorMessage", "error", "failureReason"}
)

func saysFailure(words string) bool {
	return failureWords.MatchString(failover.ReplaceAllString(words, "")) && !negatedWords.MatchString(words)
}

func saysFinished(words string) bool {
	return finishedReasons.MatchString(words) && !unfinishedReasons.MatchString(words)
}

func ofUnlisted(live *unstructured.Unstructured) Verdict {
	r := statusOf(live)
	switch {
	case r.isBehind:
		return r.behind()
	case r.unreadable != "":
		return unknown(r.unreadable)
	default:
		return r.worst(count(live, "spec", "replicas"))
	}
}

// behind also quotes a failure, since some controllers count a generation as seen only once it has worked.
func (r report) behind() Verdict {
	verdict, said := behind, r.worst(0)
	if said.State == object.Degraded {
		verdict.Reason += ", or cannot follow it: " + said.Reason
	}
	return verdict
}

// worst returns the first of the worst things that a status says.
func (r report) worst(replicas int64) Verdict {
	// As in kstatus, a controller that is at work has the last word on an earlier failure.
	if c := r.find("Reconciling"); c.status == "True" && r.find("Stalled").status != "True" {
		return progressing(c.describe())
	}
	var verdicts []Verdict
	for _, c := range slices.Concat(r.conditions, r.parts) {
		verdicts = append(verdicts, r.ofCondition(c))
	}
	for _, key := range slices.Sorted(maps.Keys(r.fields)) {
		verdicts = append(verdicts, r.ofField(key))
	}
	worst := healthy
	for _, v := range append(verdicts, r.ofReplicas(replicas)) {
		if v.State.WorseThan(worst.State) {
			worst = v
		}
	}
	return worst
}

// isVouchedFor reports whether a summary says that all is well, so that trouble in a part does not count.
func (r report) isVouchedFor() bool {
	return r.find("Ready").status == "True" || r.find("Available").status == "True" || r.fields["ready"] == true
}

func (r report) ofCondition(c condition) Verdict {
	isSummary := slices.Contains(summaryTypes, c.kind)
	isNegated := negatedTypes.MatchString(c.kind)
	switch {
	case c.status == "True":
		return r.ofTrueCondition(c)
	case isSummary && c.status == "Unknown":
		return progressing(c.describe())
	case c.status != "False" && c.status != "Degraded":
		return healthy
	case isSummary, partTypes.MatchString(c.kind) && !isNegated && !r.isVouchedFor():
		return ofUnmet(c)
	// The old pods of a rollout that is stuck keep it available.
	case c.reason == "ProgressDeadlineExceeded":
		return degraded(c.describe())
	case saysFailure(c.reason) && !partFailureTypes.MatchString(c.kind) && !r.isVouchedFor():
		return degraded(c.describe())
	default:
		return healthy
	}
}

func (r report) ofTrueCondition(c condition) Verdict {
	isPartFailure := partFailureTypes.MatchString(c.kind) && !negatedWords.MatchString(c.kind)
	isUnderWay := progressWords.MatchString(c.kind) && !abilityTypes.MatchString(c.kind) && !saysFinished(c.reason)
	switch {
	case slices.Contains(failureTypes, c.kind), isPartFailure && !r.isVouchedFor():
		return degraded(c.describe())
	case c.kind == "NotReady":
		return ofUnmet(c)
	case isUnderWay && r.find("Ready").status != "True" && !r.hasMovedOn(c):
		return progressing(c.describe())
	default:
		return healthy
	}
}

// hasMovedOn is for operators that add a condition for each step, and leave the earlier ones True.
func (r report) hasMovedOn(c condition) bool {
	i := slices.IndexFunc(r.conditions, func(other condition) bool { return other.kind == c.kind })
	return slices.ContainsFunc(r.conditions[i+1:], func(later condition) bool {
		return later.status == "True" && later.kind != "Available" && saysFinished(later.kind)
	})
}

// ofUnmet tells a failure from a step on the way.
func ofUnmet(c condition) Verdict {
	isOnItsWay := progressWords.MatchString(c.reason)
	isRefusal := slices.Contains(refusalTypes, c.kind) && !isOnItsWay
	if isRefusal || c.severity == "Error" || saysFailure(c.reason) || !isOnItsWay && saysFailure(c.message) {
		return degraded(c.describe())
	}
	return progressing(c.describe())
}

func (r report) ofField(key string) Verdict {
	value := r.fields[key]
	inner, _ := value.(map[string]any)
	word, _ := value.(string)
	isPartPhase := partPhaseFields.MatchString(key) && !pastFields.MatchString(key) && !r.isVouchedFor()
	switch {
	case slices.Contains(errorFields, key):
		if message := cmp.Or(word, text(inner["message"])); message != "" && !r.isVouchedFor() {
			return degraded(message)
		}
	case key == "ready" || key == "healthy":
		if strings.EqualFold(text(value), "false") {
			return progressing(because("status."+key+" is false", r.message()))
		}
	case slices.Contains(phaseFields, key), isPartPhase:
		for _, innerKey := range phaseFields {
			innerWord, _ := inner[innerKey].(string)
			word = cmp.Or(word, innerWord)
		}
		return ofPhase(word, because(fmt.Sprintf("its %s is %s", key, word), cmp.Or(text(inner["message"]), r.message())))
	}
	return healthy
}

// maxPhase tells a phase from a sentence, which may mention a failure that is over.
const maxPhase = 60

func ofPhase(word, reason string) Verdict {
	switch {
	case len(word) > maxPhase:
		return healthy
	case saysFailure(word):
		return degraded(reason)
	case progressWords.MatchString(word) && !strings.Contains(strings.ToLower(word), "complete"):
		return progressing(reason)
	default:
		return healthy
	}
}

func (r report) ofReplicas(want int64) Verdict {
	if r.find("Ready").status == "True" {
		return healthy
	}
	for _, key := range []string{"readyReplicas", "availableReplicas"} {
		if ready, found := number(r.fields[key]); found && ready < want {
			return progressing(fmt.Sprintf("%d of %d ready", ready, want))
		}
	}
	// The ready ones are left out when there are none.
	if lacking, _ := number(r.fields["unavailableReplicas"]); lacking > 0 && want > 0 {
		return progressing(fmt.Sprintf("%d of %d ready", max(want-lacking, 0), want))
	}
	return healthy
}

// message returns the status's own sentence, outside of its conditions.
func (r report) message() string {
	for _, key := range []string{"message", "lastMessage", "phaseReason", "description", "reason"} {
		if sentence, _ := r.fields[key].(string); sentence != "" {
			return sentence
		}
	}
	return ""
}

// ownWords returns what a status says is wrong, for a check that has no message of its own.
func (r report) ownWords() string {
	if verdict := r.worst(0); verdict.State != object.Healthy {
		return verdict.Reason
	}
	for _, c := range slices.Concat(r.conditions, r.parts) {
		if c.status != "True" && c.message != "" {
			return c.message
		}
	}
	for _, key := range phaseFields {
		if word, _ := r.fields[key].(string); word != "" {
			return because(fmt.Sprintf("its %s is %s", key, word), r.message())
		}
	}
	return r.message()
}
