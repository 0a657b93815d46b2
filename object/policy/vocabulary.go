package policy

import (
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/interop"
	"github.com/holdfast-gitops/holdfast/interop/tool"
	"github.com/holdfast-gitops/holdfast/object"
)

// helm is what Helm reads on a chart's objects.
var helm = tool.Vocabulary{
	Prefixes: []string{"helm.sh/"},
	Meanings: map[string]map[string]tool.Meaning{"helm.sh/resource-policy": {"keep": tool.PruneNever}},
	Harmless: map[string][]string{
		// Helm itself runs a test only when asked to.
		helmHook:                     {"pre-install", "post-install", "pre-upgrade", "post-upgrade", "pre-delete", "post-delete", CRDInstall, "test", "test-success", "test-failure"},
		"helm.sh/resource-policy":    {"delete"},
		"helm.sh/hook-delete-policy": {"hook-succeeded", "hook-failed", "before-hook-creation"},
	},
	Data:    []string{"helm.sh/hook-weight", "helm.sh/chart"},
	HookKey: helmHook, HookDeletionKey: "helm.sh/hook-delete-policy",
}

// cliUtils is what Config Sync, kpt and kustomize read.
var cliUtils = tool.Vocabulary{Meanings: map[string]map[string]tool.Meaning{
	"client.lifecycle.config.k8s.io/deletion": {"detach": tool.PruneNever},
	"client.lifecycle.config.k8s.io/mutation": {"ignore": tool.ApplyOnce},
	"cli-utils.sigs.k8s.io/on-remove":         {"keep": tool.PruneNever},
	"config.kubernetes.io/local-config":       {"true": tool.ApplySkip},
}}

// vocabularies are those of all other tools. Where two order a sync, the earlier counts.
var vocabularies = append(interop.Collect(func(t tool.Tool) []tool.Vocabulary { return []tool.Vocabulary{t.Vocabulary} }), helm, cliUtils)

var policyOf = map[tool.Meaning]Policy{
	tool.PruneNever:       {Prune: PruneNever},
	tool.PruneConfirm:     {Prune: PruneConfirm},
	tool.KeepWithUnit:     {WithUnit: PruneNever},
	tool.ConfirmWithUnit:  {WithUnit: PruneConfirm},
	tool.ApplyMerge:       {Apply: ApplyMerge},
	tool.ApplyOnce:        {Apply: ApplyOnce},
	tool.ApplySkip:        {Apply: ApplySkip},
	tool.Recreate:         {Recreate: true},
	tool.DriftUntilChange: {ReportDrift: true, ChangeUndoesDrift: true},
	tool.NoSubstitution:   {Verbatim: true},
}

// meanings maps a key and a word, both in lower case, to what they ask for.
var meanings = withOtherTools(map[string]map[string]Policy{
	object.AnnotationPrune:      {"never": {Prune: PruneNever}, "confirm": {Prune: PruneConfirm}, "allow": {Prune: PruneAllow}},
	object.AnnotationApply:      {"once": {Apply: ApplyOnce}, "merge": {Apply: ApplyMerge}, "skip": {Apply: ApplySkip}},
	object.AnnotationRecreate:   {"true": {Recreate: true}, "false": {}},
	object.AnnotationDrift:      {"report": {ReportDrift: true}, "on-change": policyOf[tool.DriftUntilChange], "repair": {}},
	object.AnnotationSubstitute: {"false": {Verbatim: true}, "disabled": {Verbatim: true}, "true": {}},
})

func withOtherTools(all map[string]map[string]Policy) map[string]map[string]Policy {
	for _, v := range vocabularies {
		for key, words := range v.Meanings {
			all[key] = map[string]Policy{}
			for word, meaning := range words {
				all[key][word] = policyOf[meaning]
			}
		}
	}
	return all
}

// phrasesIn returns the phrases that a key's words complete.
func phrasesIn(key string, words []string) (found []tool.Phrase) {
	isMissing := func(word string) bool { return !slices.Contains(words, word) }
	for _, v := range vocabularies {
		for _, phrase := range v.Phrases {
			if phrase.Key == key && !slices.ContainsFunc(phrase.Words, isMissing) {
				found = append(found, phrase)
			}
		}
	}
	return found
}

// keys returns one key of each vocabulary that has it, in the order in which they count.
func keys(pick func(tool.Vocabulary) string) (all []string) {
	for _, v := range vocabularies {
		if key := pick(v); key != "" {
			all = append(all, key)
		}
	}
	return all
}

// NoDecryptionKeys are the annotations that StaysEncrypted looks at.
var NoDecryptionKeys = keys(func(v tool.Vocabulary) string { return v.NoDecryption.Key })

// StaysEncrypted reports whether an object's annotations ask that it is not decrypted.
func StaysEncrypted(annotation func(key string) string) bool {
	return slices.ContainsFunc(vocabularies, func(v tool.Vocabulary) bool {
		return v.NoDecryption.Key != "" && strings.EqualFold(annotation(v.NoDecryption.Key), v.NoDecryption.Word)
	})
}
