package object

// Prefix begins every label and annotation that Holdfast defines.
const Prefix = "holdfast.dev/"

// The marks that the agent puts on each object it manages.
const (
	LabelAgent         = Prefix + "agent"
	LabelUnit          = Prefix + "unit"
	AnnotationSource   = Prefix + "source"
	AnnotationRevision = Prefix + "revision"
	AnnotationDigest   = Prefix + "digest"
	// AnnotationUnheeded lists those of an object's keys that the tool which declares its unit does not read.
	AnnotationUnheeded = Prefix + "unheeded"
	// AnnotationGenerated is only on objects with values that a chart made up.
	AnnotationGenerated = Prefix + "generated"
)

// Annotations with which people steer what happens to one object.
const (
	AnnotationWave         = Prefix + "wave"
	AnnotationHook         = Prefix + "hook"
	AnnotationPrune        = Prefix + "prune"
	AnnotationRecreate     = Prefix + "recreate"
	AnnotationApply        = Prefix + "apply"
	AnnotationIgnoreFields = Prefix + "ignore-fields"
	AnnotationDrift        = Prefix + "drift"
	AnnotationPauseUntil   = Prefix + "pause-until"
	AnnotationSubstitute   = Prefix + "substitute"
)

// LabelRecord is on the ConfigMaps that hold an agent's status. Its value is
// the agent's name.
const LabelRecord = Prefix + "record"

// Status, as annotations on a record.
const (
	AnnotationState             = Prefix + "state"
	AnnotationHealth            = Prefix + "health"
	AnnotationAttemptedRevision = Prefix + "attempted-revision"
	AnnotationAppliedRevision   = Prefix + "applied-revision"
	AnnotationHealthyRevision   = Prefix + "healthy-revision"
	AnnotationMessage           = Prefix + "message"
	// AnnotationReason is a stable code for what the message says.
	AnnotationReason = Prefix + "reason"
	// AnnotationHealthySince is when a unit became Healthy at its applied revision.
	AnnotationHealthySince = Prefix + "healthy-since"
	AnnotationHeldPrune    = Prefix + "held-prune"
	// AnnotationSyncHandled repeats the last value of AnnotationSyncRequested
	// whose sync has ended.
	AnnotationSyncHandled = Prefix + "sync-handled"
)

// Requests, as annotations that people put on a record.
const (
	AnnotationSyncRequested  = Prefix + "sync-requested"
	AnnotationRerunRequested = Prefix + "rerun-requested"
	// AnnotationRestarted only tells the history that someone has restarted the unit's pods.
	AnnotationRestarted      = Prefix + "restarted"
	AnnotationSuspend        = Prefix + "suspend"
	AnnotationSuspendReason  = Prefix + "suspend-reason"
	AnnotationApprovePrune   = Prefix + "approve-prune"
	AnnotationPin            = Prefix + "pin"
	AnnotationOverrideWindow = Prefix + "override-window"
	AnnotationPromote        = Prefix + "promote"
	AnnotationFreezeUntil    = Prefix + "freeze-until"
	AnnotationFreezeReason   = Prefix + "freeze-reason"
	// AnnotationForceRequested has the sync of the same value undo drift that is otherwise only reported.
	AnnotationForceRequested = Prefix + "force-requested"
	// AnnotationPollRequested is AnnotationSyncRequested without the retries.
	AnnotationPollRequested = Prefix + "poll-requested"
	// AnnotationRequestedBy is who claims to have made the requests that were written with it.
	AnnotationRequestedBy = Prefix + "requested-by"
)

// AnnotationMigrate is the request of holdfast migrate on a unit's record: start or back.
const AnnotationMigrate = Prefix + "migrate"

// The marks on another tool's object that declares a unit.
const (
	// AnnotationTakenBy has the namespace and the name of the agent that has disarmed it, and AnnotationTakenAs the unit.
	AnnotationTakenBy = Prefix + "taken-by"
	AnnotationTakenAs = Prefix + "taken-as"
	// AnnotationWasSuspended stands until the unit's record has the suspension that a person had given the object.
	AnnotationWasSuspended = Prefix + "was-suspended"
	// AnnotationDeclared has a digest of the declaration that was last written to it.
	AnnotationDeclared = Prefix + "declared"
	// AnnotationHandedBack keeps any agent from taking it again unasked.
	AnnotationHandedBack = Prefix + "handed-back"
)
