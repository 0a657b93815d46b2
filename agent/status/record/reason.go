package record

// Reason is a stable code for what a record's message says. Programs branch on it.
type Reason string

// The reasons of Synced, Syncing, Suspended, Held and RolledBack.
const (
	ReasonApplied    Reason = "Applied"
	ReasonPinned     Reason = "Pinned"
	ReasonApplying   Reason = "Applying"
	ReasonSuspended  Reason = "Suspended"
	ReasonPruneHeld  Reason = "PruneHeld"
	ReasonRolledBack Reason = "RolledBack"
)

// The reasons of Failed. A unit is also Synced with ReasonConfigInvalid, at its last good settings.
const (
	ReasonSourceFailed  Reason = "SourceFailed"
	ReasonConfigInvalid Reason = "ConfigInvalid"
	ReasonPinFailed     Reason = "PinFailed"
	ReasonRenderFailed  Reason = "RenderFailed"
	ReasonApplyFailed   Reason = "ApplyFailed"
	// ReasonDeclarationInvalid is for a declared unit that cannot run, and for a parent whose declaration gives none.
	ReasonDeclarationInvalid Reason = "DeclarationInvalid"
)

// The reasons of Waiting. Each names what is waited for.
const (
	ReasonWindow   Reason = "Window"
	ReasonApproval Reason = "Approval"
	ReasonFrozen   Reason = "Frozen"
	// ReasonPromotion is for the clusters that the unit's after names.
	ReasonPromotion  Reason = "Promotion"
	ReasonDependency Reason = "Dependency"
	// ReasonDependant is for a removed unit, which goes after those that depend on it.
	ReasonDependant Reason = "Dependant"
	// ReasonParent is for a unit that has yet to put a declaration in force.
	ReasonParent Reason = "Parent"
	// ReasonOtherTool is for a tool that still applies the same objects.
	ReasonOtherTool Reason = "OtherTool"
	ReasonHealth    Reason = "Health"
	ReasonHook      Reason = "Hook"
	// ReasonHandover is for an object that another unit still has.
	ReasonHandover Reason = "Handover"
	// ReasonSiblings is for their renders, which tell a move from a removal or a conflict.
	ReasonSiblings Reason = "Siblings"
	// These two wait for git to be readable.
	ReasonUnfinished    Reason = "Unfinished"
	ReasonStoreOutdated Reason = "StoreOutdated"
)
